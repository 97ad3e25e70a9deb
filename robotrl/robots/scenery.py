"""A scene's floor, and how it looks in pictures."""

import mujoco

FLOOR = "robotrl_floor"
FLOOR_COLOURS = ((0.42, 0.5, 0.6), (0.34, 0.42, 0.52))
SKY_COLOUR = (0.86, 0.9, 0.95)
TILE_METRES = 0.5


def add_scenery(spec: mujoco.MjSpec) -> None:
    """A tiled floor, a sky and one sun, for pictures."""
    light_tile, dark_tile = FLOOR_COLOURS
    texture, builtin = mujoco.mjtTexture, mujoco.mjtBuiltin
    spec.add_texture(
        name=FLOOR,
        type=texture.mjTEXTURE_2D,
        builtin=builtin.mjBUILTIN_CHECKER,
        width=128,
        height=128,
        rgb1=light_tile,
        rgb2=dark_tile,
    )
    spec.add_texture(
        name="robotrl_sky",
        type=texture.mjTEXTURE_SKYBOX,
        builtin=builtin.mjBUILTIN_FLAT,
        width=8,
        height=48,
        rgb1=SKY_COLOUR,
        rgb2=SKY_COLOUR,
    )
    tiles = spec.add_material(name=FLOOR, texuniform=True, texrepeat=[1 / TILE_METRES] * 2, specular=0)
    tiles.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = FLOOR
    floor_of(spec).material = FLOOR
    for light in list(spec.lights):
        spec.delete(light)
    spec.worldbody.add_light(diffuse=[0.5] * 3, specular=[0.1] * 3, cutoff=60, exponent=0)
    spec.visual.headlight.ambient, spec.visual.headlight.diffuse = [0.4] * 3, [0.25] * 3


def floor_of(spec: mujoco.MjSpec) -> mujoco.MjsGeom:
    """The file's own floor, or a new one."""
    plane = mujoco.mjtGeom.mjGEOM_PLANE
    own = [geom for geom in spec.geoms if geom.type == plane]
    return own[0] if own else spec.worldbody.add_geom(name=FLOOR, type=plane, size=[0, 0, 1], contype=1, conaffinity=1)
