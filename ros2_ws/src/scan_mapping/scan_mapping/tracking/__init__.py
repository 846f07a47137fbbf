"""Camera poses from the frames themselves: RGB-D odometry, loop closure and a pose graph."""
