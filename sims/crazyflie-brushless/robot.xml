<!-- The Crazyflie 2.1 Brushless. The mass and the 50 mm arm are its firmware's figures, and the inertia is from
     utiasDSL's drone-models. The shapes are ours. -->
<mujoco model="crazyflie-brushless">
  <option timestep="0.002" integrator="implicitfast"/>
  <default>
    <geom contype="0" conaffinity="0" rgba="0.12 0.12 0.14 1"/>
    <default class="propeller">
      <geom type="cylinder" size="0.0275 0.00069" rgba="0.2 0.2 0.22 0.55"/>
    </default>
    <default class="leg">
      <geom type="capsule" size="0.003" conaffinity="1" rgba="0.75 0.75 0.78 1"/>
    </default>
  </default>
  <worldbody>
    <body name="base" pos="0 0 0.018">
      <freejoint/>
      <inertial pos="0 0 0" mass="0.0393" diaginertia="25e-6 28e-6 49e-6"/>
      <geom type="box" size="0.016 0.013 0.006" conaffinity="1"/>
      <geom type="capsule" size="0.003" fromto="0.035355 0.035355 0 -0.035355 -0.035355 0"/>
      <geom type="capsule" size="0.003" fromto="0.035355 -0.035355 0 -0.035355 0.035355 0"/>
      <site name="m1" pos="0.035355 -0.035355 0.012" size="0.003"/>
      <geom class="propeller" pos="0.035355 -0.035355 0.012" rgba="0.9 0.35 0.1 0.7"/>
      <geom class="leg" fromto="0.035355 -0.035355 0.009 0.035355 -0.035355 -0.015"/>
      <site name="m2" pos="-0.035355 -0.035355 0.012" size="0.003"/>
      <geom class="propeller" pos="-0.035355 -0.035355 0.012"/>
      <geom class="leg" fromto="-0.035355 -0.035355 0.009 -0.035355 -0.035355 -0.015"/>
      <site name="m3" pos="-0.035355 0.035355 0.012" size="0.003"/>
      <geom class="propeller" pos="-0.035355 0.035355 0.012"/>
      <geom class="leg" fromto="-0.035355 0.035355 0.009 -0.035355 0.035355 -0.015"/>
      <site name="m4" pos="0.035355 0.035355 0.012" size="0.003"/>
      <geom class="propeller" pos="0.035355 0.035355 0.012" rgba="0.9 0.35 0.1 0.7"/>
      <geom class="leg" fromto="0.035355 0.035355 0.009 0.035355 0.035355 -0.015"/>
    </body>
  </worldbody>
</mujoco>
