"""Games as a data set in Minari's folder on this machine."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import gymnasium as gym
import minari
import numpy as np
from minari.data_collector import EpisodeBuffer
from minari.dataset.minari_storage import MinariStorage
from minari.namespace import create_namespace, list_local_namespaces
from minari.storage.datasets_root_dir import get_dataset_path

from yahtzee_agents.evaluation.recordings import Recording
from yahtzee_agents.evaluation.validation import FINAL_SEED, Track, grade_finally
from yahtzee_agents.players.heuristics import BASELINES
from yahtzee_agents.players.protocol import Player
from yahtzee_env import InputError, Rules
from yahtzee_env.game.rules import as_stored
from yahtzee_env.solver import Solver
from yahtzee_env.solver.cache import TooLargeError
from yahtzee_env.support.errors import quoted

_MAX_ID_LENGTH = 200
_OVERHEAD = 2**16  # bytes for each game: over twice what HDF5 adds
_LEAST_REGRET = 1e-3  # less is the solver's rounding
_INFOS = ("action_mask", "move_values", "random_move")


def folder_of(dataset_id: str) -> Path:
    # Stricter than Minari's own pattern, which lets an id lead outside the folder.
    if len(dataset_id) > _MAX_ID_LENGTH or not re.fullmatch(
        r"(?:[-\w]{2,}/)*[-\w]+-v(?:0|[1-9][0-9]*)", dataset_id
    ):
        raise InputError(
            f"{quoted(dataset_id)} is neither a file that ends in .npz nor a Minari id, such as "
            "yahtzee/expert-v0. Minari keeps its data sets in $MINARI_DATASETS_PATH."
        )
    if "data" in dataset_id.lower().split("/"):
        raise InputError("Minari takes a folder called data for a data set: choose another id.")
    return Path(get_dataset_path(dataset_id)).absolute()  # its storage fails on a relative path


def _episodes(recording: Recording) -> Iterator[EpisodeBuffer]:
    for game, moves in enumerate(recording.moved.sum(axis=1)):
        rows = {name: column[game, : moves + 1] for name, column in recording.columns.items()}
        yield EpisodeBuffer(
            observations=rows["observations"],
            actions=rows["actions"][:-1],
            rewards=rows["rewards"][:-1],
            terminations=rows["terminations"][:-1],
            truncations=np.zeros(moves, bool),
            infos={name: rows[name] for name in _INFOS if name in rows},
        )


def _check_room(folder: Path, recording: Recording) -> None:
    """Check for disk space with a plain write, since HDF5 crashes the process if a write fails."""
    share = sum(column[0].nbytes for column in recording.columns.values()) + _OVERHEAD
    for path in folder.glob("*.hdf5"):
        size = path.stat().st_size
        with path.open("ab") as file:
            file.writelines(bytes(share) for _ in recording.moved)
        os.truncate(path, size)


def _reference_scores(rules: Rules) -> dict[str, float]:
    """Minari's 0 and 1: the means of random and of perfect play, if those are known and differ."""
    try:
        optimum = float(Solver(rules).optimum)
    except TooLargeError:
        return {}
    # Unlike a mean score, regret is exactly zero in a game that leaves no choice.
    player = Player("random", BASELINES["random"](rules, FINAL_SEED))
    regret = grade_finally(player, Track(rules))["regret"]
    if regret < _LEAST_REGRET:
        return {}
    return {"ref_min_score": optimum - regret, "ref_max_score": optimum}


def write_minari(
    draft: Path,
    dataset_id: str,
    rules: Rules,
    recordings: Iterable[Recording],
    about: dict[str, str],
) -> None:
    env = gym.make("Yahtzee-v0", rules=as_stored(rules))
    draft.mkdir()
    storage = MinariStorage.new(draft / "data", env.observation_space, env.action_space, env.spec)
    storage.update_metadata(
        {
            "dataset_id": dataset_id,
            "minari_version": minari.__version__,
            "algorithm_name": about["agent"],
            "description": f"Games from yahtzee-env: {json.dumps(about, ensure_ascii=False)}",
            "yahtzee": about,
            **_reference_scores(rules),
        }
    )
    for recording in recordings:
        _check_room(storage.data_path, recording)
        storage.update_episodes(_episodes(recording))
    namespace = dataset_id.rpartition("/")[0]
    if namespace and namespace not in list_local_namespaces():
        create_namespace(namespace)
