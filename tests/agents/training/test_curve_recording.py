import time
from pathlib import Path

import numpy as np
import pytest

from helpers import files_limited_to, scalars
from yahtzee_agents import Charts, evaluate
from yahtzee_agents.evaluation.validation import Track
from yahtzee_agents.experiments.curve_files import read_curves
from yahtzee_agents.training.curves import CurveLog
from yahtzee_env import InputError, Rules, resolve_rules


def first_legal(observations, masks):
    return masks.argmax(axis=1)


@pytest.fixture
def spend(monkeypatch):
    """The process's clock moves only when this is called."""
    spent = [100.0]
    monkeypatch.setattr(time, "process_time", lambda: sum(spent))
    return spent.append


def times():
    (curve,) = read_curves(Path("mine/curve.csv"))
    return [(point["steps"], point["cpu_seconds"]) for point in curve.points]


def test_cpu_time_includes_training_and_excludes_all_grading(spend):
    def slow(observations, masks):
        spend(50)
        return first_legal(observations, masks)

    charts, other = Charts("mine", "tiny", games=2), Charts("other", "tiny", games=2)
    for step in (10, 20):
        spend(3)
        other.record(slow, step)
        charts.record(slow, np.int64(step))
    assert times() == [(10, 3), (20, 6)]


def test_a_loop_that_goes_back_to_a_checkpoint_keeps_its_time_up_to_there(spend):
    charts = Charts("mine", "tiny", games=2)
    for step in (10, 20, 30):
        spend(1)
        charts.record(first_legal, step)
    resumed, before = (
        Charts("mine", "tiny", games=2, resume=True),
        Path("mine/curve.csv").read_bytes(),
    )
    spend(5)
    resumed.record(first_legal, 20)
    assert times() == [(10, 1), (20, 6)]
    resumed.record(first_legal, 30)
    assert [path.read_bytes() for path in Path("mine").glob("curve-replaced-*.csv")] == [before]


@pytest.mark.parametrize("rival", [None, "random"])
def test_a_second_run_in_a_folder_is_refused_and_changes_nothing(rival):
    first, made_early = (Charts("mine", "tiny", games=2, rival=rival) for _ in range(2))
    first.record(first_legal, 10)
    before = {path: path.read_bytes() for path in Path("mine").glob("*.*")}
    with pytest.raises(InputError, match="another run's charts"):
        Charts("mine", "tiny", games=2, rival=rival)
    with pytest.raises(InputError, match="another run's charts"):
        made_early.record(first_legal, 20)
    with pytest.raises(InputError, match="comes before the last point"):
        first.record(first_legal, 0)
    assert {path: path.read_bytes() for path in Path("mine").glob("*.*")} == before


def test_an_estimate_that_luck_carried_past_a_chance_of_one_is_stored_as_one():
    CurveLog(path := Path("curve.csv"), Track(Rules(), 100)).add(1, {"regret": 1.02})
    assert read_curves(path)[0].points[0]["regret"] == 1


def test_the_final_grading_equals_evaluate_and_is_dropped_if_training_goes_on():
    charts = Charts("mine", "tiny", games=2)
    seen = charts.record("random", 10)
    final = Charts("mine", "tiny", resume=True).finish("random", 10)
    (agent,) = evaluate("random", 5000, seed=314159, rules="tiny")["agents"]
    assert (final["regret"], final["score"]) == (agent["regret"], agent["mean"])
    assert final["regret"] + final["margin"] == pytest.approx(agent["regret_ci95"][1])
    (curve,) = read_curves(Path("mine/curve.csv"))
    kept = curve.points[0]["regret"], curve.final["regret"]
    assert kept == pytest.approx((seen["regret"], final["regret"]), rel=1e-5)
    Charts("mine", "tiny", games=2, resume=True).record("random", 20)
    assert read_curves(Path("mine/curve.csv"))[0].final is None


def test_replacing_a_point_keeps_the_points_of_another_game_in_the_file():
    tiny, other = (
        Charts("mine", rules, games=2, resume=True) for rules in ("tiny", "base=tiny, rolls=1")
    )
    for charts, step in [(tiny, 1), (other, 1), (other, 2), (tiny, 1)]:
        charts.record(first_legal, step)
    assert [len(curve.points) for curve in read_curves(Path("mine/curve.csv"))] == [1, 2]


@pytest.mark.parametrize("failed", [30, 5], ids=["appending", "rewriting"])
def test_a_full_disk_loses_only_the_point_that_did_not_fit(failed):
    log = CurveLog(path := Path("mine/curve.csv"), Track(Rules()))
    for step in (10, 20):
        log.add(step, {"regret": 12.5})
    before = path.read_bytes()
    room = len(before) + 20 if failed > 20 else 20
    with files_limited_to(room), pytest.raises(OSError, match="too large"):
        log.add(failed, {"regret": 12.5})
    assert path.read_bytes() == before
    log.add(40, {"regret": 12.5})
    assert [step for step, _ in times()] == [10, 20, 40]


def test_charts_go_on_after_a_full_disk():
    charts = Charts("mine", "tiny", total_steps=10)
    charts.log({"loss": 1}, 1)
    (file,) = Path("mine").glob("events.*")
    with files_limited_to(file.stat().st_size + 20), pytest.raises(OSError, match=file.name):
        charts.log({"loss": 2}, 2)
    charts.log({"loss": 3}, 3)
    assert scalars("mine")["loss"] == [(1, 1), (3, 3)]


@pytest.mark.parametrize(("lost", "kept"), [(2, [10, 20, 30]), (12, [10, 30]), (30, [10, 30])])
def test_a_row_that_a_crash_left_unfinished_is_dropped(lost, kept):
    path = Path("mine/curve.csv")
    for step in (10, 20):
        CurveLog(path, Track(Rules())).add(step, {"regret": 12.5, "score": 200.5})
    path.write_bytes(path.read_bytes()[:-lost])
    CurveLog(path, Track(Rules())).add(30, {"regret": 12.5})
    assert [step for step, _ in times()] == kept


def test_a_game_whose_boxes_are_not_ascii_gets_one_byte_order_mark():
    track, path = Track(resolve_rules({"boxes": {"één": {}}})), Path("mine/curve.csv")
    for steps in (10, 20), (30, 40):
        log = CurveLog(path, track)
        for step in steps:
            log.add(step, {"regret": 1})
    assert path.read_text(encoding="utf-8").rfind("\ufeff") == 0
    assert [step for step, _ in times()] == [10, 20, 30, 40]


@pytest.mark.parametrize("resume", [False, True])
def test_a_users_own_curve_file_is_refused(resume):
    Path("mine").mkdir()
    Path("mine/curve.csv").write_text(own := "game,steps,regret,loss\ntiny,1,2,3\n")
    with pytest.raises(InputError, match=r"curve\.csv"):
        Charts("mine", "tiny", games=2, resume=resume)
    assert Path("mine/curve.csv").read_text() == own


def test_charts_against_a_rival_write_no_curve_and_refuse_a_final_grading():
    charts = Charts("mine", "tiny", games=2, rival="random")
    charts.record(first_legal, 1)
    with pytest.raises(ValueError, match="use duel"):
        charts.finish(first_legal, 1)
    assert not Path("mine/curve.csv").exists()
