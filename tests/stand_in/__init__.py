"""A stand-in Go2 with a D435i, for the tests and the robot benchmark. It knows nothing of the nodes that drive it."""
