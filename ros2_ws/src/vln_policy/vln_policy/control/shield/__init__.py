"""The obstacle shield: what range sensors have shown round the robot, and the velocities that this allows."""
