"""Results as sentences and tables, for a terminal or a notebook."""

import html
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, starmap
from typing import Any, NamedTuple

from rich.cells import cell_len

from yahtzee_agents.evaluation.statistics import Estimate
from yahtzee_env import resolve_rules
from yahtzee_env.game.rules import title
from yahtzee_env.support.documents import SavedAsDict
from yahtzee_env.support.strings import counted, printable
from yahtzee_env.text.describing import bonus_headings

_SHORT_HEADS = {"upper_bonus": "Upper", "yahtzee_bonus": "Extra"}
_MEANINGS = {
    "upper_bonus": "the upper bonus",
    "yahtzee": "a Yahtzee",
    "yahtzee_bonus": "a Yahtzee bonus",
}
# The columns of an agent's row. Paired differences show the first and the last.
_POINTS_COLUMNS: dict[str, Callable[[dict[str, Any]], str]] = {
    "Mean ± 95%": lambda agent: with_margin(agent, "mean"),
    "Median": lambda agent: f"{agent['median']:g}",
    "SD": lambda agent: "-" if agent["std"] is None else f"{agent['std']:.1f}",
    "Regret ± 95%": lambda agent: with_margin(agent, "regret", "regret_ci95"),
}
_TARGET_COLUMNS: dict[str, Callable[[dict[str, Any]], str]] = {
    "Reached % ± 95%": lambda agent: with_margin(agent, "target_rate", "target_ci95", 100),
    "Mean ± 95%": lambda agent: with_margin(agent, "mean"),
    "Regret % ± 95%": lambda agent: with_margin(agent, "regret", "regret_ci95", 100),
}


class Table(NamedTuple):
    heads: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1  # these come first, and the numbers after them are aligned right


Blocks = Iterator[str | Table]


def as_text(block: str | Table) -> str:
    """A block for the terminal. One of rich's tables would wrap or cut its cells to fit."""
    if isinstance(block, str):
        return printable(block)
    rows = [[printable(cell) for cell in row] for row in (block.heads, *block.rows)]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])

    def padded(column: int, cell: str) -> str:
        pad = " " * (widths[column] - cell_len(cell))
        return cell + pad if column < block.text_columns else pad + cell

    lines = ("  ".join(starmap(padded, enumerate(row))).rstrip() for row in rows)
    return "\n".join(["", *lines, ""])


def _as_html(block: str | Table) -> str:
    def tagged(tag: str, *texts: str) -> str:
        return "".join(f"<{tag}>{html.escape(printable(text))}</{tag}>" for text in texts)

    if isinstance(block, str):
        return tagged("p", block)
    rows = "".join(f"<tr>{tagged('td', *row)}</tr>" for row in block.rows)
    return (
        f"<table><thead><tr>{tagged('th', *block.heads)}</tr></thead><tbody>{rows}</tbody></table>"
    )


class ResultDict(SavedAsDict):
    """A dict that a notebook shows as tables. Copying, pickling and YAML give a plain dict."""

    def __init__(self, content: Any = (), blocks: Callable[..., Blocks] | None = None) -> None:
        super().__init__(content)
        self._blocks = blocks

    def _repr_html_(self) -> str | None:
        try:
            content = self._blocks and "".join(map(_as_html, self._blocks(self)))
        except (LookupError, TypeError, ValueError):  # the user has changed it: show the dict
            return None
        # Without these classes, a name with dollar signs would be set as mathematics.
        return content and f'<div class="tex2jax_ignore mathjax_ignore">{content}</div>'


def with_margin(metrics: dict[str, Any], key: str, interval: str = "ci95", scale: int = 1) -> str:
    if metrics[key] is None:
        return "-"
    return Estimate(metrics[key], metrics[interval]).words(2, scale)


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def rules_title(result: dict[str, Any]) -> str:
    return title(resolve_rules(result["rules"]))


def start_words(start: dict[str, Any]) -> str:
    card = ", ".join(f"{box}={points}" for box, points in start["card"].items()) or "empty"
    dice = " ".join(map(str, start["dice"] or ["rolled afresh"]))
    bonuses = f"; Yahtzee bonuses {n}" if (n := start["yahtzee_bonuses"]) else ""
    return f"Each starts with dice {dice}; rolls left {start['rolls_left']}; card {card}{bonuses}."


def _labelled(agent: dict[str, Any]) -> str:
    return f"{agent['name']}{' (model-based)' * agent['model_based']}"


def _reuse_notes(agents: Sequence[dict[str, Any]]) -> Iterator[str]:
    for agent in agents:
        if reused := agent.get("reused_replies"):
            replies = counted(reused, "reply", "replies")
            yield f"{agent['name']}: {replies} came from its transcript."


def agent_notes(agents: Sequence[dict[str, Any]]) -> Iterator[str]:
    yield from _reuse_notes(agents)
    for agent in agents:
        if (unreadable := agent.get("unreadable_reply_rate")) is not None:
            yield (
                f"{agent['name']}: {unreadable:.1%} of its replies were unreadable, and "
                f"{agent['illegal_move_rate']:.1%} illegal. These score the first box allowed."
            )
        elif agent["illegal_move_rate"]:
            yield (
                f"{agent['name']}: {100 * agent['illegal_move_rate']:.3g}% of its moves were "
                "illegal, and scored the first box allowed."
            )
        if agent.get("beyond_luck"):
            yield f"{agent['name']}: its result is beyond what luck allows."


