import numpy as np
import pytest

from helpers import EVERY_RULES, ROOT, box, card_without, python, start, within
from yahtzee_agents import evaluate, load_agent
from yahtzee_agents.players.loading import BUILT_IN
from yahtzee_agents.players.protocol import Player
from yahtzee_agents.training.recipes import load_recipe
from yahtzee_env import Rules
from yahtzee_env.env.games import Games
from yahtzee_env.game.position import Position, place
from yahtzee_env.text.notation import describe_move

HEURISTIC = ["random", "greedy", "casual", "expert"]


def choice(name, dice, rolls_left, card, rules="classic"):
    _, observation, info = start(rules, dice=dice, rolls_left=rolls_left, card=card)
    action = load_agent(name, rules).act(observation[None], info["action_mask"][None])[0]
    return describe_move(action, Position(tuple(sorted(dice))), with_points=False)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*has no weights")
@pytest.mark.parametrize("rules", EVERY_RULES, ids=str)
@pytest.mark.parametrize("name", [*HEURISTIC, "optimal", "ppo"])
def test_agents_play_legally_under_every_rules_jokers_included(name, rules):
    games, player = Games(120, rules), Player(name, load_agent(name, rules, seed=0))
    games.seed(0)
    games.restart()
    for game in range(60):
        card = card_without("ones", "fours", "full_house") if game % 5 else {}
        position = Position((game % 6 + 1,) * 5, game % 3, card | {"yahtzee": game // 30 * 50})
        place(position, games.book, games.states[game, 0])
    for _ in range(39):
        games.move(player.choose(games))
    assert games.finished().all()


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_agent_scores_a_forced_zero_and_returns_0_for_a_finished_game(name):
    env, observation, info = start(dice=[6, 1, 3, 1, 4], rolls_left=0, card=card_without("yahtzee"))
    finished, *_, last = env.step(box("yahtzee"))
    masks = np.array([info["action_mask"], last["action_mask"]])
    assert load_agent(name).act(np.array([observation, finished]), masks).tolist() == [42, 0]


@pytest.mark.parametrize(
    ("dice", "rolls_left", "card", "move"),
    [
        ([1, 1, 1, 3, 4], 0, {}, "score in ones"),
        ([2, 2, 2, 5, 6], 2, {}, "keep 2 2 2"),
        ([2, 3, 4, 5, 5], 2, {}, "keep 2 3 4 5"),
        ([1, 2, 2, 4, 6], 0, {}, "score in twos"),
        ([1, 3, 5, 6, 6], 0, {}, "score in chance"),
        (
            [2, 2, 3, 5, 6],
            0,
            card_without("yahtzee", "large_straight", "sixes"),
            "score in yahtzee",
        ),
    ],
)
def test_casual_follows_the_familys_rules_of_thumb(dice, rolls_left, card, move):
    assert choice("casual", dice, rolls_left, card) == move


def test_greedy_ignores_the_upper_bonus_and_expert_does_not():
    position = [1, 1, 1, 5, 6], 0, card_without("ones", "chance", fours=12, fives=25, sixes=24)
    assert choice("greedy", *position) == "score in chance"
    assert choice("expert", *position) == "score in ones"


@pytest.mark.slow
def test_baselines_score_as_stated_and_as_their_regret_says():
    result = evaluate(HEURISTIC, games=6000, seed=11, rules="official")
    agents = {agent["name"]: agent for agent in result["agents"]}
    for agent in agents.values():
        margin = np.hypot(np.diff(agent["ci95"]), np.diff(agent["regret_ci95"]))[0] / 2
        assert result["optimum"] - agent["regret"] == pytest.approx(agent["mean"], abs=1.5 * margin)
    assert within(agents["greedy"]["mean"], 218, agents["greedy"]["ci95"])
    assert agents["expert"]["ci95"][0] > 240
    means = [agents[name]["mean"] for name in HEURISTIC]
    assert means == sorted(means)


@pytest.mark.slow
def test_optimal_play_has_the_published_statistics():
    games = 40_000
    (agent,) = evaluate("optimal", games, rules=Rules("free", None))["agents"]
    boxes = [1.88, 5.28, 8.57, 12.16, 15.69, 19.19, 21.66, 13.10, 22.59, 29.46, 32.71, 16.87, 22.01]
    assert (agent["regret"], agent["best_move_rate"]) == (0, 1)
    assert within(agent["mean"], 254.5896, agent["ci95"])
    assert agent["std"] == pytest.approx(59.61, abs=1.2)
    assert agent["median"] == pytest.approx(248, abs=1)
    assert agent["upper_bonus_rate"] == pytest.approx(0.6812, abs=0.008)
    assert agent["yahtzee_rate"] == pytest.approx(0.3374, abs=0.008)
    assert list(agent["box_means"].values()) == pytest.approx(boxes, rel=0.025)


@pytest.mark.slow
@pytest.mark.parametrize(("rules", "stated"), [("classic", 0.66), ("official", 0.53)])
def test_the_shipped_ppo_has_the_regret_that_the_manual_states(rules, stated):
    (agent,) = evaluate("ppo", 4000, seed=12, rules=rules)["agents"]
    assert within(agent["regret"], stated, agent["regret_ci95"])
    assert agent["regret_ci95"][1] < 0.75


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rules", "stated"),
    [("tiny", 0.26), ("mini", 0.80), ("yacht", 1.60), ("yatzy", 2.13), ("maxi", 3.12)],
)
def test_the_other_presets_ppo_has_the_regret_that_the_manual_states(rules, stated):
    (agent,) = evaluate("ppo", 2000, seed=12, rules=rules)["agents"]
    assert within(agent["regret"], stated, agent["regret_ci95"])


def test_the_shipped_weights_are_small_and_come_from_the_shipped_recipes():
    folder = ROOT / "agents/yahtzee_agents/trained"
    sizes = {path: path.stat().st_size for path in folder.glob("*/*")}
    ppos = {path: n for path, n in sizes.items() if path.parent.name.startswith("ppo")}
    yahtzees = [n for path, n in ppos.items() if path.parent.name.endswith(("classic", "official"))]
    tables = [n for path, n in ppos.items() if path.match("ppo-versus-[tm]in[yi]/*")]
    maxi = [n for path, n in ppos.items() if path.parent.name == "ppo-maxi"]
    assert sum(yahtzees) < 5_000_000
    assert sum(tables) < 500_000
    assert sum(maxi) < 1_500_000
    assert sum(ppos.values()) - sum(yahtzees) - sum(tables) - sum(maxi) < 1_500_000
    assert sum(sizes.values()) < 15_000_000
    small_ppo = {"net_arch": [64, 64], "validations": 1}
    small_td = {"validations": 1, "validation_games": 200}
    on_maxi = {"rules": "maxi", "validations": 3, "validation_games": 2000}
    shorter_best = {
        "total_timesteps": 3e7,
        "batch_size": 4096,
        "learning_rate": 5e-3,
        "warmup": 0.005,
    }
    recipes = {
        "ppo-official": load_recipe("best"),
        "ppo-classic": load_recipe("best-classic"),
        "ppo-versus-official": load_recipe("versus", {"rules": "official"}),
        "ppo-versus-classic": load_recipe("versus"),
        **{f"ppo-{name}": load_recipe(name) for name in ("tiny", "mini")},
        **{f"ppo-{name}": load_recipe("default", {"rules": name}) for name in ("yacht", "yatzy")},
        "td-official": load_recipe("td-best"),
        "td-classic": load_recipe("td-best-classic"),
        "td-tiny": load_recipe("td", {"rules": "tiny", "total_timesteps": 600_000}),
        "td-mini": load_recipe("td", {"rules": "mini", "total_timesteps": 1_500_000}),
        "td-yacht": load_recipe("td", {"rules": "yacht"}),
        "td-yatzy": load_recipe(
            "td", {"rules": "yatzy", "bonus_chances": True, "validations": 2, "chart_points": 0}
        ),
        "td-maxi": load_recipe(
            "td-best", on_maxi | {"total_timesteps": 9e6, "bonus_chances": True}
        ),
        "ppo-maxi": load_recipe("best", on_maxi | shorter_best),
        "td-versus-official": load_recipe("td-versus", {"rules": "official", "search_turns": 6}),
        "td-versus-classic": load_recipe(
            "td-versus", {"search_turns": 6, "total_timesteps": 5e6, "validations": 2}
        ),
        "ppo-versus-tiny": load_recipe(
            "versus", small_ppo | {"rules": "tiny", "total_timesteps": 3e6, "last_turns": 4}
        ),
        "ppo-versus-mini": load_recipe(
            "versus", small_ppo | {"rules": "mini", "total_timesteps": 6e6}
        ),
        "td-versus-tiny": load_recipe(
            "td-versus", small_td | {"rules": "tiny", "total_timesteps": 1e6}
        ),
        "td-versus-mini": load_recipe(
            "td-versus", small_td | {"rules": "mini", "total_timesteps": 3e6}
        ),
    }
    assert set(recipes) == {path.parent.name for path in sizes}
    for name, recipe in recipes.items():
        trained_on = {"threads": 1}  # which changes no weights
        assert load_recipe(folder / name / "recipe.yaml") == recipe.model_copy(update=trained_on)


def test_under_other_rules_ppo_says_whose_weights_it_uses():
    with pytest.warns(UserWarning, match="uses those for official"):
        load_agent("PPO", Rules("free", None))


@pytest.mark.slow
def test_the_heuristics_load_neither_the_solver_nor_torch():
    code = f"""
import sys, yahtzee_agents
[yahtzee_agents.load_agent(name) for name in {HEURISTIC}]
print([name for name in ("torch", "yahtzee_env.solver") if name in sys.modules])"""
    assert python(code).stdout.strip() == "[]"
