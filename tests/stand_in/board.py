"""Memory that the stand-in's processes share with the test, which sets faults in it and reads the truth from it."""

import numpy as np

RING = 2**17
LAYOUT = np.dtype(
    [
        ("trunk", float, 6),
        ("mode", int),
        ("place", float, 4),  # x, y and yaw to be carried to, and 1 until that is done.
        ("lean_rad", float),
        ("world", "U400"),
        ("world_loaded", "U400"),
        ("fault", "U20"),
        ("turn", float),
        ("delay_s", float),
        ("steps", int),
        ("path", float, (RING, 4)),  # Time, x, y and yaw.
        ("calls", int),
        ("log", float, (RING, 5)),  # Time, API id, and Move's three numbers.
    ]
)


def open_board(path, mode="r+"):
    return np.memmap(path, LAYOUT, mode, shape=1)[0]


def append(board, counter, ring, row):
    board[ring][board[counter] % RING] = row
    board[counter] += 1


def since(board, counter, ring, time_s):
    count = int(board[counter])
    rows = board[ring][np.arange(max(0, count - RING // 4), count) % RING]
    return np.array(rows[rows[:, 0] >= time_s])
