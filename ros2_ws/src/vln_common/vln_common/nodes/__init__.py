"""What the nodes of every package share. This is the only part of vln_common that needs ROS."""
