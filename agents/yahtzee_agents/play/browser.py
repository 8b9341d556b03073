"""The server behind `play --browser`: the first screen, the pages, and who may ask for them.

Python works everything out and renders it. The page's script only posts forms, and swaps in the
parts of the answer that have changed. Agents, games and files are chosen only by their keys in
lists that are made here.
"""

import contextlib
import functools
import re
import secrets
import threading
import webbrowser
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import flask
import jinja2
from flask import request
from flask.typing import ResponseReturnValue as Answer
from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler, make_server

from yahtzee_agents.play.browser_game import BrowserGame, Settings
from yahtzee_agents.play.entries import example_roll
from yahtzee_agents.play.game import OpenGame, new_game, resumed_game
from yahtzee_agents.play.hints import choice_of
from yahtzee_agents.play.match import MAX_NAME, Seat, read_game, saved_games
from yahtzee_agents.players.loading import as_player
from yahtzee_agents.players.protocol import Player
from yahtzee_agents.reviews.pages import templates
from yahtzee_agents.support.run_folder import RUNS_FOLDER, WEIGHTS_FILE, trained_rules
from yahtzee_env import InputError, Position, RulesLike, describe_move, resolve_rules
from yahtzee_env.game import presets
from yahtzee_env.game.engine import MAX_PLAYERS
from yahtzee_env.game.rulebook import rulebook_of
from yahtzee_env.game.rules import same_card, title
from yahtzee_env.solver.cache import Progress
from yahtzee_env.support.storage import real_path
from yahtzee_env.support.strings import printable
from yahtzee_env.text.describing import describe_boxes, describe_game

_COMPUTERS = {
    "random": "moves at random",
    "greedy": "easy",
    "casual": "medium",
    "expert": "hard",
    "ppo": "taught itself",
    "td": "taught itself, nearly perfect",
    "optimal": "perfect for points",
    "tactician": "plays to win",
    "minimax": "the hardest",
}
_COACHES = {"off": "Off", "hint": "Hints", "grade": "Grades"}
_PACES = {2.0: "Slow", 0.8: "Normal", 0.2: "Fast"}
_SAVED_SHOWN = 6
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Referrer-Policy": "same-origin",  # the address holds the secret
    "Cache-Control": "no-store",  # so that Back shows the game as it stands
    "X-Content-Type-Options": "nosniff",
}
_MOVED_ON = "The game had moved on, so nothing was played. This is how it stands now."
_FILES = jinja2.ChoiceLoader(
    [jinja2.PackageLoader(f"yahtzee_agents.{folder}") for folder in ("play", "reviews")]
)
_TEMPLATES = templates().overlay(loader=_FILES)

_Opening = contextlib.AbstractContextManager[OpenGame]
_T = TypeVar("_T")


class Options(NamedTuple):
    """The arguments of `play_game`. `seed` and `save` are for the first game only."""

    rules: RulesLike | None = None
    own_dice: bool = False
    seed: int | None = None
    save: str | Path | None = None
    pause: float = 0.8
    trust_code: bool = False
    overwrite: bool = False


def _pick(offered: Mapping[str, _T], key: str) -> _T:
    if key not in offered:
        raise InputError("That is not on offer. Reload the page, and choose again.")
    return offered[key]


def _numbers(words: list[str]) -> list[int]:
    if not all(re.fullmatch("[0-9]{1,4}", word) for word in words):
        raise InputError("That is not a move.")
    return list(map(int, words))


def _runs() -> dict[str, Path]:
    """The trained runs under `runs/`, newest first."""
    weights = sorted(RUNS_FOLDER.glob(f"*/{WEIGHTS_FILE}"), key=lambda one: -one.stat().st_mtime)
    return {printable(file.parent.as_posix()): file.parent for file in weights}


def _saved_words(path: Path) -> tuple[str, str]:
    """A saved game's players, and how far they are."""
    try:
        game = read_game(path)
    except (InputError, OSError):
        return "A game that cannot be read", "open it to see why"
    book = rulebook_of(game.rules)
    turn = sum((step.action or 0) >= book.n_keep_actions for step in game.steps)
    turn = turn // len(game.players) + 1
    stage = f"turn {turn} of {book.n_boxes}" if turn <= book.n_boxes else "finished"
    return ", ".join(seat.name for seat in game.players), f"{title(game.rules)}, {stage}"


