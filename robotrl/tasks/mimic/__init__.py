"""Follow a reference motion on legs."""
