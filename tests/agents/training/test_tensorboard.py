import html
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from helpers import ROOT, TINY, scalars, sets, stop_at, tensorboard, yahtzee
from yahtzee_agents import resume, train
from yahtzee_agents.support.run_folder import rules_label
from yahtzee_agents.training.charts import Board
from yahtzee_agents.training.recipes import load_recipe
from yahtzee_agents.training.run import create_run, save_start, share_baselines
from yahtzee_env import BOXES, Rules
from yahtzee_env.game.rules import resolve_rules

LEVELS = ("random", "greedy", "casual", "expert", "optimum")
REGRET, SCORE = "agents/classic/regret", "agents/classic/score_without_luck"
OPTIMUM = 253.965


def levels(*groups):
    return {f"~baselines/{group}/{name}" for group in groups for name in LEVELS}


def rows(folder):
    return {path.parent.relative_to(folder).as_posix() for path in Path(folder).rglob("*tfevents*")}


def steps(folder, tag=REGRET):
    return [step for step, _ in scalars(folder)[tag]]


def validations_of(run):
    return json.loads((run / "result.json").read_text())["validations"]


@pytest.mark.slow
def test_the_real_tensorboard_serves_the_curves_lines_settings_and_game(tiny_run):
    name = "<b>x_y_ *z* [a](b) `c` |"
    shutil.copytree(tiny_run, name)
    run = train("quick", "run", TINY | {"start_from": name})
    validations = validations_of(run)
    with tensorboard(run) as get:
        tags = get("scalars/tags", lambda tags: tags.keys() == levels("classic") | {"."})

        def curve(line, tag):
            found = get("scalars/scalars", lambda p: p and p[-1][1] == 4096, run=line, tag=tag)
            return {step: value for _, step, value in found}

        by_colour = get("../runs")
        assert (by_colour[0], by_colour[-1]) == ("~baselines/classic/random", ".")
        for line in tags:
            close_up = [f"{REGRET}_under_10"] * line.endswith(("expert", "optimum"))
            assert sorted(tags[line])[: 2 + len(close_up)] == [REGRET, *close_up, SCORE]
        for key in ("score", "regret", "regret_first_keep", "upper_bonus_rate", "yahtzee_rate"):
            drawn = curve(".", f"validation/classic/{key}")
            assert [drawn[2048], drawn[4096]] == pytest.approx([v[key] for v in validations])
        assert curve(".", REGRET) == curve(".", "validation/classic/regret")
        for line in tags:
            fair = {step: OPTIMUM - regret for step, regret in curve(line, REGRET).items()}
            assert curve(line, SCORE) == pytest.approx(fair, abs=1e-3)
        assert set(curve("~baselines/classic/optimum", REGRET).values()) == {0}
        assert curve("~baselines/classic/expert", SCORE)[0] == pytest.approx(247.6, abs=0.5)
        assert list(curve(".", "train/approx_kl")) == list(range(512, 4097, 512))
        assert {f"boxes/classic/{box}" for box in BOXES} <= get("scalars/tags")["."].keys()
        assert "validation/classic/scores" in get("histograms/tags")["."]
        assert "sample_game/card" in get("images/tags")["."]
        moves = get("text/text", run=".", tag="sample_game/moves/text_summary")[0]["text"]
        assert moves.count("<td>score ") == 13
        settings = get("text/text", run=".", tag="settings/text_summary")[0]["text"]
    assert f"<td>{name}</td>" in html.unescape(settings)
    assert "<b>" not in settings


@pytest.mark.slow
def test_runs_have_a_row_each_and_share_the_baselines_of_their_rules(monkeypatch, tmp_path):
    assert "  tensorboard --logdir runs\n" in yahtzee("train", "quick", *sets(TINY)).out
    [first] = Path("runs").glob("quick-seed0-*")
    official = train("quick", None, TINY | {"rules": "official", "seed": 2})
    assert official.name.startswith("quick-official-seed2-")
    more = {"total_timesteps": 25_600, "validation_games": 2}
    longer = create_run(load_recipe("quick", TINY | more), "runs/a/long")
    monkeypatch.chdir(first)
    resume(tmp_path / longer)
    monkeypatch.chdir(tmp_path)
    assert rows("runs") == {first.name, official.name, "a/long"} | levels("classic", "official")
    shared = scalars(first).keys() & scalars(official).keys()
    assert {tag.split("/")[0] for tag in shared} == {"train", "rollout", "time"}
    assert (len(steps(longer)), len(validations_of(longer))) == (40, 2)
    for row in levels("classic"):
        line = steps(Path("runs", row))
        assert (line[0], line[-1], line) == (0, 25_600, sorted(set(line)))
        assert len(line) > 40


