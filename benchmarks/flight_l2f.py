"""The speed of the `l2f` package's simulator, on its own default vehicle. `flight.py --l2f PYTHON` runs this."""

import timeit

import l2f
import numpy as np

vector, device = l2f.vector1024, l2f.Device()
dice, environment, parameters = vector.VectorRng(), vector.VectorEnvironment(), vector.VectorParameters()
before, after = vector.VectorState(), vector.VectorState()
vector.initialize_rng(device, dice, 0)
vector.initialize_environment(device, environment)
vector.sample_initial_parameters(device, environment, parameters, dice)
vector.sample_initial_state(device, environment, parameters, before, dice)
actions = np.zeros((environment.N_ENVIRONMENTS, environment.ACTION_DIM), np.float32)


def step() -> list[float]:
    return vector.step(device, environment, parameters, before, actions, after, dice)


rate = len(actions) * 20 / min(timeit.repeat(step, number=20, repeat=5))
print(f"{len(actions):6} worlds: l2f   {rate:12,.0f}, in RK4 steps of {step()[0]:.3g} s")
