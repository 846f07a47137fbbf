"""Which topics hold the colour and the depth, and how those two cameras relate."""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from scan_mapping.captures.bags.bag import Bag
from scan_mapping.captures.capture import Choices
from vln_common.errors import InputError
from vln_common.frames import pose_row, rigid
from vln_common.lens import Lens
from vln_common.messages import info_topic

DEPTH_ENCODINGS = ("16UC1", "mono16", "32FC1")


@dataclass(frozen=True)
class Stream:
    topic: str
    lens: Lens
    frame: str
    unit: float = 1.0
    """What its decoded depth must be multiplied by."""
    reference_from_stream: np.ndarray | None = None
    """Only the RealSense SDK gives this, and it has no TF."""


def choose(bag: Bag, what: str, options: list[str], chosen: str | None) -> str | None:
    flag = f"--{what}-topic"
    if chosen:
        if match := [topic for topic in options if topic.lstrip("/") == chosen.lstrip("/")]:
            return match[0]
        raise InputError(
            f"{bag.root}: {chosen} is no {what} topic. Give {flag} one of: {', '.join(options) or 'none'}."
        )
    if len(options) > 1:
        raise InputError(f"{bag.root}: has several {what} topics. Choose with {flag}: {', '.join(options)}.")
    return options[0] if options else None


def find_colour(bag: Bag, chosen: str | None) -> Stream | None:
    return _colour(bag, _first_images(bag), chosen)


def _first_images(bag: Bag) -> dict[str, Any]:
    return {topic: bag.first(topic) for topic in bag.topics("Image", "CompressedImage")}


def _colour(bag: Bag, firsts: dict[str, Any], chosen: str | None) -> Stream | None:
    colours = [t for t in firsts if not _is_depth(firsts[t])]
    if not chosen:
        colours = _one_transport([t for t in colours if not _is_infrared(t) and "depth" not in t.lower().split("/")])
    topic = choose(bag, "color", colours, chosen)
    return _stream(bag, topic, firsts[topic].header.frame_id, None) if topic else None


def find_streams(bag: Bag, choices: Choices) -> tuple[Stream | None, Stream]:
    """Colour, if there is any, and depth."""
    firsts = _first_images(bag)
    seen = _colour(bag, firsts, choices.color_topic)
    depths = [t for t in firsts if _is_depth(firsts[t]) and (not _is_infrared(t) or t == choices.depth_topic)]
    if not choices.depth_topic:
        depths = _one_transport(depths)
        # A driver's own aligned depth is the same camera's, so it is no real choice.
        same = [t for t in depths if seen and firsts[t].header.frame_id == firsts[seen.topic].header.frame_id]
        depths = same if len(same) == 1 else depths
    depth = choose(bag, "depth", depths, choices.depth_topic)
    if not depth:
        among = ", ".join(firsts) or "its topics"
        raise InputError(f"{bag.root}: has no depth images among {among}. Record depth too.")
    return seen, _stream(bag, depth, firsts[depth].header.frame_id, seen)


def _is_depth(image: Any) -> bool:
    kind = getattr(image, "encoding", None) or image.format
    return kind.startswith(DEPTH_ENCODINGS) or "compressedDepth" in kind


def _is_infrared(topic: str) -> bool:
    return "infra" in topic.lower() or "ir" in topic.lower().split("/")


def _one_transport(topics: list[str]) -> list[str]:
    return [topic for topic in topics if topic.rpartition("/")[0] not in topics]


def _stream(bag: Bag, topic: str, frame: str, colour: Stream | None) -> Stream:
    sdk = topic.removesuffix("/image/data") if topic.startswith("/device_") else None
    info = bag.first(f"{sdk}/info/camera_info" if sdk else info_topic(topic))
    if info is None:
        if colour and colour.frame == frame:
            return Stream(topic, colour.lens, frame)
        raise InputError(f"{bag.root}: has no {info_topic(topic)} for {topic}. Record camera_info too.")
    if sdk:
        model = "equidistant" if "Kannala" in info.distortion_model else "plumb_bob"
        info = SimpleNamespace(width=info.width, height=info.height, k=info.K, d=info.D, distortion_model=model)
    try:
        lens = Lens.from_info(info)
    except ValueError as error:
        raise InputError(f"{bag.root}: cannot use {topic}: {error}") from error
    if not sdk:
        # image_proc's rectified images keep the raw camera's camera_info.
        return Stream(topic, lens.rectified(info) if "image_rect" in topic else lens, frame.lstrip("/"))
    unit, edge = bag.first(f"{sdk.rpartition('/')[0]}/option/Depth Units/value"), bag.first(f"{sdk}/tf/0")
    pose = np.linalg.inv(rigid(pose_row(edge.translation, edge.rotation))) if edge else np.eye(4)
    return Stream(topic, lens, sdk, 1000 * unit.data if unit else 1.0, pose)
