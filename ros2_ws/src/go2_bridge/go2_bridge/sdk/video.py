"""The process that fetches pictures from the Go2's front camera, one for each request."""

import os
from contextlib import suppress

from unitree_sdk2py.go2.video.video_client import VideoClient

from go2_bridge.sdk.process import join

if __name__ == "__main__":
    pipe, client = join(), VideoClient()
    client.SetTimeout(1.0)
    client.Init()
    with suppress(EOFError, OSError):
        while pipe.recv():
            code, picture = client.GetImageSample()
            pipe.send((code, bytes(picture or b"")))
    os._exit(0)
