"""A frame as the tracker keeps it: small depth with normals, a sample of its points, and ORB features."""

from dataclasses import dataclass

import cv2
import numpy as np

from scan_mapping.captures.capture import Frame

DEPTH_PX, FEATURE_PX = 128, 480
SAMPLES, FEATURES = 900, 500


@dataclass(frozen=True)
class View:
    lens: np.ndarray
    """fx, fy, cx, cy."""
    depth_m: np.ndarray
    normals: np.ndarray
    """(H, W, 3) int8, 0 where there is none."""
    samples: np.ndarray
    """(N, 6): points and their normals."""
    landmarks: np.ndarray
    """(M, 3): where the features are."""
    descriptors: np.ndarray


def make_view(frame: Frame) -> View:
    full, fine_m = frame.depth(FEATURE_PX)
    camera = full.resized(min(DEPTH_PX, full.width))
    size = camera.width, camera.height
    # Inverse depth is linear across a plane, so averaging it bends none.
    valid, inverse = (fine_m > 0).astype(np.float32), np.divide(1, fine_m, out=np.zeros_like(fine_m), where=fine_m > 0)
    share, mean, square = (cv2.resize(a, size, interpolation=cv2.INTER_AREA) for a in (valid, inverse, inverse**2))
    mean, square = mean / share.clip(1e-6), square / share.clip(1e-6)
    good = (share > 0.9) & (square - mean**2 < (0.03 * mean) ** 2)
    depth_m = np.divide(1, mean, out=np.zeros_like(mean), where=good)

    smooth = cv2.blur(mean, (3, 3))
    across, down = (cv2.Sobel(smooth, cv2.CV_32F, *axis, scale=1 / 8) for axis in ((1, 0), (0, 1)))
    rays = camera.rays()
    normals = np.dstack([across * camera.fx, down * camera.fy, smooth])
    normals[..., 2] -= (normals[..., :2] * rays[..., :2]).sum(2)
    normals /= np.linalg.norm(normals, axis=2, keepdims=True) + 1e-9
    flat = good & (np.abs(mean - smooth) < 0.015 * mean)
    normals *= cv2.erode(flat.view(np.uint8), np.ones((3, 3), np.uint8), borderValue=0)[..., None]
    usable = np.flatnonzero(normals.any(2))
    chosen = np.random.default_rng(0).permutation(usable)[:SAMPLES]
    samples = np.dstack([rays * depth_m[..., None], normals]).reshape(-1, 6)[np.sort(chosen)]
    lens = np.array([camera.fx, camera.fy, camera.cx, camera.cy])
    return View(lens, depth_m, np.rint(127 * normals).astype(np.int8), samples, *_features(frame, lens, depth_m))


def _features(frame: Frame, lens: np.ndarray, depth_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    none = np.zeros((0, 3)), np.zeros((0, 32), np.uint8)
    if not frame.read_rgb:
        return none
    camera, rgb = frame.colour(FEATURE_PX)
    grey = cv2.createCLAHE(3.0, (4, 3)).apply(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY))
    mask = cv2.resize((depth_m > 0).view(np.uint8), grey.shape[::-1], interpolation=cv2.INTER_NEAREST) * np.uint8(255)
    found, descriptors = cv2.ORB_create(FEATURES, 1.3, 3, 19, fastThreshold=10).detectAndCompute(grey, mask)
    if not found:
        return none
    slopes = (cv2.KeyPoint_convert(found) - (camera.cx, camera.cy)) / (camera.fx, camera.fy)
    x, y = np.rint(slopes * lens[:2] + lens[2:]).astype(int).clip(0, np.array(depth_m.shape[::-1]) - 1).T
    kept = depth_m[y, x] > 0
    return (np.column_stack([slopes, np.ones(len(x))]) * depth_m[y, x, None])[kept], descriptors[kept]
