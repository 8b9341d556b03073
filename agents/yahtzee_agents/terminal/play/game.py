"""`play_game`: opening a game's file, playing it and quitting."""

import contextlib
import sys
from collections.abc import Sequence
from pathlib import Path

from yahtzee_agents.support.outputs import Outputs
from yahtzee_agents.support.schema import validate
from yahtzee_agents.terminal.play import locking, setup
from yahtzee_agents.terminal.play.conversation import Conversation
from yahtzee_agents.terminal.play.player_names import named_players
from yahtzee_agents.terminal.play.seats import load_seated_agents
from yahtzee_agents.terminal.saved import read_game, save_game
from yahtzee_env import InputError, RulesLike, resolve_rules
from yahtzee_env.support.documents import Document, user_path
from yahtzee_env.support.storage import real_path
from yahtzee_env.support.strings import printable


def play_game(
    players: Sequence[str] = (),
    rules: RulesLike | None = None,
    own_dice: bool = False,
    seed: int | None = None,
    save: str | Path | None = None,
    resume: str | Path | None = None,
    pause: float = 0.8,
    trust_code: bool = False,
    overwrite: bool = False,
) -> None:
    """Play a game at this terminal, as `yahtzee play` does. It is saved after every move.

    This returns when the game ends, or when someone quits or presses Ctrl-C.

    Args:
        players: People's names and agents' specs, in seat order. By default, one person.
        rules: A preset's name, a rules file, changes to a preset, or a `Rules`. By default,
            `classic`, unless an agent learned a game with another card.
        own_dice: Whether the people roll real dice and type them in.
        seed: Chooses the dice. By default, a random one.
        save: The file to save the game in. By default, `yahtzee-game.json` in the current folder,
            with a number if that name is taken.
        resume: A saved game to continue, or a folder whose newest saved game is meant.
        pause: The seconds to wait after each move of an agent.
        trust_code: As in `load_agent`.
        overwrite: Whether `save` may replace a file that is there.

    Raises:
        InputError: If an argument is invalid, `save` is taken, or the saved game is damaged or is
            being played elsewhere. Also if `resume` is given with `rules`, `own_dice`, `seed` or
            `save`.
        OSError: If the game's file cannot be read or written.
    """
    outputs = Outputs(overwrite)
    arguments = {"players": players, "own_dice": own_dice, "save": save, "resume": resume}
    given = validate(setup.Arguments, Document("play", arguments | {"pause": pause}))
    saved, players = setup.game_to_resume(given.resume, named_players(given.players or []))
    with contextlib.ExitStack() as stack:
        if saved is None:
            chosen = given.save and user_path(given.save)
            home = real_path(chosen).parent if chosen else Path.cwd()
            rules = None if rules is None else resolve_rules(rules)
            match = setup.new_match(players, rules, given.own_dice, seed, home)
            agents = load_seated_agents(match.saved, home, trust_code)
            outputs.protect(players)
            path = stack.enter_context(locking.new_file(chosen, outputs))
            save_game(path, match.saved)
        elif given.own_dice or any(setting is not None for setting in (rules, seed, save)):
            raise InputError("A saved game goes on with its own rules, dice and file.")
        else:
            path = stack.enter_context(locking.saved_file(saved))
            match = setup.resumed_match(path, players)
            agents = load_seated_agents(match.saved, real_path(path).parent, trust_code)
            if match.seats != read_game(path).players:  # a run folder has a new place
                save_game(path, match.saved)
        _allow_arrow_keys()
        talk = Conversation(match, agents, path, given.pause if sys.stdout.isatty() else 0)
        try:
            talk.run(is_resumed=saved is not None)
        except (EOFError, KeyboardInterrupt):
            talk.screen.say("", "The game is saved. Go on with:")
            print(printable(f"  {setup.resume_command(path, match)}"))


def _allow_arrow_keys() -> None:
    if sys.stdin.isatty():
        with contextlib.suppress(ImportError):
            import readline  # noqa: F401 - `input` uses it, where there is one
