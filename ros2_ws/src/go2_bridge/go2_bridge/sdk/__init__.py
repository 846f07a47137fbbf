"""Unitree's SDK, in processes of its own: it cannot share one with rmw_cyclonedds, and its calls block."""
