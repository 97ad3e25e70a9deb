import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from robotrl.errors import InputError
from robotrl.learn.trainer import Recipe
from robotrl.settings import flattened, from_mapping, to_mapping
from robotrl.tasks.walk import Walk

BASE = Recipe(task=Walk(gait_hz=1.5))


def read(values):
    return from_mapping(Recipe, values, "file", BASE)


def test_a_file_changes_only_what_it_names():
    recipe = read({"steps": 2e6, "task": {"weights": {"slip": "1"}}, "ppo": {"learning-rate": 0.1, "hidden": [8]}})
    assert (recipe.steps, recipe.task.weights.slip, recipe.ppo.learning_rate, recipe.ppo.hidden) == (
        2_000_000,
        1,
        0.1,
        (8,),
    )
    assert (recipe.task.gait_hz, recipe.task.weights.gait) == (1.5, BASE.task.weights.gait)
    assert read(to_mapping(recipe)) == recipe


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"ppo": {"epoch": 2}}, "did you mean 'ppo.epochs'"),
        ({"steps": 1.5}, "steps must be a whole number"),
        ({"seed": True}, "seed must be a whole number"),
        ({"ppo": {"clip": "0,2"}}, "ppo.clip must be a finite number, not '0,2'"),
        ({"ppo": {"clip": float("nan")}}, "clip must be a finite number"),
        ({"ppo": {"discount": 1}}, "discount must be at most"),
        ({"ppo": {"precision": "bf16"}}, "bfloat16"),
        ({"randomize": {"friction": [1, 0.5]}}, "lower end first"),
        ({"randomize": {"friction": [0, 0.5]}}, "friction must be above 0"),
        ({"randomize": {"friction": 1}}, "a list of 2"),
    ],
)
def test_bad_values_are_named(values, cause):
    with pytest.raises(InputError, match=cause):
        read(values)


ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.sampled_from([name for name, _ in flattened(to_mapping(BASE))]), ANYTHING)
def test_any_value_is_refused_or_survives_being_stored(name, value):
    for key in reversed(name.split(".")):
        value = {key: value}
    recipe = BASE
    with contextlib.suppress(InputError):
        recipe = read(value)
    assert read(to_mapping(recipe)) == recipe
