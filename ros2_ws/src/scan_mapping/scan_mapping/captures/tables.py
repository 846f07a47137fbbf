"""Text files of stamped rows: TUM's lists, and TUM or EuRoC trajectories."""

from pathlib import Path

import numpy as np

from scan_mapping.captures.capture import Capture
from scan_mapping.captures.storage import Entry, read_bytes
from vln_common.errors import InputError
from vln_common.files import write_bytes
from vln_common.frames import Trajectory, as_row

POSE_REACH_S = 0.125
NO_POSE_NEAR = "no pose near in time"


def lines(entry: Entry) -> list[str]:
    try:
        return read_bytes(entry).decode("utf-8-sig").splitlines()
    except UnicodeError as error:
        raise InputError(f"{entry}: cannot be read ({error}). Save it as UTF-8 text.") from error


def table(entry: Entry, columns: int, kind: type) -> tuple[np.ndarray, np.ndarray]:
    """Times in rising order, and the other columns of their rows."""
    rows = {}
    for number, line in enumerate(lines(entry), 1):
        words = line.split("#")[0].replace(",", " ").strip().split(maxsplit=columns)
        if not words:
            continue
        try:
            if len(words) != columns + 1 or not np.isfinite(float(words[0])):
                raise ValueError
            rows[float(words[0])] = [kind(word) for word in words[1:]]
        except ValueError:
            raise InputError(
                f"{entry}, line {number}: expected a time and {columns} more fields between spaces, "
                f"found {line[:80]!r}. Correct the line, or start it with #."
            ) from None
    if not rows:
        raise InputError(f"{entry}: has no entries. Export the capture again.")
    times_s = sorted(rows)
    return np.array(times_s), np.array([rows[t] for t in times_s])


def with_trajectory(
    capture: Capture, entry: Entry, reach_s: float = POSE_REACH_S, cause: str = NO_POSE_NEAR
) -> Capture:
    """The frames that the file has a pose for. Its times may be seconds, or EuRoC's nanoseconds."""
    times, rows = table(entry, 7, float)
    for unit_s in (1.0, 1e-9):
        trajectory = Trajectory()
        for time, row in zip(times * unit_s, rows, strict=True):
            trajectory.add(time, row)
        posed = capture.posed([trajectory.at(frame.stamp_s, reach_s) for frame in capture.frames], cause)
        if len(posed.frames) > (len(times) > 3) or not capture.frames:
            return posed
    stamps = [frame.stamp_s for frame in capture.frames]
    raise InputError(
        f"{entry}: has valid poses for no frames. Its times run from {times[0]:.2f} to {times[-1]:.2f}, and theirs "
        f"from {min(stamps):.2f} to {max(stamps):.2f}. Give the trajectory of this capture, as t x y z qx qy qz qw."
    )


def write_trajectory(path: Path, capture: Capture) -> None:
    rows = as_row(capture.trajectory)
    text = [
        f"{float(f.stamp_s)!r} {' '.join(f'{n:.8f}' for n in row)}\n"
        for f, row in zip(capture.frames, rows, strict=True)
    ]
    write_bytes(path, "".join(["# time x y z qx qy qz qw\n", *text]).encode())


def nearest(times_s: np.ndarray, wanted_s: np.ndarray) -> np.ndarray:
    """For each wanted time, the index of the nearest of the sorted `times_s`."""
    return np.searchsorted((times_s[:-1] + times_s[1:]) / 2, wanted_s)
