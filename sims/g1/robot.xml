<!-- Unitree G1 with 29 joints. Masses, inertias, lengths and joint ranges are Unitree's published figures.
     The floor, the motors and the solver are added by robotrl.robots.scene. -->
<mujoco model="g1">
  <compiler angle="radian"/>

  <default>
    <joint armature="0.01" damping="0.05" frictionloss="0.2"/>
    <default class="roll"><joint axis="1 0 0"/></default>
    <default class="pitch"><joint axis="0 1 0"/></default>
    <default class="yaw"><joint axis="0 0 1"/></default>

    <!-- Only for looks. -->
    <default class="shell">
      <geom contype="0" conaffinity="0" group="2" rgba="0.72 0.74 0.79 1"/>
      <default class="dark"><geom rgba="0.12 0.12 0.14 1"/></default>
    </default>

    <!-- These touch the floor, never each other. A sole is its four corners. -->
    <default class="solid">
      <geom contype="1" conaffinity="0" group="2" rgba="0.72 0.74 0.79 1"/>
      <default class="sole"><geom size="0.005" rgba="0.12 0.12 0.14 1"/></default>
    </default>
  </default>

  <worldbody>
    <body name="pelvis" pos="0 0 0.793">
      <inertial mass="3.813" pos="0 0 -0.0761" fullinertia="0.010549 0.009309 0.007918 0 0.000002 0"/>
      <freejoint/>
      <geom name="pelvis" class="solid" type="capsule" size="0.065" fromto="0 -0.02 -0.07 0 0.02 -0.07"/>
      <body name="left_hip_pitch_link" pos="0 0.0645 -0.1027">
        <inertial mass="1.35" pos="0.0027 0.0478 -0.0261" fullinertia="0.001811 0.001419 0.001281 0.000037 -0.000034 0.000171"/>
        <joint name="left_hip_pitch_joint" class="pitch" range="-2.5307 2.8798"/>
        <geom class="dark" type="cylinder" size="0.05" fromto="0 0 0 0 0.075 0"/>
        <body name="left_hip_roll_link" pos="0 0.052 -0.0305" euler="0 -0.175 0">
          <inertial mass="1.52" pos="0.0298 -0.001 -0.0879" fullinertia="0.002377 0.002412 0.00166 -0.000004 -0.000391 0.000018"/>
          <joint name="left_hip_roll_joint" class="roll" range="-0.5236 2.9671"/>
          <geom class="shell" type="capsule" size="0.048" fromto="0.02 0 0 0.025 0 -0.11"/>
          <body name="left_hip_yaw_link" pos="0.025 0 -0.1241">
            <inertial mass="1.702" pos="-0.0577 -0.011 -0.1508" fullinertia="0.005777 0.007612 0.003149 -0.000541 -0.002395 -0.000707"/>
            <joint name="left_hip_yaw_joint" class="yaw" range="-2.7576 2.7576"/>
            <geom class="shell" type="capsule" size="0.052" fromto="-0.01 0 -0.02 -0.06 0 -0.14"/>
            <body name="left_knee_link" pos="-0.0783 0.0021 -0.1773" euler="0 0.175 0">
              <inertial mass="1.932" pos="0.0055 0.004 -0.1207" fullinertia="0.011329 0.011277 0.001517 0.000048 -0.000045 -0.000715"/>
              <joint name="left_knee_joint" class="pitch" range="-0.0873 2.8798"/>
              <geom class="solid" size="0.045" rgba="0.12 0.12 0.14 1"/>
              <geom class="shell" type="capsule" size="0.04" fromto="0.005 0 -0.04 0.005 0 -0.15"/>
              <geom class="shell" type="capsule" size="0.028" fromto="0.005 0 -0.15 0 0 -0.28"/>
              <body name="left_ankle_pitch_link" pos="0 -0.0001 -0.3">
                <inertial mass="0.074" pos="-0.0073 0 0.0111" fullinertia="0.000008 0.000019 0.000013 0 -0.000003 0"/>
                <joint name="left_ankle_pitch_joint" class="pitch" range="-0.8727 0.5236"/>
                <body name="left_ankle_roll_link" pos="0 0 -0.0176">
                  <inertial mass="0.608" pos="0.0265 0 -0.0164" fullinertia="0.000223 0.001616 0.001667 0 0.000089 0"/>
                  <joint name="left_ankle_roll_joint" class="roll" range="-0.2618 0.2618"/>
                  <geom class="dark" type="box" size="0.1 0.035 0.012" pos="0.035 0 -0.021"/>
                  <geom class="sole" pos="-0.05 0.025 -0.03"/>
                  <geom class="sole" pos="-0.05 -0.025 -0.03"/>
                  <geom class="sole" pos="0.12 0.03 -0.03"/>
                  <geom class="sole" pos="0.12 -0.03 -0.03"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
      <body name="right_hip_pitch_link" pos="0 -0.0645 -0.1027">
        <inertial mass="1.35" pos="0.0027 -0.0478 -0.0261" fullinertia="0.001811 0.001419 0.001281 -0.000037 -0.000034 -0.000171"/>
        <joint name="right_hip_pitch_joint" class="pitch" range="-2.5307 2.8798"/>
        <geom class="dark" type="cylinder" size="0.05" fromto="0 0 0 0 -0.075 0"/>
        <body name="right_hip_roll_link" pos="0 -0.052 -0.0305" euler="0 -0.175 0">
          <inertial mass="1.52" pos="0.0298 0.001 -0.0879" fullinertia="0.002377 0.002412 0.00166 0.000004 -0.000391 -0.000018"/>
          <joint name="right_hip_roll_joint" class="roll" range="-2.9671 0.5236"/>
          <geom class="shell" type="capsule" size="0.048" fromto="0.02 0 0 0.025 0 -0.11"/>
          <body name="right_hip_yaw_link" pos="0.025 0 -0.1241">
            <inertial mass="1.702" pos="-0.0577 0.011 -0.1508" fullinertia="0.005777 0.007612 0.003149 0.000541 -0.002395 0.000707"/>
            <joint name="right_hip_yaw_joint" class="yaw" range="-2.7576 2.7576"/>
            <geom class="shell" type="capsule" size="0.052" fromto="-0.01 0 -0.02 -0.06 0 -0.14"/>
            <body name="right_knee_link" pos="-0.0783 -0.0021 -0.1773" euler="0 0.175 0">
              <inertial mass="1.932" pos="0.0055 -0.004 -0.1207" fullinertia="0.011329 0.011277 0.001517 -0.000048 0.000045 0.000715"/>
              <joint name="right_knee_joint" class="pitch" range="-0.0873 2.8798"/>
              <geom class="solid" size="0.045" rgba="0.12 0.12 0.14 1"/>
              <geom class="shell" type="capsule" size="0.04" fromto="0.005 0 -0.04 0.005 0 -0.15"/>
              <geom class="shell" type="capsule" size="0.028" fromto="0.005 0 -0.15 0 0 -0.28"/>
              <body name="right_ankle_pitch_link" pos="0 0.0001 -0.3">
                <inertial mass="0.074" pos="-0.0073 0 0.0111" fullinertia="0.000008 0.000019 0.000013 0 -0.000003 0"/>
                <joint name="right_ankle_pitch_joint" class="pitch" range="-0.8727 0.5236"/>
                <body name="right_ankle_roll_link" pos="0 0 -0.0176">
                  <inertial mass="0.608" pos="0.0265 0 -0.0164" fullinertia="0.000223 0.001616 0.001667 0 0.000089 0"/>
                  <joint name="right_ankle_roll_joint" class="roll" range="-0.2618 0.2618"/>
                  <geom class="dark" type="box" size="0.1 0.035 0.012" pos="0.035 0 -0.021"/>
                  <geom class="sole" pos="-0.05 0.025 -0.03"/>
                  <geom class="sole" pos="-0.05 -0.025 -0.03"/>
                  <geom class="sole" pos="0.12 0.03 -0.03"/>
                  <geom class="sole" pos="0.12 -0.03 -0.03"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
      <body name="waist_yaw_link">
        <inertial mass="0.244" pos="0.004 0 0.0188" fullinertia="0.0001 0.000124 0.000156 -0.000002 -0.000013 0"/>
        <joint name="waist_yaw_joint" class="yaw" range="-2.618 2.618"/>
        <geom class="dark" type="cylinder" size="0.05" fromto="0 0 -0.02 0 0 0.08"/>
        <body name="waist_roll_link" pos="-0.004 0 0.035">
          <inertial mass="0.047" pos="0 -0.0002 0.0101" fullinertia="0.000008 0.000006 0.000004 0 0 0"/>
          <joint name="waist_roll_joint" class="roll" range="-0.52 0.52"/>
          <body name="torso_link" pos="0 0 0.019">
            <inertial mass="9.598" pos="0.0033 0.0003 0.1799" fullinertia="0.123951 0.111952 0.032657 -0.000089 -0.00329 0.000074"/>
            <joint name="waist_pitch_joint" class="pitch" range="-0.52 0.52"/>
            <geom name="chest" class="solid" type="capsule" size="0.075" fromto="0 -0.03 0.2 0 0.03 0.2"/>
            <geom class="shell" type="ellipsoid" size="0.08 0.11 0.16" pos="0 0 0.15"/>
            <geom name="head" class="solid" size="0.07" pos="0.01 0 0.39" rgba="0.12 0.12 0.14 1"/>
            <body name="left_shoulder_pitch_link" pos="0.004 0.1002 0.2378" euler="0.279 0 0">
              <inertial mass="0.718" pos="0 0.0359 -0.0116" fullinertia="0.000429 0.000453 0.000423 -0.000009 0.000006 0.000023"/>
              <joint name="left_shoulder_pitch_joint" class="pitch" range="-3.0892 2.6704"/>
              <geom class="dark" size="0.042" pos="0 0.035 -0.01"/>
              <body name="left_shoulder_roll_link" pos="0 0.038 -0.0138" euler="-0.279 0 0">
                <inertial mass="0.643" pos="-0.0002 0.0073 -0.0632" fullinertia="0.000618 0.000691 0.000389 -0.000001 0.000009 -0.000005"/>
                <joint name="left_shoulder_roll_joint" class="roll" range="-1.5882 2.2515"/>
                <geom class="shell" type="capsule" size="0.033" fromto="0 0.006 -0.02 0.012 0.006 -0.16"/>
                <body name="left_shoulder_yaw_link" pos="0 0.0062 -0.1032">
                  <inertial mass="0.734" pos="0.0108 -0.0029 -0.072" fullinertia="0.000999 0.00106 0.000435 0.000008 0.000141 -0.000029"/>
                  <joint name="left_shoulder_yaw_joint" class="yaw" range="-2.618 2.618"/>
                  <body name="left_elbow_link" pos="0.0158 0 -0.0805">
                    <inertial mass="0.6" pos="0.065 0.0045 -0.0101" fullinertia="0.000289 0.000415 0.00042 0.000065 0.000017 -0.000006"/>
                    <joint name="left_elbow_joint" class="pitch" range="-1.0472 2.0944"/>
                    <geom class="shell" type="capsule" size="0.03" fromto="0 0 -0.005 0.17 0 -0.01"/>
                    <body name="left_wrist_roll_link" pos="0.1 0.0019 -0.01">
                      <inertial mass="0.085" pos="0.0171 0.0005 0" fullinertia="0.000048 0.000037 0.000055 -0.000004 0 0"/>
                      <joint name="left_wrist_roll_joint" class="roll" range="-1.9722 1.9722"/>
                      <body name="left_wrist_pitch_link" pos="0.038 0 0">
                        <inertial mass="0.484" pos="0.023 -0.0011 -0.0011" fullinertia="0.000166 0.00043 0.00043 -0.000012 0.000012 0.000001"/>
                        <joint name="left_wrist_pitch_joint" class="pitch" range="-1.6144 1.6144" frictionloss="0.1"/>
                        <body name="left_wrist_yaw_link" pos="0.046 0 0">
                          <inertial mass="0.255" pos="0.0708 0.0002 0.0016" fullinertia="0.00015 0.000643 0.00056 0.000038 -0.000003 0.000004"/>
                          <joint name="left_wrist_yaw_joint" class="yaw" range="-1.6144 1.6144" frictionloss="0.1"/>
                          <geom class="solid" type="capsule" size="0.025" fromto="0.04 0 0 0.11 0 0" rgba="0.12 0.12 0.14 1"/>
                        </body>
                      </body>
                    </body>
                  </body>
                </body>
              </body>
            </body>
            <body name="right_shoulder_pitch_link" pos="0.004 -0.1002 0.2378" euler="-0.279 0 0">
              <inertial mass="0.718" pos="0 -0.0359 -0.0116" fullinertia="0.000429 0.000453 0.000423 0.000009 0.000006 -0.000023"/>
              <joint name="right_shoulder_pitch_joint" class="pitch" range="-3.0892 2.6704"/>
              <geom class="dark" size="0.042" pos="0 -0.035 -0.01"/>
              <body name="right_shoulder_roll_link" pos="0 -0.038 -0.0138" euler="0.279 0 0">
                <inertial mass="0.643" pos="-0.0002 -0.0073 -0.0632" fullinertia="0.000618 0.000691 0.000389 0.000001 0.000009 0.000005"/>
                <joint name="right_shoulder_roll_joint" class="roll" range="-2.2515 1.5882"/>
                <geom class="shell" type="capsule" size="0.033" fromto="0 -0.006 -0.02 0.012 -0.006 -0.16"/>
                <body name="right_shoulder_yaw_link" pos="0 -0.0062 -0.1032">
                  <inertial mass="0.734" pos="0.0108 0.0029 -0.072" fullinertia="0.000999 0.00106 0.000435 -0.000008 0.000141 0.000029"/>
                  <joint name="right_shoulder_yaw_joint" class="yaw" range="-2.618 2.618"/>
                  <body name="right_elbow_link" pos="0.0158 0 -0.0805">
                    <inertial mass="0.6" pos="0.065 -0.0045 -0.0101" fullinertia="0.000289 0.000415 0.00042 -0.000065 0.000017 0.000006"/>
                    <joint name="right_elbow_joint" class="pitch" range="-1.0472 2.0944"/>
                    <geom class="shell" type="capsule" size="0.03" fromto="0 0 -0.005 0.17 0 -0.01"/>
                    <body name="right_wrist_roll_link" pos="0.1 -0.0019 -0.01">
                      <inertial mass="0.085" pos="0.0171 -0.0005 0" fullinertia="0.000048 0.000037 0.000055 0.000004 0 0"/>
                      <joint name="right_wrist_roll_joint" class="roll" range="-1.9722 1.9722"/>
                      <body name="right_wrist_pitch_link" pos="0.038 0 0">
                        <inertial mass="0.484" pos="0.023 0.0011 -0.0011" fullinertia="0.000166 0.00043 0.00043 0.000012 0.000012 -0.000001"/>
                        <joint name="right_wrist_pitch_joint" class="pitch" range="-1.6144 1.6144" frictionloss="0.1"/>
                        <body name="right_wrist_yaw_link" pos="0.046 0 0">
                          <inertial mass="0.255" pos="0.0708 -0.0002 0.0016" fullinertia="0.00015 0.000643 0.00056 -0.000038 -0.000003 -0.000004"/>
                          <joint name="right_wrist_yaw_joint" class="yaw" range="-1.6144 1.6144" frictionloss="0.1"/>
                          <geom class="solid" type="capsule" size="0.025" fromto="0.04 0 0 0.11 0 0" rgba="0.12 0.12 0.14 1"/>
                        </body>
                      </body>
                    </body>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
