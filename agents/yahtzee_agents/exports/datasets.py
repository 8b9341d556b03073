"""`write_dataset`: an agent's games as a NumPy archive, a Minari data set or questions."""

import os
import re
import shutil
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from yahtzee_agents.evaluation.recordings import Recording, record_games
from yahtzee_agents.exports.questions import MAX_QUESTION_GAMES, write_questions
from yahtzee_agents.players.loading import AgentLike, load_players, name_agents
from yahtzee_agents.support.outputs import Outputs
from yahtzee_agents.support.users_code import require
from yahtzee_env import InputError, Rules, RulesLike
from yahtzee_env.game.rng import MAX_SEED
from yahtzee_env.game.rules import title
from yahtzee_env.solver.cache import TooLargeError
from yahtzee_env.solver.points import check_solvable
from yahtzee_env.support.documents import user_path
from yahtzee_env.support.errors import whole_number
from yahtzee_env.text.prompts import Prompter

_MAX_GAMES = 10_000_000


def write_dataset(
    agent: AgentLike,
    out: str | Path | None = None,
    games: int = 1000,
    seed: int = 0,
    rules: RulesLike | None = None,
    random_moves: float = 0.0,
    on_progress: Callable[[int, int], None] | None = None,
    legal_moves: bool = False,
    template: str | Path | None = None,
    trust_code: bool = False,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Record an agent's solitaire games, with the masks and the exact value of every move.

    The data set is written whole or not at all. A game that is too large to solve has no values.

    Args:
        agent: An agent of any kind that `evaluate` takes.
        out: A file whose name ends in `.npz`, or a Minari id. By default, the id
            `yahtzee/RULES/AGENT-v0`. A name that ends in `.jsonl` gets the games' positions as
            questions for a language model, without those of the exam.
        games: The number of games to record.
        seed: Chooses the dice and the random moves.
        rules: A preset's name, a rules file, changes to a preset, or a `Rules`. By default, those
            that the agent was made for, or `classic`.
        random_moves: The probability, from 0 to 1, that a random legal move replaces the agent's.
        on_progress: Called after each batch, with the games recorded and the total.
        legal_moves: For questions, as for `YahtzeeText-v0`.
        template: For questions, as for `YahtzeeText-v0`.
        trust_code: As in `load_agent`.
        overwrite: As in `evaluate`.

    Returns:
        What `yahtzee dataset --json` prints: the `path`, the `minari_id` or None, the settings
        `agent`, `rules`, `seed` and `random_moves`, the numbers of `games` and `moves`, and the
        `mean` score. For questions, also the number of `questions`.

    Raises:
        InputError: If an argument is invalid, `out` is taken, or the agent cannot play the game.
            Also if `out` is a Minari id and the `minari` extra is not installed, or if it is for
            questions and the game is too large to solve.
        OSError: If the data set cannot be written.
    """
    outputs = Outputs(overwrite)
    suffix = "" if out is None else user_path(out, "out").suffix.lower()
    is_file, is_text = suffix in (".npz", ".jsonl"), suffix == ".jsonl"
    games = whole_number("games", games, 1, MAX_QUESTION_GAMES if is_text else _MAX_GAMES)
    seed, share = whole_number("seed", seed, 0, MAX_SEED), float(random_moves)
    if not 0 <= share <= 1:
        raise InputError(f"random_moves must be a share from 0 to 1, not {share:g}.")
    prompter = Prompter(legal_moves, template)
    if (legal_moves or template) and not is_text:
        raise InputError("legal_moves and template are for questions. Give out a .jsonl file.")
    if not is_file:
        require("minari", "A Minari data set, unlike an .npz file,", "minari", "h5py")
    named = name_agents("agents", [agent])
    (player,), rules = load_players(named, rules, seed, trust_code=trust_code)
    try:
        check_solvable(rules)
    except TooLargeError as error:
        if is_text:
            raise
        warnings.warn(f"The data set will have no move_values. {error}", stacklevel=2)
    settings = {"agent": player.name, "rules": str(rules), "seed": seed, "random_moves": share}
    about = {key: str(value) for key, value in settings.items()}
    done = moves = points = 0

    def recordings() -> Iterator[Recording]:
        nonlocal done, moves, points
        for recording in record_games(player, rules, games, seed, share):
            yield recording
            done += len(recording.moved)
            moves += int(recording.moved.sum())
            points += int(recording.columns["rewards"].sum(dtype=float))
            if on_progress:
                on_progress(done, games)

    questions = {}
    if out is not None and is_file:
        dataset_id, target = None, user_path(out)
        with outputs.drafting(target) as draft:
            if is_text:
                questions["questions"] = write_questions(draft, rules, recordings(), prompter)
            else:
                _write_npz(draft, recordings(), about)
    else:
        from yahtzee_agents.exports.minari_store import folder_of, write_minari

        dataset_id = _default_id(player.name, rules) if out is None else os.fspath(out)
        with outputs.drafting(target := folder_of(dataset_id), folder=True) as draft:
            write_minari(draft, dataset_id, rules, recordings(), about)
    totals = {"games": games, "moves": moves, "mean": points / games}
    return {"path": str(target), "minari_id": dataset_id} | settings | totals | questions


def _write_npz(draft: Path, recordings: Iterable[Recording], about: dict[str, str]) -> None:
    """An array's header needs its length, so each column goes to a temporary file first."""
    headers: dict[str, dict[str, Any]] = {}
    moves = 0
    for columns, moved in recordings:
        moves += int(moved.sum())
        for name, column in columns.items():
            rows = np.ascontiguousarray(column[moved])
            headers[name] = npy.header_data_from_array_1_0(rows)
            headers[name]["shape"] = (moves, *rows.shape[1:])
            with draft.with_name(name).open("ab") as file:
                file.write(rows.data)
    with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, header in headers.items():
            with (
                archive.open(f"{name}.npy", "w", force_zip64=True) as member,
                draft.with_name(name).open("rb") as column_file,
            ):
                npy.write_array_header_1_0(member, header)
                shutil.copyfileobj(column_file, member)
            draft.with_name(name).unlink()
        for name, text in about.items():
            with archive.open(f"{name}.npy", "w") as member:
                npy.write_array(member, np.array(text))


def _default_id(name: str, rules: Rules) -> str:
    game, agent = (re.sub(r"\W+", "-", text).strip("-") for text in (title(rules), name))
    return f"yahtzee/{game[:80]}/{agent[-80:] or 'agent'}-v0"
