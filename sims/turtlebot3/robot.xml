<!-- TurtleBot3 Burger. Sizes and masses are those of ROBOTIS's description. The centre of mass, the frame's inertia
     and the motors' armature are estimates. The base's origin is on the floor, below the middle of the axle. -->
<mujoco model="turtlebot3">
  <compiler angle="radian"/>
  <option timestep="0.01" integrator="implicitfast"/>
  <default>
    <default class="solid">
      <geom group="3" mass="0"/>
    </default>
    <default class="look">
      <geom group="2" contype="0" conaffinity="0" mass="0" rgba="0.2 0.2 0.22 1"/>
    </default>
    <default class="wheel">
      <joint axis="0 1 0" armature="0.01"/>
      <geom type="cylinder" size="0.033 0.009" zaxis="0 1 0" group="2" mass="0.0285" rgba="0.1 0.1 0.1 1"/>
    </default>
  </default>
  <worldbody>
    <body name="base">
      <freejoint/>
      <inertial pos="-0.025 0 0.06" mass="0.945" diaginertia="0.004 0.004 0.003"/>
      <geom class="solid" name="frame" type="box" pos="-0.032 0 0.08" size="0.07 0.07 0.0715"/>
      <geom class="solid" name="caster" pos="-0.081 0 0.006" size="0.006" condim="1" priority="1"/>
      <geom class="solid" name="lidar" type="cylinder" pos="-0.017 0 0.1755" size="0.055 0.016"/>
      <geom class="look" type="box" pos="-0.032 0 0.014" size="0.069 0.069 0.004"/>
      <geom class="look" type="box" pos="-0.032 0 0.058" size="0.069 0.069 0.004"/>
      <geom class="look" type="box" pos="-0.032 0 0.104" size="0.069 0.069 0.004"/>
      <geom class="look" type="box" pos="-0.032 0 0.148" size="0.069 0.069 0.004"/>
      <geom class="look" type="box" pos="-0.032 0 0.08" size="0.045 0.05 0.066" rgba="0.1 0.35 0.6 1"/>
      <geom class="look" type="cylinder" pos="-0.032 0 0.172" size="0.036 0.02" rgba="0.08 0.08 0.08 1"/>
      <site name="base_scan" pos="-0.032 0 0.182" group="5"/>
      <body name="wheel_left" pos="0 0.08 0.033" childclass="wheel">
        <joint name="wheel_left_joint"/>
        <geom/>
      </body>
      <body name="wheel_right" pos="0 -0.08 0.033" childclass="wheel">
        <joint name="wheel_right_joint"/>
        <geom/>
      </body>
    </body>
  </worldbody>
</mujoco>
