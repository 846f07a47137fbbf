"""Write a scan as each phone app does, with the format's own libraries. Each function gives the path to open."""

import io
import json
import shutil
import zipfile

import av
import liblzfse
import numpy as np
import OpenEXR
from PIL import Image
from scipy.spatial.transform import Rotation

from vln_common.files import write_data
from vln_common.messages import millimetres

TO_OPENGL = np.diag([1.0, -1, -1, 1])


def numbers(pose):
    """x, y, z, qx, qy, qz, qw."""
    return [*pose[:3, 3].tolist(), *Rotation.from_matrix(pose[:3, :3]).as_quat().tolist()]


def save(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image).save(path, compress_level=1)


def smeared(depth_m):
    """ARKit fills every hole with a guess, at the lowest confidence."""
    return np.where(depth_m > 0, depth_m, np.float32(0.9)), (depth_m > 0).astype(np.uint8)


def trajectory(path, scan, nanoseconds=False):
    times = [f"{t * 1e9:.6f}" if nanoseconds else f"{t:.6f}" for t in scan.stamps]
    path.write_text("".join(f"{t} {' '.join(map(str, numbers(p)))}\n" for t, p in zip(times, scan.poses, strict=True)))


def tum(folder, scan, poses="groundtruth.txt"):
    for i, (rgb, depth_m) in enumerate(zip(scan.rgb, scan.depth_m, strict=True)):
        save(folder / f"rgb/{i}.png", rgb)
        save(folder / f"depth/{i}.png", np.rint(5000 * depth_m).astype(np.uint16))
    for kind, late_s in (("rgb", 0.008), ("depth", 0)):
        (folder / f"{kind}.txt").write_text(
            "".join(f"{t + late_s:.6f} {kind}/{i}.png\n" for i, t in enumerate(scan.stamps))
        )
    write_data(folder / "camera.yaml", scan.camera)
    trajectory(folder / poses, scan, nanoseconds=poses != "groundtruth.txt")
    return folder


def stray(folder, scan, old=False):
    folder.mkdir()
    with av.open(str(folder / "rgb.mp4"), "w") as video:
        stream = video.add_stream("mpeg4", 30, width=scan.camera.width, height=scan.camera.height, bit_rate=10**7)
        for rgb in [*scan.rgb, None]:
            video.mux(stream.encode(None if rgb is None else av.VideoFrame.from_ndarray(rgb)))
    for i, (depth_m, sure) in enumerate(map(smeared, scan.depth_m)):
        save(folder / f"confidence/{i:06}.png", 2 * sure)
        save(folder / f"depth/{i:06}.png", millimetres(depth_m))
        if old:
            (folder / f"depth/{i:06}.png").unlink()
            np.save(folder / f"depth/{i:06}.npy", millimetres(depth_m))
    c = scan.camera
    np.savetxt(folder / "camera_matrix.csv", c.matrix, delimiter=", ")
    extra = ("", "") if old else (", fx, fy, cx, cy, distortion_center_x", f", {c.fx}, {c.fy}, {c.cx}, {c.cy}, ")
    rows = [f"{scan.stamps[i]}, {i:06}, {', '.join(map(str, numbers(p)))}{extra[1]}" for i, p in enumerate(scan.poses)]
    (folder / "odometry.csv").write_text("\n".join([f"timestamp, frame, x, y, z, qx, qy, qz, qw{extra[0]}", *rows]))
    return folder


def _record3d_metadata(scan):
    poses = [np.roll(numbers(pose @ TO_OPENGL), -3).tolist() for pose in scan.poses]
    return json.dumps(
        {"w": scan.camera.width, "h": scan.camera.height, "K": scan.camera.matrix.T.ravel().tolist(), "poses": poses}
    )


def r3d(path, scan):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("metadata", _record3d_metadata(scan))
        for i, (rgb, (depth_m, sure)) in enumerate(zip(scan.rgb, map(smeared, scan.depth_m), strict=True)):
            Image.fromarray(rgb).save(picture := io.BytesIO(), "JPEG")
            archive.writestr(f"rgbd/{i}.jpg", picture.getvalue())
            archive.writestr(f"rgbd/{i}.depth", liblzfse.compress(depth_m.tobytes()))
            archive.writestr(f"rgbd/{i}.conf", liblzfse.compress((2 * sure).tobytes()))
    return path


def record3d_exr(folder, scan):
    (folder / "depth").mkdir(parents=True)
    for i, (rgb, depth_m) in enumerate(zip(scan.rgb, scan.depth_m, strict=True)):
        save(folder / f"rgb/{i}.jpg", rgb)
        OpenEXR.File({}, {"R": np.where(depth_m > 0, depth_m, np.nan).astype(np.float16)}).write(
            str(folder / f"depth/{i}.exr")
        )
    (folder / "metadata.json").write_text(_record3d_metadata(scan))
    return folder


def polycam(folder, scan):
    """Its uncorrected poses are useless, so a reader must prefer the corrected ones."""
    root = folder / "keyframes"
    for stamp, pose, rgb, (depth_m, sure) in zip(
        scan.stamps, scan.poses, scan.rgb, map(smeared, scan.depth_m), strict=True
    ):
        name = round(stamp * 1e6)
        save(root / f"depth/{name}.png", millimetres(depth_m))
        save(root / f"confidence/{name}.png", 255 * sure)
        for prefix, matrix in (("", np.eye(4)), ("corrected_", pose @ TO_OPENGL)):
            save(root / f"{prefix}images/{name}.jpg", rgb)
            cells = {f"t_{r}{c}": matrix[r, c] for r, c in np.ndindex(3, 4)}
            write_data(root / f"{prefix}cameras/{name}.json", scan.camera.model_dump() | cells | {"blur_score": 100})
    return folder


def zipped(folder):
    """As a Mac does it."""
    path = shutil.make_archive(f"{folder} é", "zip", folder.parent, folder.name)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr(f"__MACOSX/{folder.name}/._x", "")
    return folder.with_name(f"{folder.name} é.zip")
