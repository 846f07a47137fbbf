"""The stand-in's side of Unitree's SDK, on the loopback interface: `robot.py BOARD DOMAIN`."""

import json
import sys
import threading
import time

import cv2
import numpy as np
from unitree_sdk2py.core.channel import ChannelFactoryInitialize, ChannelPublisher
from unitree_sdk2py.idl import default
from unitree_sdk2py.idl.unitree_go.msg.dds_ import LowState_, SportModeState_, WirelessController_
from unitree_sdk2py.rpc.server import Server

from stand_in.board import append, open_board
from stand_in.body import BALANCE, DAMPING, LOCKED, LYING, Body, attitude

DAMP, BALANCE_STAND, STOP_MOVE, STAND_UP, STAND_DOWN, RECOVERY_STAND, MOVE = 1001, 1002, 1003, 1004, 1005, 1006, 1008
board, lock = open_board(sys.argv[1]), threading.Lock()
body = Body(board["place"][:3], mode=int(board["mode"]))


def handler(api):
    def handle(parameter):
        velocity = [json.loads(parameter).get(axis, 0) for axis in "xyz"]
        with lock:
            append(board, "calls", "log", (time.monotonic(), api, *velocity))
            if api != MOVE:
                body.stop()
            elif board["fault"] != "deaf":
                body.move(velocity, time.monotonic())
            modes = {DAMP: DAMPING, STAND_UP: LOCKED, STAND_DOWN: LYING, RECOVERY_STAND: BALANCE}
            body.mode = BALANCE if (api, body.mode) == (BALANCE_STAND, LOCKED) else modes.get(api, body.mode)
        return 0, ""

    return handle


def serve_video():
    picture = np.full((360, 640, 3), (10, 100, 200), np.uint8)
    video = Server("videohub")
    video._Server__apiBinarySet = set()  # The SDK makes this a dict, and then adds to it.
    video._RegistBinaryHandler(1001, lambda _: (0, cv2.imencode(".jpg", picture)[1].ravel().tolist()), False)
    video.Start()


def serve_sport():
    sport = Server("sport")
    for api in (DAMP, BALANCE_STAND, STOP_MOVE, STAND_UP, STAND_DOWN, RECOVERY_STAND, MOVE):
        sport._RegistHandler(api, handler(api), False)
    sport.Start()


def publisher(topic, kind):
    channel = ChannelPublisher(topic, kind)
    channel.Init()
    return channel


ChannelFactoryInitialize(int(sys.argv[2]), "lo")
serve_video()
if board["fault"] != "no service":
    serve_sport()
states, lows = publisher("rt/sportmodestate", SportModeState_), publisher("rt/lowstate", LowState_)
remotes = publisher("rt/wirelesscontroller", WirelessController_)
state, low = default.unitree_go_msg_dds__SportModeState_(), default.unitree_go_msg_dds__LowState_()
low.bms_state.soc, low.bms_state.current, low.power_v = 73, -2500, 28.5
while True:
    with lock:
        if board["place"][3]:
            body.pose, board["place"][3] = np.array(board["place"][:3]), 0
        body.lean_rad = float(board["lean_rad"])
        body.advance(time.monotonic())
        board["trunk"], board["mode"], believed = body.swaying(body.pose), body.mode, body.swaying(body.odometry)
    append(board, "steps", "path", (time.monotonic(), *board["trunk"][:3]))
    if board["fault"] != "no odometry":
        x, y, z, w = attitude(believed).as_quat().tolist()
        state.imu_state.quaternion, state.mode = [w, x, y, z], body.mode
        state.position, state.body_height = believed[[0, 1, 5]].tolist(), float(believed[5])
        states.Write(state)
    if board["steps"] % 5 == 0:
        remotes.Write(WirelessController_(0.6 if board["fault"] == "remote" else 0.0, 0.01, 0.0, 0.0, 0))
    if board["steps"] % 25 == 0:
        lows.Write(low)
    time.sleep(0.018)
