"""Judge a run's policy in its twin, or in the mesh that was scanned, and keep the results with the run."""

from dataclasses import replace
from pathlib import Path

import numpy as np

import vln_policy
from scan2nav.episodes.episode import read_episodes
from scan2nav.episodes.routes import draw_episodes
from scan2nav.episodes.site import Site
from scan2nav.episodes.stage import site_of
from scan2nav.evaluation.rates import rates
from scan2nav.evaluation.reality import moved_episodes, moved_points, planar_transform, true_goals, true_places
from scan2nav.evaluation.results import Drive, Evaluation, Results
from scan2nav.evaluation.trials import Trial, run_trials
from scan2nav.report.page import write_report
from scan2nav.run import Run, digest
from scan_mapping.worlds.mesh import MeshWorld
from vln_common.errors import InputError
from vln_common.files import read_data, write_data
from vln_common.planar import relative
from vln_common.progress import say

LIGHTINGS = 5
TITLES = {
    "twin": "In the twin that it trained in",
    "mesh": "In the scanned world",
    "relit": "In the scanned world, with other light and tint",
    "shuffled": "In the scanned world, with the instructions shuffled",
    "true_names": "In the scanned world, asked by its objects' true names",
}


class Judge:
    def __init__(self, run: Run, count: int | None = None, odometry: bool = True) -> None:
        self._run, self._odometry = run, odometry
        run.check_same_capture("splat", "policy")
        self._policy = vln_policy.load(run.policy)
        self._episodes = read_episodes(run.episodes["test"])[:count]
        self._places = run.scene.places()
        self._goals = site_of(run).goals
        if lost := {episode.place for episode in self._episodes} - self._goals.keys():
            raise InputError(
                f"{run.scene.places_path}: the test episodes ask for the {min(lost)}, which is gone or out of reach. "
                "Run `scan2nav adapt` again."
            )
        judged = run.policy / "model.safetensors", run.episodes["test"], run.scene.places_path, *run.scene.map_paths
        self._results = Results(inputs=digest(*judged))
        if run.results.is_file() and (earlier := read_data(run.results, Results)).inputs == self._results.inputs:
            self._results = earlier

    def in_twin(self, again: bool = True) -> dict[str, Evaluation]:
        known = self._results.evaluations.get("twin")
        if again or not known or known.rates.episodes != len(self._episodes) or not self._run.report.is_file():
            twin = self._run.scene.twin()
            trials = run_trials(self._policy, twin, self._goals, self._episodes, TITLES["twin"], self._odometry)
            return self._record("twin", trials, np.zeros(3))
        return {"twin": known}

    def in_mesh(self, path: Path, controls: bool) -> dict[str, Evaluation]:
        """The mesh's frame is the capture's. `controls` adds the changed light and the shuffled instructions."""
        robot, episodes = self._policy.config.robot, self._episodes
        world = MeshWorld(path, robot)
        map_from_capture = np.array(self._run.scene.info().map_from_capture)
        if map_from_capture[2, 2] < 0.99:
            raise InputError(f"{path}: the run's capture is not in this mesh's frame. Scan it with `scan2nav scan`.")
        offset = planar_transform(np.linalg.inv(map_from_capture))
        goals, episodes = true_goals(world, robot, self._places, offset), moved_episodes(offset, episodes)
        parts = {"mesh": [(world, goals, episodes)]}
        if controls:
            lightings = range(min(LIGHTINGS, len(episodes)))
            blocks = np.array_split(np.arange(len(episodes)), len(lightings))
            parts["relit"] = [(world.relit(i), goals, [episodes[k] for k in blocks[i]]) for i in lightings]
            texts = np.random.default_rng(0).permutation([episode.instruction for episode in episodes])
            shuffled = [replace(e, instruction=str(text)) for e, text in zip(episodes, texts, strict=True)]
            parts["shuffled"] = [(world, goals, shuffled)]
        if places := true_places(world):
            site = Site.of(world.grid, world.walls, robot, places)
            parts["true_names"] = [(world, site.goals, draw_episodes(site, "test", len(episodes), 0))]
        done: dict[str, Evaluation] = {}
        for name, batches in parts.items():
            trials = [t for batch in batches for t in run_trials(self._policy, *batch, TITLES[name], self._odometry)]
            done |= self._record(name, trials, relative(offset, np.zeros(3)))
        return done

    def _record(self, name: str, trials: list[Trial], map_from_world: np.ndarray) -> dict[str, Evaluation]:
        drives = [
            Drive(
                instruction=trial.episode.instruction,
                ending=trial.ending,
                route=moved_points(map_from_world, trial.episode.route[::-4][::-1]).round(2).tolist(),
                path=moved_points(map_from_world, trial.path).round(2).tolist(),
            )
            for trial in trials
        ]
        name, title = (
            (name, TITLES[name]) if self._odometry else (f"{name}_no_odometry", f"{TITLES[name]}; no odometry")
        )
        found = rates(trials)
        self._results.evaluations[name] = Evaluation(title=title, rates=found, drives=drives)
        write_data(self._run.results, self._results)
        write_report(self._run, self._results)
        low, high = found.sr_interval
        say(f"{title}: SR {found.sr:.2f} ({low:.2f} to {high:.2f}) over {found.episodes} simulated episodes")
        return {name: self._results.evaluations[name]}
