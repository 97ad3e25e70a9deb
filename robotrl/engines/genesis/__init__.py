"""Genesis, on a GPU or the CPU."""
