<!-- The SO-101 follower arm. Frames, masses, ranges and the servos' friction and inertia are TheRobotStudio's figures,
     for the calibration in which each joint's zero is the middle of its range. The shapes are boxes round the parts.
     Each pad is flat where the real finger steps back by 2 mm, about 1 cm from its tip. -->
<mujoco model="so101">
  <compiler angle="radian"/>
  <!-- 1/300 s divides a control step at 25, 30 and 50 Hz. -->
  <option timestep="0.00333333333333" integrator="implicitfast" iterations="20" ls_iterations="10" tolerance="1e-6">
    <!-- In so small a scene, both cost more than they save. -->
    <flag island="disable" midphase="disable"/>
  </option>
  <default>
    <joint axis="0 0 1" damping="0.6" frictionloss="0.052" armature="0.028"/>
    <!-- Parts touch the table and objects, but not one another. -->
    <geom type="box" contype="0" conaffinity="1" rgba="0.95 0.75 0.15 1"/>
    <default class="servo">
      <geom conaffinity="0" rgba="0.12 0.12 0.12 1"/>
    </default>
    <default class="pad">
      <geom rgba="0.25 0.25 0.28 1"/>
    </default>
  </default>
  <worldbody>
    <body name="base">
      <inertial pos="0.013718 -0.000052 0.033484" mass="0.147" fullinertia="1.14686e-4 1.36117e-4 1.30364e-4 -4.598e-7 4.9715e-6 9.75e-8"/>
      <geom pos="0.021 0 0.012" size="0.0435 0.055 0.012"/>
      <geom conaffinity="0" pos="0.013 0 0.045" size="0.04 0.024 0.022"/>
      <body name="shoulder" pos="0.0388353 0 0.0624" quat="0 0 -1 0">
        <joint name="shoulder_pan" range="-1.919862 1.919862"/>
        <inertial pos="-0.03076 -0.000017 -0.025271" mass="0.100006" fullinertia="8.3759e-5 8.10403e-5 2.39783e-5 7.56e-8 -1.1634e-6 1.547e-7"/>
        <geom conaffinity="0" pos="-0.018 0 0" size="0.03 0.023 0.038"/>
        <geom class="servo" pos="-0.0304 0 -0.0417" size="0.0124 0.02 0.0227"/>
        <body name="upper_arm" pos="-0.0303992 -0.0182778 -0.0542" quat="0.5 -0.5 -0.5 -0.5">
          <joint name="shoulder_lift" range="-1.745329 1.745329"/>
          <inertial pos="-0.089847 -0.008382 0.018409" mass="0.103" fullinertia="4.08002e-5 1.47318e-4 1.42487e-4 -1.97819e-5 -4.03e-8 9e-9"/>
          <geom conaffinity="0" pos="-0.059 0 0.02" size="0.071 0.012 0.03"/>
          <geom class="servo" pos="-0.1126 -0.0155 0.0183" size="0.0124 0.0227 0.02"/>
          <body name="lower_arm" pos="-0.11257 -0.028 0" quat="0.707107 0 0 0.707107">
            <joint name="elbow_flex" range="-1.69 1.69"/>
            <inertial pos="-0.09807 0.003244 0.018283" mass="0.104" fullinertia="2.87438e-5 1.59844e-4 1.4529e-4 7.4115e-6 1.2641e-6 -4.9e-8"/>
            <geom pos="-0.053 0 0.02" size="0.065 0.012 0.029"/>
            <geom class="servo" pos="-0.1224 0.0052 0.0183" size="0.0227 0.0124 0.02"/>
            <body name="wrist" pos="-0.1349 0.0052 0" quat="0.707107 0 0 -0.707107">
              <joint name="wrist_flex" range="-1.658063 1.658063"/>
              <inertial pos="-0.000103 -0.038614 0.028116" mass="0.079" fullinertia="3.68263e-5 2.5391e-5 2.1e-5 1.79e-8 -5.28e-8 3.6412e-6"/>
              <geom pos="-0.002 -0.025 0.022" size="0.017 0.036 0.03"/>
              <body name="hand" pos="0 -0.0611 0.0181" quat="0.0172091 -0.0172091 0.706897 0.706897">
                <joint name="wrist_roll" range="-2.743847 2.841206"/>
                <inertial pos="0.000214 0.000245 -0.025187" mass="0.087" fullinertia="2.75087e-5 4.33657e-5 3.45059e-5 -3.352e-7 -5.7352e-6 -5.18e-8"/>
                <geom pos="-0.002 0 -0.019" size="0.033 0.024 0.019"/>
                <geom pos="-0.0205 0 -0.06" size="0.008 0.009 0.022"/>
                <geom name="fixed_pad" class="pad" pos="-0.0124 0 -0.0932" size="0.0045 0.0065 0.0112"/>
                <!-- On the fixed finger's face, by its tip. Its x axis points the way the fingers do, and z to the jaw. -->
                <site name="tool" pos="-0.0079 -0.000218 -0.098127" quat="0.707107 0 0.707107 0" size="0.002"/>
                <body name="jaw" pos="0.0202 0.0188 -0.0234" quat="0.707107 0.707107 0 0">
                  <joint name="gripper" range="-0.174533 1.745329"/>
                  <inertial pos="-0.001575 -0.030024 0.019276" mass="0.012" fullinertia="6.61427e-6 1.89032e-6 5.28738e-6 -3.198e-7 -5.9e-9 -1.099e-7"/>
                  <geom pos="-0.001 -0.031 0.0189" size="0.007 0.031 0.008"/>
                  <geom name="moving_pad" class="pad" pos="-0.0078 -0.072 0.0189" size="0.0045 0.01 0.0065"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
