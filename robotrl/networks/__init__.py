"""The policy as torch modules: observe, network, act. All of it is exported."""
