"""How the stand-in moves and what it sees. It passes through things; `touched` judges its path afterwards."""

import numpy as np
from scipy.spatial.transform import Rotation

from vln_common.camera import Camera
from vln_common.planar import compose, moved_by

BALANCE, WALKING, LYING, LOCKED, DAMPING = 1, 3, 5, 6, 7
HOLD_S, LAG_S = 1.0, 0.2
DEAD_BAND = np.array([0.05, 0.05, 0.08])
GAIT_HZ = 2.0
SWAY = np.array([np.radians(1.5), np.radians(2.0), 0.01, 0.01, np.radians(0.7)])
"""Roll, pitch, height, sideways and yaw, when walking."""
DRIFT = 0.02
BODY_M = 0.32
DEPTH_CAMERA = Camera.centred(424, 240, 220.0)
COLOUR_CAMERA = Camera.centred(640, 360, 462.0).resized(240)
MOUNT = np.array([[0, 0, 1, 0.30], [-1, 0, 0, 0], [0, -1, 0, 0.08], [0, 0, 0, 1]])


class Body:
    def __init__(self, pose, seed=0, mode=BALANCE):
        self.pose, self.mode = np.array(pose, float), mode
        self.odometry = np.array([3.0, -2.0, 2.5])
        self.velocity, self.lean_rad = np.zeros(3), 0.0
        self._command, self._commanded_s, self._now_s, self._stride = np.zeros(3), -np.inf, None, 0.0
        self._bias = np.random.default_rng(seed).choice([-DRIFT, DRIFT], 3)

    def move(self, velocity, now_s):
        if self.mode in (BALANCE, WALKING):
            self._command, self._commanded_s = np.array(velocity) * (np.abs(velocity) >= DEAD_BAND), now_s

    def stop(self):
        self._commanded_s = -np.inf

    def advance(self, now_s):
        elapsed_s, self._now_s = 0.0 if self._now_s is None else now_s - self._now_s, now_s
        wanted = self._command * (now_s - self._commanded_s < HOLD_S)
        share, before = -np.expm1(-elapsed_s / LAG_S), self.velocity
        self.velocity = before + share * (wanted - before)
        self._stride += share * (wanted.any() - self._stride)
        step = moved_by((before + self.velocity) / 2, elapsed_s)
        self.pose = compose(self.pose, step)
        self.odometry = compose(self.odometry, step * (1 + self._bias) + (0, 0, self._bias[1] * abs(step[0])))
        if self.mode in (BALANCE, WALKING):
            self.mode = WALKING if wanted.any() else BALANCE

    def swaying(self, pose):
        """x, y, yaw, roll, pitch and height of the trunk."""
        phase = 2 * np.pi * GAIT_HZ * self._now_s * np.array([0.5, 1, 1, 0.5, 0.5]) + (0, 0, 1, 1, 2)
        roll, pitch, lift, side, yaw = self._stride * SWAY * np.sin(phase)
        return np.array([*compose(pose, np.array([0, side, yaw])), roll, pitch + self.lean_rad, BODY_M + lift])


def attitude(trunk):
    return Rotation.from_euler("xyz", trunk[[3, 4, 2]])


def camera_of(trunk):
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = attitude(trunk).as_matrix(), trunk[[0, 1, 5]]
    return (pose @ MOUNT)[None]


def see_depth(world, trunk, rng):
    """Millimetres, with noise, holes, a least range of 0.25 m, and the band on the left that one imager cannot see."""
    from scan_mapping.worlds.handheld import sense_depth

    depth_m = sense_depth(world.depth(DEPTH_CAMERA, camera_of(trunk))[0], rng)
    depth_m[np.arange(DEPTH_CAMERA.width) * depth_m < 0.05 * DEPTH_CAMERA.fx] = 0
    return (depth_m.clip(0, 60) * 1000).astype(np.uint16)


def see_colour(world, trunk, rng):
    rgb = world.render(COLOUR_CAMERA, camera_of(trunk)).rgb[0]
    return (rgb + rng.integers(-2, 3, rgb.shape, np.int16)).clip(0, 255).astype(np.uint8)


def touched(world, path):
    """Whether the footprint met anything, or hung over a drop, at any of the poses."""
    from scan_mapping.worlds.motion import touches
    from vln_common.robot import Robot

    return bool(touches(world.grid, Robot(), np.asarray(path)[:, :3]).any())
