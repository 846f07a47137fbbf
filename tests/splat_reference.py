"""The rasteriser in plain PyTorch: every Gaussian against every pixel, with autograd for the gradient."""

import torch


def reference_rasterise(means, covariances, opacities, features, camera, world_from_camera):
    view = torch.linalg.inv(torch.as_tensor(world_from_camera)).to(means.dtype)
    points = means @ view[:3, :3].T + view[:3, 3]
    order = points[:, 2].argsort(stable=True)
    order = order[points[order, 2] >= 0.05]
    slopes, z = points[order, :2] / points[order, 2:], points[order, 2:]
    size, focal, centre = means.new_tensor(
        [[camera.width, camera.height], [camera.fx, camera.fy], [camera.cx, camera.cy]]
    )
    held = slopes.clamp((-0.15 * size - centre - 0.5) / focal, (1.15 * size - centre - 0.5) / focal)
    jacobian = (focal / z)[..., None] * (view[:2, :3] - held[..., None] * view[2, :3])
    full = covariances[order][:, [0, 1, 2, 1, 3, 4, 2, 4, 5]].view(-1, 3, 3)
    inverse = torch.linalg.inv(jacobian @ full @ jacobian.mT + 0.3 * torch.eye(2))

    pixels = torch.cartesian_prod(torch.arange(camera.height), torch.arange(camera.width)).flip(1)
    offsets = pixels - (slopes * focal + centre)[:, None]
    alpha = (opacities[order, None] * torch.exp(-0.5 * (offsets @ inverse * offsets).sum(-1))).clamp(max=0.999)
    alpha = alpha * (alpha >= 1 / 255)
    light = torch.cat([torch.ones_like(alpha[:1]), (1 - alpha[:-1]).cumprod(0)])
    values = torch.cat([features[order], z, torch.ones_like(z)], 1)
    return ((alpha * light).T @ values).view(camera.height, camera.width, -1)
