"""The process that stops the robot when the bridge or its link cannot. The robot would hold its last Move for 1 s."""

import os

from go2_bridge.sdk.process import join, sport_client

SILENCE_S = 0.25
TRIES = 6


def watch() -> None:
    pipe, sport, moving = join(), sport_client(), False
    pipe.send(("ready",))
    while True:
        try:
            (word,) = pipe.recv() if pipe.poll(SILENCE_S if moving else None) else ("stop",)
        except (EOFError, OSError):
            word = "gone"
        # A robot that we are not moving may be under somebody's remote.
        if word == "stop" or (word == "gone" and moving):
            any(sport.StopMove() == 0 for _ in range(TRIES))
        if word == "gone":
            return
        moving = word == "moving"


if __name__ == "__main__":
    watch()
    os._exit(0)
