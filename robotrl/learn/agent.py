"""Everything that learns: the policy and its critic."""

import copy
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from robotrl.errors import InputError
from robotrl.learn.ppo_settings import PpoSettings
from robotrl.networks.act import Actuator, JointTargets
from robotrl.networks.actor import Actor
from robotrl.networks.attention import Attention, sets_of
from robotrl.networks.gaussian import Gaussian, HeldGaussian
from robotrl.networks.memory import Memory, make_memory
from robotrl.networks.mlp import Mlp, Reflection
from robotrl.networks.normalizer import Normalizer
from robotrl.networks.observe import Observer
from robotrl.networks.policy import PolicyModule
from robotrl.networks.vision import PICTURE_NAME
from robotrl.robots.description import Robot
from robotrl.robots.symmetry import SCALAR, Mirror
from robotrl.runtime.signals import USER_INPUTS
from robotrl.tasks.task import Task

PERCEIVED = frozenset({"object_pos", "neighbors", "obstacles"})  # from the user's perception, not from the robot


class Agent(nn.Module):
    """All the weights are views of the one vector `weights`, and their gradients of `weights.grad`.

    Clipping, symmetry and the optimiser's step are then one operation each, rather than one for each tensor.
    """

    def __init__(
        self,
        robot: Robot,
        observer: Observer,
        privileged: Mirror,
        hidden: Sequence[int],
        critic_hidden: Sequence[int],
        deviation: float,
        symmetric: bool,
        device: torch.device,
        actuator: Actuator | None = None,
        actor: Actor | None = None,
        memory: Memory | None = None,
        teacher: bool = False,
        attention: Attention | None = None,
        hold: int = 1,
    ) -> None:
        """Without an `actor`, it gets a new Gaussian one of the sizes `hidden`. A `teacher` sees `privileged` too."""
        super().__init__()
        pictures = set(filter(PICTURE_NAME.fullmatch, observer.signals))
        if pictures and actor is None:
            raise InputError("PPO does not learn from pictures: train on the cube's position, then `distill --camera`")
        if lacking := sorted(observer.signals - USER_INPUTS - PERCEIVED - pictures - set(robot.signals)):
            raise InputError(f"the policy would need the signal {lacking[0]!r}, which {robot.name} does not have")
        actuator, revealed = actuator or JointTargets(robot), privileged if teacher else Mirror()
        features = observer.mirror + revealed
        inputs = (attention.mirror if attention else features) + (memory.code if memory else Mirror())
        sizes = (inputs, hidden, actuator.mirror, observer.estimate, deviation)
        self.actor = actor or (Gaussian(*sizes) if hold == 1 else HeldGaussian(*sizes, hold))
        raw = attention.columns if attention else range(0)  # statistics of their own would tell a set's rows apart
        self.actor_normalizer = Normalizer(len(features), features if symmetric else None, raw)
        self.memory, self.attention = memory, attention
        self.critic = Mlp(privileged, critic_hidden, SCALAR, output_gain=0.1)
        self.critic_normalizer = Normalizer(len(privileged), privileged if symmetric else None)
        reader = nn.Sequential(self.actor_normalizer, attention) if attention else self.actor_normalizer
        self.policy = PolicyModule(observer, reader, self.actor, actuator, memory, revealed)
        self.to(device)
        mirrors = (mirror for _, mirror in self._mirrored_parameters())
        self._reflect = Reflection(sum(mirrors, Mirror())).to(device) if symmetric else None

        self._join_weights()
        self.symmetrize(self.weights)
        if symmetric:  # averaging two independent weights has halved their variance
            for layer in (part for part in self.modules() if isinstance(part, nn.Linear)):
                layer.weight.data *= 2**0.5

    def twin(self, device: torch.device) -> "Agent":
        """A copy that can act on `device` while this one learns."""
        twin = copy.deepcopy(self).to(device)
        twin._join_weights()
        return twin

    def follow(self, other: "Agent") -> None:
        """Take the weights and statistics of a twin."""
        self.weights.copy_(other.weights)
        self.actor_normalizer.load_state_dict(other.actor_normalizer.state_dict())
        self.critic_normalizer.load_state_dict(other.critic_normalizer.state_dict())

    def fits(self, saved: Mapping[str, Tensor]) -> bool:
        """Whether a `state_dict` can be loaded as it is."""
        ours, theirs = (
            {name: values.shape for name, values in tensors.items() if not name.endswith(".count")}
            for tensors in (self.state_dict(), saved)
        )
        return ours == theirs

    def halves(self) -> list[Tensor]:
        """The actor's and the critic's part of `weights`, each with its gradient."""
        critic = sum(parameter.numel() for parameter in self.critic.parameters())
        sizes = [len(self.weights) - critic, critic]
        halves = list(self.weights.split(sizes))
        for half, slope in zip(halves, self.gradient.split(sizes), strict=True):
            half.grad = slope
        return halves

    def hidden_weights(self) -> list[Tensor]:
        return [layer.weight for part in self.modules() if isinstance(part, Mlp) for layer in part.layers[:-1]]

    def symmetrize(self, vector: Tensor) -> None:
        """Average `weights` or `gradient` with its mirror image, in place.

        Symmetric weights make both networks exactly symmetric, at no cost in the forward pass.
        """
        if self._reflect is not None:
            vector.add_(self._reflect(vector)).mul_(0.5)

    def _mirrored_parameters(self) -> list[tuple[Tensor, Mirror]]:
        networks = (self.actor, self.memory, self.attention, self.critic)
        return [pair for network in networks if network for pair in network.mirrored_parameters()]

    def _join_weights(self) -> None:
        parameters = [parameter for parameter, _ in self._mirrored_parameters()]
        self.weights = torch.cat([parameter.detach().flatten() for parameter in parameters])
        self.gradient = self.weights.grad = torch.zeros_like(self.weights)
        sizes = [parameter.numel() for parameter in parameters]
        for parameter, values, slope in zip(
            parameters, self.weights.split(sizes), self.gradient.split(sizes), strict=True
        ):
            parameter.data, parameter.grad = values.view_as(parameter), slope.view_as(parameter)


def new_agent(
    robot: Robot, task: Task, settings: PpoSettings, privileged: Mirror, symmetric: bool, device: torch.device
) -> Agent:
    observer = task.observe(robot)
    features = observer.mirror + privileged if settings.teacher else observer.mirror
    if settings.hold > 1 and settings.memory != "none":
        raise InputError("--ppo.hold does not go with --ppo.memory, which has to run at every step")
    attention = None
    if sets := sets_of(observer):
        attention = Attention(features, sets, settings.attention_size, len(observer.mirror), settings.attention)
        features = attention.mirror
    memory = make_memory(settings.memory, features, settings.memory_size, settings.window, privileged)
    return Agent(
        robot,
        observer,
        privileged,
        settings.hidden,
        settings.critic_hidden,
        settings.deviation,
        symmetric,
        device,
        actuator=task.act(robot),
        memory=memory,
        teacher=settings.teacher,
        attention=attention,
        hold=settings.hold,
    )
