"""From torch modules to a policy file."""
