"""What mjlab writes into its ONNX files, as the entries of a layout. Numbers stay text, for the layout to check."""

from collections.abc import Mapping
from typing import Any

from robotrl.errors import InputError

PER_JOINT = {
    "default_joint_pos": "default_pos",
    "joint_stiffness": "kp",
    "joint_damping": "kd",
    "action_scale": "action_scale",
}
PER_TERM = {
    "observation_terms_scale": "scale",
    "observation_terms_clip": "clip",
    "observation_terms_history_length": "history",
}
LONGEST_ENTRY = 65_536
_ENDLESS = {"-inf": "-1e30", "inf": "1e30"}


def layout_entries(metadata: Mapping[str, str], with_observation: bool) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    if "joint_names" in metadata:
        entries["joints"] = _split(metadata, "joint_names")
    for key, name in PER_JOINT.items():
        if key in metadata:
            values = _split(metadata, key)
            entries[name] = values[0] if len(values) == 1 else values
    if with_observation and "observation_names" in metadata:
        entries["observation"] = _terms(metadata)
    return entries


def _terms(metadata: Mapping[str, str]) -> list[dict[str, Any]]:
    terms: list[dict[str, Any]] = [{"term": name} for name in _split(metadata, "observation_names")]
    for key in PER_TERM.keys() & metadata.keys():
        values = _split(metadata, key)
        if len(values) != len(terms):
            raise InputError(f"{key} has {len(values)} values for {len(terms)} terms: state `observation` in a layout")
        for term, value in zip(terms, values, strict=True):
            if value != "-inf;inf":
                numbers = [_ENDLESS.get(number, number) for number in value.split(";")]
                term[PER_TERM[key]] = numbers[0] if len(numbers) == 1 else numbers
    return terms


def _split(metadata: Mapping[str, str], key: str) -> list[str]:
    if not isinstance(metadata[key], str) or len(metadata[key]) > LONGEST_ENTRY:
        raise InputError(f"{key} must be text of at most {LONGEST_ENTRY:,} characters")
    return [value.strip() for value in metadata[key].split(",")]
