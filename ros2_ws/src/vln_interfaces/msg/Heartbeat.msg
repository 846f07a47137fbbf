# From the policy node. The shield passes velocities only while these keep coming with `driving` set.
std_msgs/Header header
bool driving
# The robot profile that the policy was trained for, as JSON.
string robot
