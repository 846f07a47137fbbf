"""Cameras. Each is a generator of shots, which raises RuntimeError when its device goes away."""
