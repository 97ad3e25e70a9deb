"""Soft ground: the time constant of contacts into which a robot sinks by a given depth."""

import mujoco
import numpy as np
import torch
from torch import Tensor

from robotrl.robots.scene import Scene


def is_soft(scene: Scene) -> bool:
    return scene.ground is not None and scene.ground.soft


class Softness:
    """At rest, MuJoCo's contact gives way by force * time constant**2 * (1 - impedance) * inverse mass.

    So one time constant is a mat for one robot and a swamp for another, and a depth means the same to all.
    """

    def __init__(self, scene: Scene) -> None:
        model, feet = scene.model, scene.foot_geoms
        force = model.body_subtreemass[scene.base_body] * np.linalg.norm(model.opt.gravity) / scene.foot_contacts
        inverse_mass = model.body_invweight0[model.geom_bodyid[feet], 0].mean()
        self._give = float(force * (1 - model.geom_solimp[feet, 1].mean()) * inverse_mass)
        self._pyramidal = model.opt.cone == mujoco.mjtCone.mjCONE_PYRAMIDAL
        if self._pyramidal:  # its edges share the load
            self._give /= model.opt.impratio * (max(3, int(model.geom_condim[feet].max())) - 1)

    def solref(self, firm: Tensor, sink: Tensor, friction: Tensor) -> Tensor:
        """[rows, shapes, 2]. It is set on both sides of a contact, whichever has priority."""
        give = self._give * friction.square() * (1 + friction.square()) if self._pyramidal else self._give
        seconds = (sink / give).sqrt()
        soft = torch.stack([seconds, torch.ones_like(seconds)], dim=1)[:, None].to(firm)
        return torch.where(soft[..., :1] > firm[..., :1].clamp(min=0), soft, firm)