@pytest.mark.slow
@pytest.mark.parametrize(("points", "drawn"), [(0, [2048, 4096]), (4, [1024, 2048, 3072, 4096])])
def test_chart_points_fill_in_between_validations_and_change_no_weight(tiny_run, points, drawn):
    run = train("quick", "run", TINY | {"chart_points": points})
    assert steps(run) == drawn
    assert len({(one / "weights.safetensors").read_bytes() for one in (run, tiny_run)}) == 1


def test_runs_that_start_at_once_draw_each_level_once():
    ends = [3000, 1000, 8000, 8000, 5000, 2000] * 2
    board = Board(Path("runs/x"), Rules(), versus="")
    with ThreadPoolExecutor(len(ends)) as pool:
        list(pool.map(board.draw_baselines, ends))
    line = steps("runs/~baselines/classic-versus/even", "agents/classic-versus/win_rate")
    assert (line[-1], line) == (8000, sorted(set(line)))


@pytest.mark.slow
def test_a_run_elsewhere_keeps_its_baselines_to_itself(tmp_path):
    run = train("quick", "theirs/runs/mine", TINY)
    assert rows(run) == levels("classic") | {"."}
    assert [*tmp_path.glob("*"), *tmp_path.glob("*/*/*")] == [tmp_path / "theirs", tmp_path / run]


@pytest.mark.slow
def test_a_sweeps_runs_share_one_set_even_if_they_are_trained_elsewhere():
    recipe = load_recipe("quick", TINY)
    here, away = (create_run(recipe, f"s/{name}/seed-0") for name in "ab")
    save_start(away)
    share_baselines(Path("s"), [here, away])
    resume(here)
    shutil.copytree(resume(shutil.copytree(away, "worker")), away, dirs_exist_ok=True)
    assert rows("s") == {"a/seed-0", "b/seed-0"} | levels("classic")


def test_any_rules_give_a_short_safe_label_of_their_own():
    names = ["a b", "a-b", "../A", "é" * 40]
    texts = ["classic", "joker=free", "base=yatzy, in_order=true", "base=yatzy, rolls=4"]
    texts = [resolve_rules(one) for one in texts + [{"boxes": {name: {}}} for name in names]]
    labels = {rules_label(text) for text in texts}
    assert len(labels) == len(texts)
    assert all(len(label) < 32 and label.replace("-", "").isalnum() for label in labels)


@pytest.mark.slow
@pytest.mark.parametrize("fast", [False, True], ids=["python loader", "fast loader"])
def test_a_running_tensorboard_stays_right_through_crashes(tiny_run, fast):
    run = create_run(load_recipe("quick", TINY), "runs/run")
    expected = scalars(tiny_run)[REGRET]
    with tensorboard("runs", fast) as get:

        def wait_for(points):
            def ready(found):
                return [(step, value) for _, step, value in found] == points

            get("scalars/scalars", ready, run="run", tag=REGRET)

        # A second Ctrl-C leaves events past the checkpoint, as a crash does.
        for stop, presses in [(1024, 1), (2048, 2), (3072, 2)]:
            with pytest.raises(KeyboardInterrupt):
                resume(run, stop_at(stop, presses))
            with max(run.glob("events.*")).open("ab") as file:
                file.write(b"\x30\0\0")  # a record that the crash cut short
            wait_for(expected[: stop // 512])
        resume(run)
        wait_for(expected)
    assert scalars(run)[REGRET] == expected


@pytest.mark.slow
def test_released_runs_still_show_and_go_on_in_todays_charts():
    for name in ("run", "stopped-versus-run"):
        shutil.copytree(ROOT / "tests/released" / name, f"runs/{name}")
    with tensorboard("runs") as get:
        old = get("scalars/scalars", run="run/validation", tag="agents/regret")
        for name, tag in [
            ("run", "agents/official/regret"),
            ("stopped-versus-run", "agents/official-versus/win_rate"),
        ]:
            key, run = tag.split("/")[-1], resume(resume(f"runs/{name}"))
            found = get("scalars/scalars", lambda p: p and p[-1][1] == 4096, run=name, tag=tag)
            drawn = [value for _, step, value in found if step in (2048, 4096)]
            assert drawn == pytest.approx(
                [v.get(f"adjusted_{key}", v[key]) for v in validations_of(run)]
            )
        assert get("scalars/scalars", run="run/validation", tag="agents/regret") == old
