"""One differentiable call that draws Gaussians: numba on the CPU, gsplat on CUDA."""

from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from torch import Tensor

from scan_mapping.splat import blending, projection
from vln_common.camera import Camera


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() and find_spec("gsplat") else "cpu")


def rasterise(
    means: Tensor,
    covariances: Tensor,
    opacities: Tensor,
    features: Tensor,
    camera: Camera,
    world_from_camera: np.ndarray,
) -> Tensor:
    """(B, H, W, C + 2): features, depth and alpha, each weighted by alpha, from the poses (B, 4, 4).

    means (N, 3), covariances (N, 6) as xx xy xz yy yz zz, opacities (N,) and features (N, C) are float32.
    """
    views = np.linalg.inv(world_from_camera).astype(np.float32)
    gaussians = means, covariances, opacities, features
    if means.is_cuda:
        return _gsplat(*gaussians, camera, views)
    lens = np.array([camera.width, camera.height, camera.fx, camera.fy, camera.cx, camera.cy], np.float32)
    if len(views) == 1 or (torch.is_grad_enabled() and any(t.requires_grad for t in gaussians)):
        return torch.stack([_OneView.apply(*gaussians, view, lens) for view in views])
    images = np.empty((len(views), camera.height, camera.width, features.shape[1] + 2), np.float32)
    blending.render_views(*map(_array, gaussians), views, lens, images)
    return torch.from_numpy(images)


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().contiguous().numpy()


class _OneView(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Tensor:
        (means, covariances, opacities, features), (view, lens) = map(_array, inputs[:4]), inputs[4:]
        tiles = projection.arrange(means, covariances, opacities, view, lens)
        image = np.empty((int(lens[1]), int(lens[0]), features.shape[1] + 2), np.float32)
        blending.blend(*tiles, features, image)
        ctx.kept = means, covariances, opacities, features, view, lens, tiles, image
        return torch.from_numpy(image)

    @staticmethod
    def backward(ctx: Any, *d_image: Tensor) -> tuple[Tensor | None, ...]:
        means, covariances, opacities, features, view, lens, tiles, image = ctx.kept
        d_splats = blending.blend_backward(*tiles, features, image, _array(d_image[0]))
        gradients = [np.zeros_like(array) for array in (means, covariances, opacities, features)]
        projection.arrange_backward(means, covariances, view, lens, *tiles[:2], d_splats, *gradients[:3])
        gradients[3][tiles[0]] = d_splats[:, 7:]
        return (*map(torch.from_numpy, gradients), None, None)


def _gsplat(
    means: Tensor, covariances: Tensor, opacities: Tensor, features: Tensor, camera: Camera, views: np.ndarray
) -> Tensor:
    from gsplat import rasterization

    matrix = camera.matrix
    matrix[:2, 2] += 0.5  # gsplat's pixel centres lie at halves.
    image, alpha, _ = rasterization(
        means=means,
        quats=None,
        scales=None,
        covars=covariances[:, [0, 1, 2, 1, 3, 4, 2, 4, 5]].reshape(-1, 3, 3),
        opacities=opacities,
        colors=features,
        viewmats=means.new_tensor(views),
        Ks=means.new_tensor(matrix).repeat(len(views), 1, 1),
        width=camera.width,
        height=camera.height,
        near_plane=float(projection.NEAR_M),
        eps2d=float(projection.BLUR_PX2),
        render_mode="RGB+D",
    )
    return torch.cat([image, alpha], -1)
