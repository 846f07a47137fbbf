"""Pairs of routes between the same two points, which only their descriptions tell apart."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from scan2nav.episodes.checks import fault
from scan2nav.episodes.course import Course
from scan2nav.episodes.episode import Episode
from scan2nav.episodes.goals import least_clearance_m
from scan2nav.episodes.phrases import Split
from scan2nav.episodes.routes import MAX_ROUTE_M, REWORDINGS
from scan2nav.episodes.site import Site
from scan2nav.episodes.wording import Wording
from scan_mapping.search import astar
from vln_common.planar import path_length

BARRIER_M, APART_M, LONGEST_RATIO = 0.9, 2.0, 2.5


def forks(site: Site, split: Split, episodes: list[Episode], seed: int) -> list[tuple[Episode, Episode]]:
    """Each route-following episode that has a second way, round something else, with an episode for that way."""
    wording, pairs = Wording(site, split, np.random.default_rng([seed, 7])), []
    for episode in episodes:
        if episode.kind == "route" and (route := _other_route(site, episode.route)) is not None:
            course = Course(site, episode.start, route)
            texts = (wording.route(course, episode.place) for _ in range(REWORDINGS))
            drafts = (replace(episode, route=route, instruction=text) for text in texts)
            if other := next((draft for draft in drafts if not fault(draft, site)), None):
                pairs.append((episode, other))
    return pairs


def _other_route(site: Site, route: np.ndarray) -> np.ndarray | None:
    """The best that shuns a narrow part of this one, if that takes it well away."""
    grid, middle = site.grid, route[len(route) // 4 : 3 * len(route) // 4]
    barrier = middle[grid.clearance_m[grid.cells(middle)].argmin()]
    closed = replace(grid, free=grid.free & (np.linalg.norm(grid.centres - barrier, axis=2) > BARRIER_M))
    other = astar(closed, route[0], grid.count(route[-1:]) > 0, least_clearance_m(site.robot))
    if other is None or path_length(other) > min(MAX_ROUTE_M * 1.5, LONGEST_RATIO * path_length(route)):
        return None
    aside_m = ndimage.distance_transform_edt(grid.count(route) == 0) * grid.resolution_m
    return other if aside_m[grid.cells(other)].max() >= APART_M else None
