"""ROS nodes. Each only wires topics to a plain class."""