class Site:
    """The pages, and the one game that is open."""

    def __init__(self, options: Options) -> None:
        self.options, self.secret = options, secrets.token_urlsafe(16)
        self.host = ""  # with the port, once there is one
        self.playing: BrowserGame | None = None
        self._settings, self._games_opened = Settings(options.pause), 0
        self._paces = dict(sorted(({options.pause: f"{options.pause:g} s"} | _PACES).items())[::-1])
        # None stands for classic, unless a run learned another card.
        self._rules: dict[str, RulesLike | None] = {name: name for name in presets.NAMES}
        self._rules[presets.DEFAULT] = None
        if options.rules is not None:
            given = resolve_rules(options.rules)
            self._rules = {title(given): given} | self._rules | {title(given): given}
        self._lock, self._held = threading.Lock(), contextlib.ExitStack()
        self._opener = ThreadPoolExecutor(1)  # only the thread that locked a file can release it

        self.app = app = flask.Flask(__name__, static_folder=None)
        app.config["MAX_CONTENT_LENGTH"] = 2**14
        app.before_request(self._check_sender)
        app.after_request(self._add_headers)
        for kind in (InputError, OSError):
            app.register_error_handler(
                kind, lambda e: flask.Response(str(e), 400, {}, "text/plain")
            )
        root = f"/{self.secret}/"
        app.get(f"{root}<any('page.css', 'play.css', 'play.js'):name>")(self._file)
        app.get(f"{root}progress")(lambda: {"words": Progress.status})
        app.get(root)(self._alone(self._show))
        app.post(root)(self._alone(self._play))
        app.get(f"{root}new")(self._alone(self._first_screen))
        app.post(f"{root}new")(self._alone(self._start))
        app.get(f"{root}review")(self._alone(self._review))

    def open(self, opening: _Opening) -> None:
        """Play another game. If it cannot be opened, the present one stays."""
        held = contextlib.ExitStack()
        game = self._opener.submit(held.enter_context, opening).result()
        self._opener.submit(self._held.close).result()
        if self.playing and self.playing.match.rules != game.match.rules:
            self._settings.adviser = None
        self._held, self.playing = held, BrowserGame(game, self._settings)
        self._games_opened += 1
        self.options = self.options._replace(seed=None, save=None)

    def close(self) -> None:
        self._opener.submit(self._held.close)
        self._opener.shutdown()

    def _alone(self, view: Callable[[], Answer]) -> Callable[[], Answer]:
        """Answer one request at a time, apart from those for files and progress."""

        @functools.wraps(view)
        def locked() -> Answer:
            with self._lock:
                return view()

        return locked

    def _check_sender(self) -> None:
        """Another site can send a request here, or point its own name at this computer."""
        is_foreign = request.method == "POST" and request.origin != f"http://{self.host}"
        if is_foreign or request.headers.get("Host") != self.host:
            flask.abort(403)

    def _add_headers(self, response: flask.Response) -> flask.Response:
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    def _go_to(self, page: str = "") -> Answer:
        return flask.redirect(f"/{self.secret}/{page}", 303)

    def _file(self, name: str) -> Answer:
        text = _FILES.get_source(_TEMPLATES, name)[0]
        return flask.Response(text, mimetype="text/css" if ".css" in name else "text/javascript")

    def _render(self, template: str, **values: Any) -> str:
        values |= {"playing": self.playing, "opened": self._games_opened, "rules_title": title}
        return _TEMPLATES.get_template(template).render(values)

    def _first_screen(self) -> Answer:
        return self._render(
            "start.html",
            seats=MAX_PLAYERS,
            longest_name=MAX_NAME - 2,
            computers=_COMPUTERS,
            runs={key: trained_rules(folder) for key, folder in _runs().items()},
            games={k: presets.summary(k) if k in presets.NAMES else "" for k in self._rules},
            own_dice=self.options.own_dice,
            saved={f.name: _saved_words(f) for f in islice(saved_games(Path()), _SAVED_SHOWN)},
        )

    def _start(self) -> Answer:
        form, options = request.form, self.options
        if form["opened"] != str(self._games_opened):  # a double tap, or another tab was first
            return self._go_to()
        if "resume" in form:
            path = _pick({printable(f.name): f for f in saved_games(Path())}, form["resume"])
            if not self.playing or real_path(path) != real_path(self.playing.game.path):
                self.open(resumed_game(path, (), options.trust_code))
            return self._go_to()
        agents = {name: name for name in _COMPUTERS} | {k: str(f) for k, f in _runs().items()}
        players: list[str | Seat] = []
        for kind, typed in zip(form.getlist("player"), form.getlist("name"), strict=False):
            if kind == "person":
                name = printable(typed.strip())[:MAX_NAME] or f"Player {len(players) + 1}"
                players.append(Seat(name=name))
            elif kind:
                players.append(_pick(agents, kind))
        if not players:
            raise InputError("Choose at least one player.")
        rules, own_dice = _pick(self._rules, form["rules"]), "own_dice" in form
        _, _, seed, save, _, trust_code, overwrite = options
        self.open(new_game(players, rules, own_dice, seed, save, trust_code, overwrite))
        return self._go_to()

    def _advisers(self, playing: BrowserGame) -> dict[str, Player | Path | str]:
        """The learned agents that the coach can ask. Those at the table are loaded already."""
        rules, seated = playing.match.rules, playing.game.agents.values()
        found: dict[str, Player | Path | str] = {"ppo": "ppo", "td": "td"}
        for folder in _runs().values():
            if same_card(trained_rules(folder) or rules, rules):
                found.setdefault(printable(folder.name), folder)
        learned = (p for p in seated if getattr(p.agent, "opinion", None) and not p.has_memory)
        return found | {player.name: player for player in learned}

    def _set(self, playing: BrowserGame) -> None:
        form, settings, rules = request.form, self._settings, playing.match.rules
        settings.pace = _pick({str(pace): pace for pace in self._paces}, form["pace"])
        settings.coach = _pick({name: name for name in _COACHES}, form["coach"])
        if not (name := form["adviser"]):
            settings.adviser = None
        elif not settings.adviser or name != settings.adviser.name:
            found = _pick(self._advisers(playing), name)
            if not isinstance(found, Player):
                found = as_player(found, rules, trust_code=self.options.trust_code)
            settings.adviser = Player(name, found.agent)
            playing.hint = None
        if settings.coach == "grade":  # wait for the table now, and not after a move
            table = [Position(rules=rules)] * len(playing.names)
            choice = choice_of([Position(example_roll(rules), rules=rules), *table[1:]], 0)
            choice.purpose(choice.best)

    def _show(self, alert: str = "", asked: tuple[int, list[int]] | None = None) -> Answer:
        if not (playing := self.playing):
            return self._go_to("new")
        return self._render(
            "game.html",
            alert=alert,
            asked=asked,
            coaches=_COACHES,
            paces=self._paces,
            advisers=self._advisers(playing),
            describe_move=describe_move,
            boxes=describe_boxes(playing.match.rules),
            rule_lines=describe_game(playing.match.rules),
        )

    def _play(self) -> Answer:
        if not (playing := self.playing):
            return self._go_to("new")
        form, match = request.form, playing.match
        command, *words = form["do"].split(" ")
        try:
            number, points, *_ = *_numbers(words), 0, 0
            if command == "set":
                self._set(playing)
            elif command in ("pause", "go-on"):
                playing.is_paused = command == "pause" and not match.is_over
            elif form["version"] != f"{self._games_opened}.{playing.version}":
                return flask.make_response(self._show("" if command == "step" else _MOVED_ON), 409)
            elif command == "ask":
                return self._show(asked=(number, playing.possible_points(number)))
            elif command == "rematch" and match.is_over:
                # Saved beside the last game, since that is where the paths of its runs start.
                same = match.seats, match.rules, match.own_dice
                home = real_path(playing.game.path).parent
                folder = Path() if home == real_path(Path()) else home
                self.open(new_game(*same, None, None, self.options.trust_code, False, folder))
            else:
                playing.obey(
                    command, number, points, _numbers([*filter(None, form.getlist("die"))])
                )
        except (InputError, OSError) as error:
            return flask.make_response(self._show(str(error)), 400)
        return self._show()

    def _review(self) -> Answer:
        if not (self.playing and self.playing.match.is_over):
            return self._go_to()
        # The page states its own policy, except for this, which only a header can.
        return self.playing.review(), {"Content-Security-Policy": "frame-ancestors 'none'"}


class _QuietHandler(WSGIRequestHandler):
    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        pass


def listen(site: Site) -> BaseWSGIServer:
    """A server on a free port, which only this computer can reach."""
    server = make_server("127.0.0.1", 0, site.app, threaded=True, request_handler=_QuietHandler)
    site.host = f"127.0.0.1:{server.port}"
    return server


def serve(opening: _Opening | None, options: Options) -> None:
    """Serve a game, or else the first screen, until Ctrl-C."""
    with contextlib.closing(Site(options)) as site:
        if opening:
            site.open(opening)
        with listen(site) as server:
            address = f"http://{site.host}/{site.secret}/"
            print(f"Play at {address}\nPress Ctrl-C here to stop.", flush=True)
            # A browser that runs in the terminal would not return.
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
            server.serve_forever()  # which returns at Ctrl-C
        if site.playing and not site.playing.match.is_over:
            print("\nThe game is saved. Go on with:")
            print(printable(f"  {site.playing.game.resume_command()} --browser"))
