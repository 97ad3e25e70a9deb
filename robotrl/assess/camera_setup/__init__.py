"""Calibrating a real camera, with a printed sheet."""
