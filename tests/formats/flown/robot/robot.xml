<!-- The Crazyflie 2.1+. The mass and the 46 mm arm are its firmware's figures, and the inertia is from utiasDSL's
     drone-models. The shapes are ours. -->
<mujoco model="crazyflie">
  <option timestep="0.002" integrator="implicitfast"/>
  <default>
    <geom contype="0" conaffinity="0" rgba="0.1 0.3 0.2 1"/>
    <default class="propeller">
      <geom type="cylinder" size="0.0235 0.00059" rgba="0.2 0.2 0.22 0.55"/>
    </default>
    <default class="leg">
      <geom type="capsule" size="0.003" conaffinity="1" rgba="0.75 0.75 0.78 1"/>
    </default>
  </default>
  <worldbody>
    <body name="base" pos="0 0 0.015">
      <freejoint/>
      <inertial pos="0 0 0" mass="0.029" diaginertia="16.8e-6 16.8e-6 29.8e-6"/>
      <geom type="box" size="0.015 0.012 0.005" conaffinity="1"/>
      <geom type="capsule" size="0.003" fromto="0.032527 0.032527 0 -0.032527 -0.032527 0"/>
      <geom type="capsule" size="0.003" fromto="0.032527 -0.032527 0 -0.032527 0.032527 0"/>
      <site name="m1" pos="0.032527 -0.032527 0.012" size="0.003"/>
      <geom class="propeller" pos="0.032527 -0.032527 0.012" rgba="0.9 0.35 0.1 0.7"/>
      <geom class="leg" fromto="0.032527 -0.032527 0.009 0.032527 -0.032527 -0.012"/>
      <site name="m2" pos="-0.032527 -0.032527 0.012" size="0.003"/>
      <geom class="propeller" pos="-0.032527 -0.032527 0.012"/>
      <geom class="leg" fromto="-0.032527 -0.032527 0.009 -0.032527 -0.032527 -0.012"/>
      <site name="m3" pos="-0.032527 0.032527 0.012" size="0.003"/>
      <geom class="propeller" pos="-0.032527 0.032527 0.012"/>
      <geom class="leg" fromto="-0.032527 0.032527 0.009 -0.032527 0.032527 -0.012"/>
      <site name="m4" pos="0.032527 0.032527 0.012" size="0.003"/>
      <geom class="propeller" pos="0.032527 0.032527 0.012" rgba="0.9 0.35 0.1 0.7"/>
      <geom class="leg" fromto="0.032527 0.032527 0.009 0.032527 0.032527 -0.012"/>
    </body>
  </worldbody>
</mujoco>
