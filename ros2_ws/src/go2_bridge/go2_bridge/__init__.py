"""The home of the nodes that talk to a Unitree Go2 and its camera. It has none yet."""
