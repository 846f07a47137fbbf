"""Send one goal to the simulation, disturb it once the robot is moving, and print what happened as JSON."""

import json
import os
import signal
import sys
import time

import rclpy
from cv_bridge import CvBridge
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from rclpy.action import ActionClient
from rosbags.image import image_to_cvimage
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Bool
from vln_interfaces.action import FollowInstruction

from vln_common.messages import pose_from_message

instruction, then, pid = sys.argv[1:]
rclpy.init()
node = rclpy.create_node("client", namespace="sim")
poses, commands, contacts, feedback, latest = [], [], [], [], {}
node.create_subscription(Odometry, "odom", lambda m: poses.append(pose_from_message(m.pose.pose).tolist()), 10)
node.create_subscription(Twist, "cmd_vel", lambda m: commands.append([m.linear.x, m.angular.z]), 100)
node.create_subscription(Bool, "contact", lambda m: contacts.append(m.data), 10)
node.create_subscription(Image, "camera/camera/color/image_raw", lambda m: latest.update(rgb=m), 1)
node.create_subscription(Image, "camera/camera/aligned_depth_to_color/image_raw", lambda m: latest.update(depth=m), 1)
node.create_subscription(CameraInfo, "camera/camera/color/camera_info", lambda m: latest.update(info=m), 1)
client = ActionClient(node, FollowInstruction, "follow_instruction")


def spin_until(condition, limit_s=180):
    deadline = time.monotonic() + limit_s
    while not condition() and time.monotonic() < deadline:
        rclpy.spin_once(node, timeout_sec=0.05)
    return condition()


def send(text):
    sent = client.send_goal_async(FollowInstruction.Goal(instruction=text), lambda m: feedback.append(m.feedback))
    assert spin_until(sent.done)
    return sent.result()


assert spin_until(lambda: client.server_is_ready() and poses and len(latest) == 3)
spin_until(lambda: False, 1)  # Discovery runs in both directions.
goal = send(instruction)
result = goal.get_result_async()
if then != "wait":
    assert spin_until(lambda: len(commands) > 10)
    if then == "cancel":
        goal.cancel_goal_async()
    elif then == "replace":
        send("go to the moon")
    else:
        os.kill(int(pid), signal.Signals[then])
assert spin_until(result.done)
spin_until(lambda: False, 0.7)
settled = len(poses) - 1
spin_until(lambda: False, 0.5)

outcome = result.result().result
rgb = CvBridge().imgmsg_to_cv2(latest["rgb"], "rgb8")
depth = image_to_cvimage(latest["depth"])  # PyPI's cv-bridge takes 16UC1 for 8 bits.
seen = {
    "code": next(n for n in dir(type(outcome)) if n.isupper() and getattr(outcome, n) == outcome.error_code),
    "message": outcome.error_msg,
    "status": result.result().status,
    "start": poses[0],
    "end": poses[-1],
    "at_rest": poses[settled] == poses[-1],
    "commands": commands,
    "contact": any(contacts),
    "feedback": len(feedback),
    "rgb_shape": rgb.shape,
    "depth_mm": int(depth.max()),
    "focal_px": latest["info"].k[0],
}
print(json.dumps(seen))
