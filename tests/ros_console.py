"""A ROS node that a test works from outside ROS's environment: `ros_console.py PIPE NAMESPACE`. See `Console`."""

import importlib
import os
import sys
import time
from collections import defaultdict, deque
from multiprocessing.connection import Connection

import rclpy
from rclpy.action import ActionClient
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from vln_interfaces.action import FollowInstruction

rclpy.init()
node = rclpy.create_node("console", namespace=sys.argv[2])
executor = SingleThreadedExecutor()
executor.add_node(node)
action = ActionClient(node, FollowInstruction, "follow_instruction")
heard, listeners, publishers, clients, goals = defaultdict(lambda: deque(maxlen=5000)), {}, {}, {}, []


def spin_until(condition, limit_s):
    deadline_s = time.monotonic() + limit_s
    while not condition() and time.monotonic() < deadline_s:
        executor.spin_once(timeout_sec=0.02)
    return condition()


def kind_of(name):
    module, _, kind = name.rpartition("/")
    return getattr(importlib.import_module(module.replace("/", ".")), kind)


def plain(value):
    if hasattr(value, "get_fields_and_field_types"):
        return {name: plain(getattr(value, name)) for name in value.get_fields_and_field_types()}
    return [plain(item) for item in value] if isinstance(value, list) else value


def filled(message, fields):
    for name, value in fields.items():
        if isinstance(value, dict):
            filled(getattr(message, name), value)
        elif name == "transforms":
            message.transforms = [filled(kind_of("geometry_msgs/msg/TransformStamped")(), item) for item in value]
        else:
            setattr(message, name, value)
    return message


def quality(depth, latched=False, lossy=False):
    durability = DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE
    reliability = ReliabilityPolicy.BEST_EFFORT if lossy else ReliabilityPolicy.RELIABLE
    return QoSProfile(depth=depth, durability=durability, reliability=reliability)


def listen(topic, kind, latched=False):
    if topic not in listeners:
        listeners[topic] = node.create_subscription(
            kind_of(kind), topic, lambda m: heard[topic].append(m), quality(20, latched)
        )


def deafen(topic):
    node.destroy_subscription(listeners.pop(topic))


def take(topic):
    messages = [plain(message) for message in heard[topic]]
    heard[topic].clear()
    return messages


def latest(topic, kind, latched=False):
    """The next message, or None after a few seconds."""
    heard[topic].clear()
    listen(topic, kind, latched)
    spin_until(lambda: heard[topic], 5)
    deafen(topic)
    return plain(heard[topic][-1]) if heard[topic] else None


def read_with_cv_bridge(topic):
    from cv_bridge import CvBridge

    latest(topic, "sensor_msgs/msg/Image")
    return CvBridge().imgmsg_to_cv2(heard[topic][-1], "rgb8")


def publish(topic, kind, fields, repeat_hz=0, **qos):
    """Once, or until the topic's next publish. A header with no stamp gets the time."""
    if topic in publishers and publishers[topic][1]:
        node.destroy_timer(publishers[topic][1])
    if topic in publishers and publishers[topic][0].msg_type is not kind_of(kind):
        node.destroy_publisher(publishers.pop(topic)[0])
    publisher = (
        publishers[topic][0] if topic in publishers else node.create_publisher(kind_of(kind), topic, quality(10, **qos))
    )
    message = filled(kind_of(kind)(), fields)

    def send():
        if hasattr(message, "header") and "stamp" not in fields.get("header", {}):
            message.header.stamp = node.get_clock().now().to_msg()
        publisher.publish(message)

    spin_until(publisher.get_subscription_count, 10)
    publishers[topic] = publisher, node.create_timer(1 / repeat_hz, send) if repeat_hz else None
    send()


def call(service, kind="std_srvs/srv/Trigger", **fields):
    client = clients[service] = clients.get(service) or node.create_client(kind_of(kind), service)
    assert spin_until(client.service_is_ready, 90), f"{service} never came"
    reply = client.call_async(filled(kind_of(kind).Request(), fields))
    assert spin_until(reply.done, 90), f"{service} did not answer"
    return plain(reply.result())


def send(instruction):
    """Gives the goal's number, or None if it was rejected."""
    assert spin_until(action.server_is_ready, 180), "no policy node came"
    feedback = []
    sent = action.send_goal_async(FollowInstruction.Goal(instruction=instruction), feedback.append)
    assert spin_until(sent.done, 30), "the policy node did not answer"
    if not sent.result().accepted:
        return None
    goals.append((sent.result(), sent.result().get_result_async(), feedback))
    return len(goals) - 1


def cancel(goal):
    goals[goal][0].cancel_goal_async()


def result(goal, limit_s=330):
    _, ended, feedback = goals[goal]
    if not spin_until(ended.done, limit_s):
        return None
    outcome = ended.result().result
    code = next(n for n in dir(type(outcome)) if n.isupper() and getattr(outcome, n) == outcome.error_code)
    last = plain(feedback[-1].feedback) if feedback else {}
    return {"code": code, "message": outcome.error_msg, "status": ended.result().status, **last}


pipe = Connection(int(sys.argv[1]))
while True:
    spin_until(pipe.poll, float("inf"))
    try:
        name, arguments, options = pipe.recv()
    except EOFError:
        os._exit(0)
    try:
        pipe.send(globals()[name](*arguments, **options))
    except Exception as error:
        pipe.send(AssertionError(repr(error)))
