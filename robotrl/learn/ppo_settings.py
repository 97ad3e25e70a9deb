"""What `--ppo.*` sets."""

from dataclasses import dataclass
from typing import Annotated, Literal

from robotrl.networks.memory import MemoryKind
from robotrl.settings import Bounds, Checked, Count, Fraction, NonNegative, Positive


@dataclass(frozen=True)
class UpdateSettings(Checked):
    critic_hidden: Annotated[tuple[int, ...], Bounds(2, 2048)] = (128, 64)
    rollout_steps: Annotated[int, Bounds(2, 10_000)] = 12
    """Actions, or chunks of them, in each world between updates."""
    epochs: Count = 2
    minibatches: Count = 6
    optimizer: Literal["adam", "muon"] = "adam"
    """Of the hidden layers. Muon learns more from each sample, for a few more matrix products."""
    learning_rate: Annotated[Positive, Bounds(high=1)] = 4e-3
    critic_learning_rate: Annotated[Positive, Bounds(high=1)] | None = None
    """By default the actor's, and their gradients are clipped together."""
    critic_warmup: Annotated[int, Bounds(0)] = 0
    """Updates at the start in which only the critic learns."""
    final_learning_rate_share: Fraction = 0.02
    """The rate falls linearly to this share of itself over the run."""
    discount: Annotated[float, Bounds(0, 0.9999)] = 0.95
    trace: Fraction = 0.8
    """Lambda of the advantage estimate."""
    clip: Positive = 0.2
    entropy_weight: NonNegative = 0.015
    estimate_weight: NonNegative = 100.0
    """Of the squared error in what the policy estimates, such as its speed."""
    max_gradient_norm: Positive = 1.0
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """Of the hidden layers while training; auto takes bfloat16 where the processor has instructions for it."""


@dataclass(frozen=True)
class PpoSettings(UpdateSettings):
    """With those of a new Gaussian actor."""

    hidden: Annotated[tuple[int, ...], Bounds(2, 2048)] = (160, 96, 64)
    """The actor's layer sizes."""
    deviation: Annotated[float, Bounds(1e-3, 100)] = 0.25
    """Of the actions, at the start."""
    symmetry: bool = True
    """Hold the networks to left-right symmetry, if the robot has it."""
    memory: MemoryKind = "none"
    """A recurrent cell, or an encoder of recent frames that learns to predict what the critic sees."""
    memory_size: Annotated[int, Bounds(2, 512)] = 32
    """Of the code that the memory gives the actor."""
    window: Annotated[int, Bounds(2, 200)] = 16
    """Control steps that the encoder sees."""
    prediction_weight: NonNegative = 10.0
    """Of the encoder's mean squared error."""
    information_cost: NonNegative = 0.1
    """The summed squared error that one nat in the encoder's code must save."""
    attention: bool = True
    """Weigh the rows of a set, such as neighbours, by attention. Without it they all count alike."""
    attention_size: Annotated[int, Bounds(4, 512)] = 32
    """Of each row's embedding, and of the code of each set: a multiple of 4."""
    hold: Annotated[int, Bounds(1, 100)] = 1
    """Control steps for which each action is held while training. The policy file decides at every step."""
    teacher: bool = False
    """The actor also sees all that the critic does. Such a policy is for `distill`, and cannot go on a robot."""
