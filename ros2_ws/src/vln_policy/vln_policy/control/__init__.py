"""From plans to velocities. Nothing here needs torch or ROS."""