def _goal_words(result: dict[str, Any]) -> str:
    target, optimum = result["target"], result["optimum"]
    goal = "" if target is None else f"; target {target}"
    if optimum is not None:
        goal += f"; perfect play {optimum:{'.2f' if target is None else '.2%'}}"
    return goal


class Interest(NamedTuple):
    """Sorts the user's agents first, then our learners, the best heuristic, and `optimal` last."""

    is_built_in: bool
    is_baseline: bool
    is_optimal: bool
    weakness: float


def interest(agent: dict[str, Any]) -> Interest:
    from yahtzee_agents.players.heuristics import BASELINES  # too slow to load for --help

    name, is_ours = agent["name"].strip().lower(), agent["built_in"]
    is_optimal = is_ours and name == "optimal"
    is_baseline = is_optimal or (is_ours and name in BASELINES)
    return Interest(is_ours, is_baseline, is_optimal, -agent["mean"] * is_baseline)


def _leads(result: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Each of the user's agents, or else the most interesting one, minus each of the others."""
    agents = result["agents"]
    pairs = dict(zip(combinations(range(len(agents)), 2), result["differences"], strict=True))
    order = sorted(range(len(agents)), key=lambda i: interest(agents[i]))
    for own, other in combinations(order, 2):
        if own == order[0] or not interest(agents[own]).is_built_in:
            yield pairs[other, own] if other < own else _turned(pairs[own, other])


def _turned(pair: dict[str, Any]) -> dict[str, Any]:
    """The same difference, with the other agent first."""
    numbers = {key: 0 - value for key, value in pair.items() if isinstance(value, float)}
    intervals = {k: [-v[1], -v[0]] for k, v in pair.items() if isinstance(v, list)}
    return pair | numbers | intervals | {"name": pair["minus"], "minus": pair["name"]}


def evaluation_blocks(result: dict[str, Any], differences: bool = True) -> Blocks:
    rules, target = resolve_rules(result["rules"]), result["target"]
    yield (
        f"{result['games']:,} games each on the same dice; rules {title(rules)}; "
        f"seed {result['seed']}{_goal_words(result)}."
    )
    if result["start"]:
        yield start_words(result["start"])
    feats = bonus_headings(rules) if target is None else {}
    rates = {"best_move": "Best"}
    rates |= {feat: _SHORT_HEADS.get(feat, head) for feat, head in feats.items()}
    columns = _POINTS_COLUMNS if target is None else _TARGET_COLUMNS
    rows = [
        [
            _labelled(agent),
            *(cell(agent) for cell in columns.values()),
            *(_percent(agent[f"{rate}_rate"]) for rate in rates),
        ]
        for agent in result["agents"]
    ]
    yield Table(["Agent", *columns, *rates.values()], rows)
    lost = "points a game" if target is None else "chance of the target"
    yield f"Regret: {lost} lost against perfect play. Best: share of best moves."
    if feats:
        meanings = ", ".join(_MEANINGS[feat] for feat in feats)
        yield f"{', '.join(rates[feat] for feat in feats)}: games with {meanings}."
    yield from agent_notes(result["agents"])
    if differences and result["differences"]:
        first, *_, last = columns
        rows = [
            [f"{pair['name']} - {pair['minus']}", columns[first](pair), columns[last](pair)]
            for pair in _leads(result)
        ]
        yield Table(["Paired difference", first, last], rows)


def _duel_table(result: dict[str, Any]) -> Table:
    rows = [
        [
            _labelled(agent),
            with_margin(agent, "win_rate", "ci95", 100),
            with_margin(agent, "adjusted_win_rate", "adjusted_ci95", 100),
            with_margin(agent, "mean", "mean_ci95"),
            with_margin(agent, "win_regret", "win_regret_ci95", 100),
        ]
        for agent in result["agents"]
    ]
    heads = ["Agent", "Wins % ± 95%", "Adjusted % ± 95%", "Mean ± 95%", "Win regret % ± 95%"]
    return Table(heads, rows)


def _league_blocks(result: dict[str, Any]) -> Blocks:
    """A row for each agent, which starts with its wins against each rival."""
    agents, pairs = result["agents"], iter(result["pairs"])
    head, rate, interval = "Adjusted % ± 95%", "adjusted_win_rate", "adjusted_ci95"
    if agents[0][rate] is None:
        head, rate, interval = "Wins % ± 95%", "win_rate", "ci95"
    numbers = [str(number + 1) for number in range(len(agents))]
    rows = [
        [
            number,
            _labelled(agent),
            *("-" if rival == number else f"{100 * next(pairs)[rate]:z.2f}" for rival in numbers),
            with_margin(agent, rate, interval, 100),
            with_margin(agent, "win_regret", "win_regret_ci95", 100),
        ]
        for number, agent in zip(numbers, agents, strict=True)
    ]
    yield Table(["#", "Agent", *numbers, head, "Win regret % ± 95%"], rows, text_columns=2)
    margins = [abs(end - pair[rate]) for pair in result["pairs"] for end in pair[interval] or ()]
    margin = f", ± {100 * max(margins):.2f} at most" if margins else ""
    yield f"Under each number: the row's wins against that agent, in per cent{margin}."
    yield "The other figures are means over all of an agent's rivals."


def duel_blocks(result: dict[str, Any]) -> Blocks:
    rules, is_league = resolve_rules(result["rules"]), "pairs" in result
    games = f"{result['games']:,} games{' for each pair' * is_league}"
    yield f"{games}; rules {title(rules)}; seed {result['seed']}."
    yield from _league_blocks(result) if is_league else [_duel_table(result)]
    shown = result.get("pairs", result["agents"])
    rates = [rate for agent in shown if (rate := agent["adjusted_win_rate"]) is not None]
    if rates:
        what = "every win rate here is given" if is_league else "the same win rate,"
        yield f"Adjusted: {what} with the luck of the dice taken out."
    if any(not -5e-5 < rate < 1 + 5e-5 for rate in rates):
        yield "It is right on average, so in a short or one-sided duel it can pass 0 or 100."
    if turns := result["regret_turns"]:
        last = f"its last {counted(turns, 'turn')} only (see --regret-turns)"
        part = "the whole game" if turns == len(rules.boxes) else last
        yield f"Win regret: share of the win that its moves lost, in {part}."
    yield from agent_notes(result["agents"])
    if is_league:
        return
    yield Table(
        ["Order of play", "Wins %"],
        [
            [str(order), with_margin(seat, "win_rate", scale=100)]
            for order, seat in enumerate(result["seats"], start=1)
        ],
    )
    heads = bonus_headings(rules)
    rows = [
        [
            heads[name].lower(),
            with_margin(feat, "rate", "rate_ci95", 100),
            with_margin(feat, "lone_win_rate", "lone_win_ci95", 100),
        ]
        for name, feat in result["feats"].items()
        if name in heads
    ]
    if rows:
        yield Table(["On the card", "Players %", "Wins % of the only one with it"], rows)


def exploitability_blocks(result: dict[str, Any]) -> Blocks:
    yield f"Exact shares of the win, at a table of two; rules {rules_title(result)}."
    columns = {
        "exploitability": "Exploitability",
        "best_response_first": "Response first",
        "best_response_second": "Response second",
    }
    rows = [
        [_labelled(agent), *(f"{agent[key]:z.5f}" for key in columns)] for agent in result["agents"]
    ]
    yield Table(["Agent", *columns.values()], rows)
    yield "Response: the share of the rival that does best against it, going first or second."
    yield "Exploitability: their mean, minus a half. It is 0 for perfect play."
    for agent in result["agents"]:
        if agent["by_probabilities"]:
            yield f"{agent['name']}: graded by its probabilities."
    yield from agent_notes(result["agents"])


def exam_blocks(result: dict[str, Any]) -> Blocks:
    agents, count = result["agents"], counted(result["questions"], "question")
    yield f"{count}; rules {rules_title(result)}; exam {result['exam_id']}."
    rates = {"best_move": "Best", "unreadable_reply": "Unreadable", "illegal_move": "Illegal"}
    kinds = [kind.replace("_", " ").capitalize() for kind in agents[0]["by_decision"]]
    rows = [
        [
            agent["name"],
            with_margin(agent, "regret", "regret_ci95"),
            *(_percent(agent[f"{rate}_rate"]) for rate in rates),
            *(with_margin(part, "regret", "regret_ci95") for part in agent["by_decision"].values()),
        ]
        for agent in agents
    ]
    yield Table(["Agent", "Regret ± 95%", *rates.values(), *kinds], rows)
    yield "Regret: points lost a question against the best move. Best: share of best moves."
    yield f"{', '.join(kinds)}: the regret after each roll of a turn."
    yield from _reuse_notes(agents)


def review_blocks(result: dict[str, Any]) -> Blocks:
    target, players = result["target"], result["players"]
    scale, sign = (1, "") if target is None else (100, " %")
    game = (
        "A saved game"
        if result["game"] is None
        else f"Game {result['game']}; seed {result['seed']}"
    )
    yield f"{game}; rules {rules_title(result)}{_goal_words(result)}."

    def cell(figure: float | None, style: str) -> str:
        return "-" if figure is None else f"{scale * figure:{style}}"

    yield Table(
        ["Player", "Score" if result["finished"] else "So far", f"Luck{sign}", f"Regret{sign}"],
        [
            [one["name"], str(one["score"]), cell(one["luck"], "+.2f"), cell(one["regret"], ".2f")]
            for one in players
        ],
    )
    for player in players:
        costliest = [move["words"] for move in player["costliest"][: 1 if players[1:] else None]]
        for words in filter(None, [player["unknown"], player["illegal"], *costliest]):
            yield f"{player['name']}: {words}" if players[1:] else words
