# Whether a node would let the robot drive.
std_msgs/Header header
# Empty, or the name of an error code in FollowInstruction's result.
string fault
string message
