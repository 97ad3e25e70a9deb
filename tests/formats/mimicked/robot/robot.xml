<!-- Unitree Go2. Masses, inertias, lengths and joint ranges are Unitree's published figures.
     The floor, the motors and the solver are added by robotrl.robots.scene. -->
<mujoco model="go2">
  <compiler angle="radian"/>

  <default>
    <joint axis="0 1 0" armature="0.01" damping="0.1" frictionloss="0.2"/>
    <default class="roll"><joint axis="1 0 0" range="-1.0472 1.0472"/></default>
    <default class="front_pitch"><joint range="-1.5708 3.4907"/></default>
    <default class="rear_pitch"><joint range="-0.5236 4.5379"/></default>
    <default class="knee"><joint range="-2.7227 -0.83776"/></default>

    <!-- Only for looks. -->
    <default class="shell">
      <geom contype="0" conaffinity="0" group="2" rgba="0.72 0.74 0.79 1"/>
      <default class="dark"><geom rgba="0.12 0.12 0.14 1"/></default>
      <default class="motor"><geom type="cylinder" size="0.048" fromto="0 -0.02 0 0 0.02 0"/></default>
      <default class="thigh"><geom type="ellipsoid" size="0.03 0.018 0.125" pos="0 0 -0.095"/></default>
      <default class="upper_shin"><geom type="capsule" size="0.013" fromto="0 0 0 0.02 0 -0.12"/></default>
      <default class="lower_shin"><geom type="capsule" size="0.011" fromto="0.02 0 -0.12 0.002 0 -0.205"/></default>
    </default>

    <!-- These touch the floor, never each other. -->
    <default class="solid">
      <geom contype="1" conaffinity="0" group="2" rgba="0.72 0.74 0.79 1"/>
      <default class="kneecap"><geom size="0.017"/></default>
      <default class="foot"><geom size="0.022" pos="-0.002 0 -0.213" rgba="0.12 0.12 0.14 1"/></default>
    </default>
  </default>

  <worldbody>
    <body name="base_link" pos="0 0 0.445">
      <freejoint/>
      <inertial mass="6.921" pos="0.0211 0 -0.0054" fullinertia="0.02448 0.098077 0.107 0.000122 0.001485 -0.000031"/>
      <geom name="trunk" class="solid" type="box" size="0.188 0.047 0.057"/>
      <geom class="shell" type="box" size="0.135 0.09 0.045" pos="0 0 0.005"/>
      <geom class="shell" type="ellipsoid" size="0.27 0.085 0.05" pos="0 0 0.025"/>
      <geom class="shell" type="capsule" size="0.052" fromto="0.2 0 0.012 0.285 0 0.008"/>
      <geom class="dark" type="ellipsoid" size="0.016 0.03 0.03" pos="0.326 0 0.01"/>
      <geom class="dark" size="0.038" pos="0.29 0 -0.055"/>

      <body name="FL_hip" pos="0.1934 0.0465 0">
        <inertial mass="0.678" pos="-0.0054 0.0019 -0.0001" fullinertia="0.00048 0.000884 0.000596 -0.000003 0.000001 -0.000001"/>
        <joint name="FL_hip_joint" class="roll"/>
        <geom class="shell" type="cylinder" size="0.046" fromto="0 0.02 0 0 0.075 0"/>
        <body name="FL_thigh" pos="0 0.0955 0">
          <inertial mass="1.152" pos="-0.0037 -0.0223 -0.0327" fullinertia="0.00584 0.0058 0.00103 0.000087 -0.000289 0.000808"/>
          <joint name="FL_thigh_joint" class="front_pitch"/>
          <geom class="motor"/>
          <geom class="thigh"/>
          <body name="FL_calf" pos="0 0 -0.213">
            <inertial mass="0.2414" pos="0.0063 -0.0006 -0.1414" fullinertia="0.001464 0.00149 0.000053 0 0.000006 0.000012"/>
            <joint name="FL_calf_joint" class="knee"/>
            <geom class="upper_shin"/>
            <geom class="lower_shin"/>
            <geom class="kneecap"/>
            <geom name="FL_foot" class="foot"/>
          </body>
        </body>
      </body>

      <body name="FR_hip" pos="0.1934 -0.0465 0">
        <inertial mass="0.678" pos="-0.0054 -0.0019 -0.0001" fullinertia="0.00048 0.000884 0.000596 0.000003 0.000001 0.000001"/>
        <joint name="FR_hip_joint" class="roll"/>
        <geom class="shell" type="cylinder" size="0.046" fromto="0 -0.02 0 0 -0.075 0"/>
        <body name="FR_thigh" pos="0 -0.0955 0">
          <inertial mass="1.152" pos="-0.0037 0.0223 -0.0327" fullinertia="0.00584 0.0058 0.00103 -0.000087 -0.000289 -0.000808"/>
          <joint name="FR_thigh_joint" class="front_pitch"/>
          <geom class="motor"/>
          <geom class="thigh"/>
          <body name="FR_calf" pos="0 0 -0.213">
            <inertial mass="0.2414" pos="0.0063 0.0006 -0.1414" fullinertia="0.001464 0.00149 0.000053 0 0.000006 -0.000012"/>
            <joint name="FR_calf_joint" class="knee"/>
            <geom class="upper_shin"/>
            <geom class="lower_shin"/>
            <geom class="kneecap"/>
            <geom name="FR_foot" class="foot"/>
          </body>
        </body>
      </body>

      <body name="RL_hip" pos="-0.1934 0.0465 0">
        <inertial mass="0.678" pos="0.0054 0.0019 -0.0001" fullinertia="0.00048 0.000884 0.000596 0.000003 -0.000001 -0.000001"/>
        <joint name="RL_hip_joint" class="roll"/>
        <geom class="shell" type="cylinder" size="0.046" fromto="0 0.02 0 0 0.075 0"/>
        <body name="RL_thigh" pos="0 0.0955 0">
          <inertial mass="1.152" pos="-0.0037 -0.0223 -0.0327" fullinertia="0.00584 0.0058 0.00103 0.000087 -0.000289 0.000808"/>
          <joint name="RL_thigh_joint" class="rear_pitch"/>
          <geom class="motor"/>
          <geom class="thigh"/>
          <body name="RL_calf" pos="0 0 -0.213">
            <inertial mass="0.2414" pos="0.0063 -0.0006 -0.1414" fullinertia="0.001464 0.00149 0.000053 0 0.000006 0.000012"/>
            <joint name="RL_calf_joint" class="knee"/>
            <geom class="upper_shin"/>
            <geom class="lower_shin"/>
            <geom class="kneecap"/>
            <geom name="RL_foot" class="foot"/>
          </body>
        </body>
      </body>

      <body name="RR_hip" pos="-0.1934 -0.0465 0">
        <inertial mass="0.678" pos="0.0054 -0.0019 -0.0001" fullinertia="0.00048 0.000884 0.000596 -0.000003 -0.000001 0.000001"/>
        <joint name="RR_hip_joint" class="roll"/>
        <geom class="shell" type="cylinder" size="0.046" fromto="0 -0.02 0 0 -0.075 0"/>
        <body name="RR_thigh" pos="0 -0.0955 0">
          <inertial mass="1.152" pos="-0.0037 0.0223 -0.0327" fullinertia="0.00584 0.0058 0.00103 -0.000087 -0.000289 -0.000808"/>
          <joint name="RR_thigh_joint" class="rear_pitch"/>
          <geom class="motor"/>
          <geom class="thigh"/>
          <body name="RR_calf" pos="0 0 -0.213">
            <inertial mass="0.2414" pos="0.0063 0.0006 -0.1414" fullinertia="0.001464 0.00149 0.000053 0 0.000006 -0.000012"/>
            <joint name="RR_calf_joint" class="knee"/>
            <geom class="upper_shin"/>
            <geom class="lower_shin"/>
            <geom class="kneecap"/>
            <geom name="RR_foot" class="foot"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
