"""Cameras beside any driver: pictures for a policy, and `object_pos` from a marker."""
