<!-- A 2 kg quadrotor on a 500 mm frame, with the mass, inertia and rotors of PX4's simulated x500. The shapes are
     ours. -->
<mujoco model="x500">
  <option timestep="0.002" integrator="implicitfast"/>
  <default>
    <geom contype="0" conaffinity="0" rgba="0.12 0.12 0.14 1"/>
    <default class="propeller">
      <geom type="cylinder" size="0.13 0.0033" rgba="0.2 0.2 0.22 0.55"/>
    </default>
    <default class="leg">
      <geom type="capsule" size="0.01" conaffinity="1" rgba="0.75 0.75 0.78 1"/>
    </default>
  </default>
  <worldbody>
    <body name="base" pos="0 0 0.227">
      <freejoint/>
      <inertial pos="0 0 0" mass="2.0" diaginertia="0.02167 0.02167 0.04"/>
      <geom type="box" size="0.08 0.07 0.03" conaffinity="1"/>
      <geom type="capsule" size="0.01" fromto="0.174 0.174 0 -0.174 -0.174 0"/>
      <geom type="capsule" size="0.01" fromto="0.174 -0.174 0 -0.174 0.174 0"/>
      <site name="m1" pos="0.174 -0.174 0.06" size="0.01"/>
      <geom class="propeller" pos="0.174 -0.174 0.06" rgba="0.9 0.35 0.1 0.7"/>
      <geom class="leg" fromto="0.174 -0.174 0.05 0.174 -0.174 -0.217"/>
      <site name="m2" pos="-0.174 0.174 0.06" size="0.01"/>
      <geom class="propeller" pos="-0.174 0.174 0.06"/>
      <geom class="leg" fromto="-0.174 0.174 0.05 -0.174 0.174 -0.217"/>
      <site name="m3" pos="0.174 0.174 0.06" size="0.01"/>
      <geom class="propeller" pos="0.174 0.174 0.06" rgba="0.9 0.35 0.1 0.7"/>
      <geom class="leg" fromto="0.174 0.174 0.05 0.174 0.174 -0.217"/>
      <site name="m4" pos="-0.174 -0.174 0.06" size="0.01"/>
      <geom class="propeller" pos="-0.174 -0.174 0.06"/>
      <geom class="leg" fromto="-0.174 -0.174 0.05 -0.174 -0.174 -0.217"/>
    </body>
  </worldbody>
</mujoco>
