"""What a position servo does to its target before the PD law acts on it. It works on numpy and torch alike."""

from typing import Any


def follow(setpoint: Any, shaft: Any, target: Any, travel: Any, play: Any) -> tuple[Any, Any]:
    """The next setpoint, which is at most `travel` further, and the shaft, which it drags along through `play`."""
    setpoint = target.clip(setpoint - travel, setpoint + travel)
    return setpoint, shaft.clip(setpoint - play, setpoint + play)
