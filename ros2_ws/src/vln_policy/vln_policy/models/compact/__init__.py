"""`compact`: a backbone for one building, small enough to train on a laptop and to run on the robot."""
