"""Which link is the base, and how it is tied to the world."""

import numpy as np

from robotrl.errors import InputError
from robotrl.robots.reading.tree import WORLD, Link, Tree, listing, pose, unused_name

NEGLIGIBLE = 1e-3  # of the mass that a link carries: what files give a link that is only a frame


def settle_base(tree: Tree, floating: bool) -> None:
    """Moves the root past links such as `world` and `base_footprint`, which stay as frames on the base."""
    while (child := _only_child(tree.root)) is not None:
        root = tree.root
        if child.joints and (floating or child.joints[0].kind == "free"):
            if child.joints[0].kind != "free":
                names = listing([joint.name for joint in child.joints])
                tree.notices.append(f"the base moves freely, in place of its joints to the world: {names}")
            elif not floating:
                tree.notices.append(f"the base {child.name!r} floats in the file, and is now fixed to the world")
            gone, child.joints = {joint.name for joint in child.joints}, []
            tree.mimics = {name: mimic for name, mimic in tree.mimics.items() if gone.isdisjoint({name, mimic.leader})}
        if child.joints or (floating and _sets_the_axes(root, child)):
            break
        root.children.remove(child)
        root.pose, child.pose = np.linalg.inv(child.pose), root.pose @ child.pose
        if root.name != WORLD or root.children or root.mass or root.sites:
            child.children.append(root)
        tree.root = child

    if floating:
        tree.root.pose = pose()
    links = list(tree.root.walk())
    for link in links:
        if link.name == WORLD:  # MuJoCo's own
            link.name = unused_name("base" if link is tree.root else "world_link", {other.name for other in links})
        if any(joint.kind == "free" for joint in link.joints):
            raise InputError(f"link {link.name!r} floats, on joint {link.joints[0].name!r}; only the base may")


def _only_child(root: Link) -> Link | None:
    """The link that carries the whole robot, if the root is only a frame."""
    real = [child for child in root.children if any(link.mass or link.joints or link.shapes for link in child.walk())]
    if len(real) != 1 or (root.name != WORLD and any(shape.solid for shape in root.shapes)):
        return None
    carried = sum(link.mass for link, _ in real[0].placed(rigid=True))
    return real[0] if root.mass <= NEGLIGIBLE * carried else None


def _sets_the_axes(root: Link, child: Link) -> bool:
    """Whether the root is there to say where up or forward is, as for a model that was drawn with y up."""
    upright = child.pose[2, 2] > 1 - 1e-9
    return not (upright and (root.name == WORLD or child.pose[0, 0] > 1 - 1e-9))
