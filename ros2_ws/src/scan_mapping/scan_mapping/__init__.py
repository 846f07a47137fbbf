"""From a capture to a scene (map, splat, places), and the worlds that a simulated robot drives in."""
