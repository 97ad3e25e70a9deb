"""Many multirotors in one room, each with the same policy."""
