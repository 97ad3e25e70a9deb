<!-- Written by robotrl import. Frames, masses and ranges are the source's; links that were fixed together are one body.
     Solid shapes touch the floor and objects, but not one another. robotrl adds the floor and the motors. -->
<mujoco model="toy">
  <compiler angle="radian" inertiafromgeom="false" />
  <option timestep="0.002" integrator="implicitfast" />
  <default>
    <default class="solid">
      <geom contype="0" conaffinity="1" group="3" rgba="0.72 0.74 0.79 1" />
      <default class="looks">
        <geom conaffinity="0" group="2" />
      </default>
      <default class="skid">
        <geom condim="1" priority="1" />
      </default>
    </default>
  </default>
  <worldbody>
    <body name="l0" childclass="solid">
      <freejoint />
      <inertial pos="0 0 0" mass="5" fullinertia="0.018 0.018 0.018 0 0 0" />
      <geom type="box" size="0.15 0.05 0.025" />
      <geom class="looks" rgba="0.5 0.5 0.5 1" type="box" size="0.15 0.05 0.025" />
      <geom class="looks" type="capsule" size="0.01006 0.08385" pos="0.075 0.0375 0" quat="0.37175 0.37175 0.6015 0.6015" />
      <geom class="looks" type="capsule" size="0.01006 0.08385" pos="0.075 -0.0375 0" quat="0.6015 0.6015 0.37175 0.37175" />
      <geom class="looks" type="capsule" size="0.01006 0.08385" pos="-0.075 0.0375 0" quat="-0.37175 -0.37175 0.6015 0.6015" />
      <geom class="looks" type="capsule" size="0.01006 0.08385" pos="-0.075 -0.0375 0" quat="0.6015 0.6015 -0.37175 -0.37175" />
      <geom class="looks" type="capsule" size="0.00918 0.07649" pos="-0.075 0 0.015" quat="0.77334 0 -0.63399 0" />
      <body name="l1" pos="0.15 0.075 0">
        <inertial pos="0 0 0" mass="0.2" fullinertia="8e-05 8e-05 8e-05 0 0 0" />
        <joint name="j1" axis="1 0 0" range="-0.8 0.8" armature="0.0086" damping="0.11" frictionloss="0.11" />
        <geom class="looks" type="capsule" size="0.00225 0.01875" pos="0 0.01875 0" quat="-0.5 0.5 0.5 0.5" />
        <body name="l2" pos="0 0.0375 0">
          <inertial pos="0 0 0" mass="0.2" fullinertia="8e-05 8e-05 8e-05 0 0 0" />
          <joint name="j2" axis="0 1 0" range="-2.6 2.6" armature="0.0086" damping="0.11" frictionloss="0.11" />
          <geom type="box" size="0.01 0.01 0.075" pos="0 0 -0.075" />
          <geom class="looks" rgba="0.5 0.5 0.5 1" type="box" size="0.01 0.01 0.075" pos="0 0 -0.075" />
          <geom class="looks" type="capsule" size="0.009 0.075" pos="0 0 -0.075" quat="0 0.70711 0.70711 0" />
          <body name="l3" pos="0 0 -0.15">
            <inertial pos="0 0 0" mass="0.2" fullinertia="8e-05 8e-05 8e-05 0 0 0" />
            <joint name="j3" axis="0 1 0" range="-2.6 2.6" armature="0.0086" damping="0.11" frictionloss="0.11" />
            <geom name="l3_foot" type="sphere" size="0.01057" pos="6e-05 3e-05 -0.14073" />
            <geom type="box" size="0.01 0.01 0.06229" pos="0 0 -0.06229" />
            <geom class="looks" type="sphere" size="0.01057" pos="6e-05 3e-05 -0.14073" />
            <geom class="looks" type="box" size="0.01 0.01 0.06229" pos="0 0 -0.06229" />
            <geom class="looks" type="capsule" size="0.00844 0.07036" pos="3e-05 1e-05 -0.07036" quat="0.00022 0 1 0.0001" />
          </body>
        </body>
      </body>
      <body name="l4" pos="0.15 -0.075 0">
        <inertial pos="0 0 0" mass="0.2" fullinertia="8e-05 8e-05 8e-05 0 0 0" />
        <joint name="j4" axis="1 0 0" range="-0.8 0.8" armature="0.0086" damping="0.11" frictionloss="0.11" />
        <geom class="looks" type="capsule" size="0.00225 0.01875" pos="0 -0.01875 0" quat="-0.5 -0.5 -0.5 0.5" />
        <body name="l5" pos="0 -0.0375 0">
          <inertial pos="0 0 0" mass="0.2" fullinertia="8e-05 8e-05 8e-05 0 0 0" />
          <joint name="j5" axis="0 1 0" range="-2.6 2.6" armature="0.0086" damping="0.11" frictionloss="0.11" />
          <geom type="box" size="0.01 0.01 0.075" pos="0 0 -0.075" />
          <geom class="looks" rgba="0.5 0.5 0.5 1" type="box" size="0.01 0.01 0.075" pos="0 0 -0.075" />
          <geom class="looks" type="capsule" size="0.009 0.075" pos="0 0 -0.075" quat="0 0.70711 0.70711 0" />
          <body name="l6" pos="0 0 -0.15">
            <inertial pos="0 0 0" mass="0.2" fullinertia="8e-05 8e-05 8e-05 0 0 0" />
            <joint name="j6" axis="0 1 0" range="-2.6 2.6" armature="0.0086" damping="0.11" frictionloss="0.11" />
            <geom name="l6_foot" type="sphere" size="0.01057" pos="6e-05 3e-05 -0.14073" />
            <geom type="box" size="0.01 0.01 0.06229" pos="0 0 -0.06229" />
            <geom class="looks" type="sphere" size="0.01057" pos="6e-05 3e-05 -0.14073" />
            <geom class="looks" type="box" size="0.01 0.01 0.06229" pos="0 0 -0.06229" />
            <geom class="looks" type="capsule" size="0.00844 0.07036" pos="3e-05 1e-05 -0.07036" quat="0.00022 0 1 0.0001" />
          </body>
        </body>
      </body>
      <body name="l7" pos="-0.15 0.075 0">
        <inertial pos="0 0 0" mass="0.2" fullinertia="8e-05 8e-05 8e-05 0 0 0" />
        <joint name="j7" axis="1 0 0" range="-0.8 0.8" armature="0.0086" damping="0.11" frictionloss="0.11" />
        <geom class="looks" type="capsule" size="0.00225 0.01875" pos="0 0.01875 0" quat="-0.5 0.5 0.5 0.5" />
        <body name="l8" pos="0 0.0375 0">
          <inertial pos="0 0 0" mass="0.2" fullinertia="8e-05 8e-05 8e-05 0 0 0" />
          <joint name="j8" axis="0 1 0" range="-2.6 2.6" armature="0.0086" damping="0.11" frictionloss="0.11" />
          <geom type="box" size="0.01 0.01 0.075" pos="0 0 -0.075" />
          <geom class="looks" rgba="0.5 0.5 0.5 1" type="box" size="0.01 0.01 0.075" pos="0 0 -0.075" />
          <geom class="looks" type="capsule" size="0.009 0.075" pos="0 0 -0.075" quat="0 0.70711 0.70711 0" />
          <body name="l9" pos="0 0 -0.15">
            <inertial pos="0 0 0" mass="0.2" fullinertia="8e-05 8e-05 8e-05 0 0 0" />
            <joint name="j9" axis="0 1 0" range="-2.6 2.6" armature="0.0086" damping="0.11" frictionloss="0.11" />
            <geom name="l9_foot" type="sphere" size="0.01057" pos="6e-05 3e-05 -0.14073" />
            <geom type="box" size="0.01 0.01 0.06229" pos="0 0 -0.06229" />
            <geom class="looks" type="sphere" size="0.01057" pos="6e-05 3e-05 -0.14073" />
            <geom class="looks" type="box" size="0.01 0.01 0.06229" pos="0 0 -0.06229" />
            <geom class="looks" type="capsule" size="0.00844 0.07036" pos="3e-05 1e-05 -0.07036" quat="0.00022 0 1 0.0001" />
          </body>
        </body>
      </body>
      <body name="l10" pos="-0.15 -0.075 0">
        <inertial pos="0 0 0" mass="0.2" fullinertia="8e-05 8e-05 8e-05 0 0 0" />
        <joint name="j10" axis="1 0 0" range="-0.8 0.8" armature="0.0086" damping="0.11" frictionloss="0.11" />
        <geom class="looks" type="capsule" size="0.00225 0.01875" pos="0 -0.01875 0" quat="-0.5 -0.5 -0.5 0.5" />
        <body name="l11" pos="0 -0.0375 0">
          <inertial pos="0 0 0" mass="0.2" fullinertia="8e-05 8e-05 8e-05 0 0 0" />
          <joint name="j11" axis="0 1 0" range="-2.6 2.6" armature="0.0086" damping="0.11" frictionloss="0.11" />
          <geom type="box" size="0.01 0.01 0.075" pos="0 0 -0.075" />
          <geom class="looks" rgba="0.5 0.5 0.5 1" type="box" size="0.01 0.01 0.075" pos="0 0 -0.075" />
          <geom class="looks" type="capsule" size="0.009 0.075" pos="0 0 -0.075" quat="0 0.70711 0.70711 0" />
          <body name="l12" pos="0 0 -0.15">
            <inertial pos="0 0 0" mass="0.2" fullinertia="8e-05 8e-05 8e-05 0 0 0" />
            <joint name="j12" axis="0 1 0" range="-2.6 2.6" armature="0.0086" damping="0.11" frictionloss="0.11" />
            <geom name="l12_foot" type="sphere" size="0.01057" pos="6e-05 3e-05 -0.14073" />
            <geom type="box" size="0.01 0.01 0.06229" pos="0 0 -0.06229" />
            <geom class="looks" type="sphere" size="0.01057" pos="6e-05 3e-05 -0.14073" />
            <geom class="looks" type="box" size="0.01 0.01 0.06229" pos="0 0 -0.06229" />
            <geom class="looks" type="capsule" size="0.00844 0.07036" pos="3e-05 1e-05 -0.07036" quat="0.00022 0 1 0.0001" />
          </body>
        </body>
      </body>
      <body name="l13" pos="-0.15 0 0.03">
        <inertial pos="0 0 0" mass="0.02" fullinertia="8e-06 8e-06 8e-06 0 0 0" />
        <joint name="j13" axis="0 1 0" range="-0.5 0.5" armature="0.011" damping="0.13" frictionloss="0.14" />
        <geom type="box" size="0.05 0.005 0.005" pos="-0.05 0 0" />
        <geom class="looks" rgba="0.5 0.5 0.5 1" type="box" size="0.05 0.005 0.005" pos="-0.05 0 0" />
        <geom class="looks" type="capsule" size="0.003 0.025" pos="-0.025 0 0" quat="0.70711 0 -0.70711 0" />
      </body>
    </body>
  </worldbody>
</mujoco>
