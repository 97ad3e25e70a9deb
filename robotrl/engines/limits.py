"""What each engine cannot simulate. It is refused by name when the engine is made, and never ignored."""

from collections.abc import Callable, Iterator
from typing import Any

import mujoco
import numpy as np

from robotrl.engines.softness import is_soft
from robotrl.errors import InputError
from robotrl.robots.scene import Scene

Findings = Iterator[tuple[str, Any]]  # a feature's name, and values of which any is true where a scene has it
_GEOM, _DISABLE, _ENABLE = mujoco.mjtGeom, mujoco.mjtDisableBit, mujoco.mjtEnableBit
# These choose how MuJoCo finds the motion, or what it reports, and not what the motion is.
_HARMLESS_FLAGS = {"warmstart", "sensor", "midphase", "autoreset", "nativeccd", "island", "multiccd", "clampctrl"}
_HARMLESS_FLAGS |= {"energy", "fwdinv", "invdiscrete", "sleep"}


def refusal(engine: str, feature: str) -> InputError:
    return InputError(f"the {engine} engine cannot simulate {feature}: use --sim mujoco")


def require_support(engine: str, scene: Scene) -> None:
    """MuJoCo Warp keeps its own list, which its engine turns into a `refusal`."""
    if engine in _LIMITS and (lacking := [name for name, found in _LIMITS[engine](scene) if np.any(found)]):
        raise refusal(engine, "; ".join(lacking))


def _light(scene: Scene) -> Findings:
    yield "a height field", scene.model.geom_type == _GEOM.mjGEOM_HFIELD


def _genesis(scene: Scene) -> Findings:
    model, option = scene.model, scene.model.opt
    integrator = mujoco.mjtIntegrator(option.integrator).name.removeprefix("mjINT_").lower()
    yield f"the {integrator} integrator", integrator not in ("euler", "implicitfast")
    for state, flags, bits in (("disable", _DISABLE, option.disableflags), ("enable", _ENABLE, option.enableflags)):
        for name, flag in flags.__members__.items():
            name = name.partition("_")[2].lower()
            matters = name and name not in _HARMLESS_FLAGS and (name != "eulerdamp" or integrator == "euler")
            yield f'the flag {name}="{state}"', matters and bits & int(flag)
    yield "the noslip solver", option.noslip_iterations
    yield "a fluid's density or viscosity", (option.density, option.viscosity)
    yield "another rule for fricmix or solmix", (option.fricmix, option.solmix)
    yield "soft ground (--task.terrain.mix.soft 0 trains without it)", is_soft(scene)
    yield "tendons", model.ntendon
    yield "flexes", model.nflex
    yield "plugins", model.nplugin
    yield "gravity compensation", model.body_gravcomp
    yield "equalities other than between joints", model.eq_type != mujoco.mjtEq.mjEQ_JOINT
    yield "inactive equalities", ~model.eq_active0.astype(bool)
    yield from _genesis_joints(model)
    yield from _genesis_shapes(model)


def _genesis_joints(model: mujoco.MjModel) -> Findings:
    sprung, rubbing = model.jnt_qposadr[model.jnt_stiffness != 0], model.dof_frictionloss != 0
    is_free, is_ball = (model.jnt_type == kind for kind in (mujoco.mjtJoint.mjJNT_FREE, mujoco.mjtJoint.mjJNT_BALL))
    yield "limits on a ball joint", model.jnt_limited[is_ball]
    yield "a spring on a free or ball joint", model.jnt_stiffness[is_free | is_ball]
    yield "a springref that differs from ref", model.qpos_spring[sprung] != model.qpos0[sprung]
    yield "nonlinear or yielding springs", model.jnt_stiffnesspoly.any() or model.nplastic
    yield "nonlinear damping", model.dof_dampingpoly
    yield "a joint's margin", model.jnt_margin
    of_limits = np.hstack([model.jnt_solref, model.jnt_solimp])[model.dof_jntid]
    of_friction = np.hstack([model.dof_solref, model.dof_solimp])
    yield "a joint's solref or solimp differing between friction and limit", (of_limits != of_friction)[rubbing]
    yield "a negative solref", np.vstack([model.jnt_solref, model.geom_solref, model.eq_solref]) < 0


def _genesis_shapes(model: mujoco.MjModel) -> Findings:
    fields = model.geom_type == _GEOM.mjGEOM_HFIELD
    cells = model.hfield_size[:, :2] / (np.column_stack([model.hfield_ncol, model.hfield_nrow]) - 1)
    yield "explicit contact pairs", model.npair
    yield "sdf shapes", model.geom_type == _GEOM.mjGEOM_SDF
    yield "adhesion", model.geom_adhesion
    yield "surface velocities", model.geom_surfacevel
    yield "several height fields", fields.sum() > 1
    yield "a height field outside the world body", model.geom_bodyid[fields]
    yield "a height field whose cells are not square", ~np.isclose(*cells.T)


_LIMITS: dict[str, Callable[[Scene], Findings]] = {"genesis": _genesis, "light": _light}
