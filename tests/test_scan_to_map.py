import time

import numpy as np
import pytest
from bags import MOUNT, header, rigid
from scans import CAMERA, likeness, mapped
from stand_in.stage import wait_for

from scan_mapping.captures import open_capture
from scan_mapping.grid import Grid
from vln_common.lens import Lens
from vln_common.messages import image_fields, info_fields, millimetres


@pytest.mark.real_time
def test_the_node_maps_live_topics_and_saves_a_capture(workspace, scan, tmp_path):
    def link(topic, parent, child, pose, stamp_s, **quality):
        edge = {
            "header": header(stamp_s, parent),
            "child_frame_id": child,
            "transform": rigid(pose, "translation", "rotation"),
        }
        console.publish(topic, "tf2_msgs/msg/TFMessage", {"transforms": [edge]}, **quality)

    def grid():
        message = console.latest("scan_to_map/map", "nav_msgs/msg/OccupancyGrid", latched=True)
        cells, at = np.reshape(message["data"], (message["info"]["height"], -1)), message["info"]["origin"]["position"]
        assert message["header"]["frame_id"] == "odom"
        return Grid(cells == 0, cells == 100, np.array([at["x"], at["y"]]), 0.05)

    with workspace.processes() as nodes, workspace.console() as console:
        nodes.start(
            "mapper",
            workspace.command("scan_mapping", "scan_to_map", "--ros-args", "-p", f"output:={tmp_path / 'scan'}"),
        )
        assert not console.call("scan_to_map/save")["success"]
        link("/tf_static", "base_link", "optical", MOUNT, 0.0, latched=True)
        for stamp_s, pose, rgb, depth_m in zip(scan.stamps, scan.poses, scan.rgb, scan.depth_m, strict=True):
            link("/tf", "odom", "base_link", pose @ np.linalg.inv(MOUNT), stamp_s)
            for topic, image in (("color/image_raw", rgb), ("depth/image_rect_raw", millimetres(depth_m))):
                stamped, info = {"header": header(stamp_s, "optical")}, f"camera/camera/{topic[:5]}/camera_info"
                console.publish(info, "sensor_msgs/msg/CameraInfo", stamped | info_fields(Lens(CAMERA)))
                console.publish(f"camera/camera/{topic}", "sensor_msgs/msg/Image", stamped | image_fields(image))
            time.sleep(0.06)
        reference = mapped(scan.capture())
        wait_for(
            lambda: (
                console.latest("scan_to_map/map", "nav_msgs/msg/OccupancyGrid", latched=True)
                and likeness(grid(), reference) > 0.85
            )
        )
        assert console.call("scan_to_map/save")["success"]
    saved = open_capture(tmp_path / "scan")
    assert saved.poses == "odometry" and len(saved.frames) > 40 and likeness(mapped(saved), reference) > 0.85
