"""A check of left and right that shares nothing with the code which words them: it reads the episode's file."""

import re

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

TURN = r"(?:turn|turning|turn to your|take a|make a|bear) (left|right)"
SIDE = r"(?:pass|past|keep|with) (?:the )?((?:(?!pass|past|keep|with )[\w' ])+?) on your (left|right)"


def wrong_hands(record, centres_of):
    """How many lefts and rights a VLN-CE record's text has, and the wrong ones. `centres_of(words)` gives (N, 2)."""
    text = record["instruction"]["instruction_text"].lower()
    path = np.array(record["reference_path"])[:, ::2] * (1, -1)
    corners = cv2.approxPolyDP(path.astype(np.float32), 0.15, False)[:, 0]
    facing = Rotation.from_quat(record["start_rotation"]).apply([0, 0, -1])[::2] * (1, -1)
    legs = np.array([complex(*leg) for leg in (facing, *np.diff(corners, axis=0))])
    bends = np.angle(legs[1:] / legs[:-1], deg=True)
    made = iter("left" if bend > 0 else "right" for bend in bends if abs(bend) > 20)
    turns, sides = re.findall(TURN, text), re.findall(SIDE, text)
    wrong = [turn for turn in turns if turn not in made]
    opening = re.match("(?:start by turning|first turn|turn to your) (left|right)", text)
    if opening and (bends[0] > 0) != (opening[1] == "left"):
        wrong.append(opening[0])
    for words, side in sides:
        offsets = centres_of(words)[:, None] - path
        thing, step = np.unravel_index(np.linalg.norm(offsets, axis=2).argmin(), offsets.shape[:2])
        ahead = path[min(step + 6, len(path) - 1)] - path[max(step - 6, 0)]
        if ((complex(*offsets[thing, step]) / complex(*ahead)).imag > 0) != (side == "left"):
            wrong.append(f"{words} on the {side}")
    assert len(turns) + len(sides) == len(re.findall(r"\b(left|right)\b", text)), text
    return len(turns) + len(sides), wrong


def centres_in(site):
    def centres_of(words):
        name, *qualifier = re.split(" (?:by|next to|beside|near|closest to|in) the ", words)
        labels = site.building.called(name)
        labels = site.building.narrowed(labels, qualifier[0]) if qualifier else labels
        return np.array([outline.mean(0) for label in labels for outline in site.goals[label].outlines])

    return centres_of
