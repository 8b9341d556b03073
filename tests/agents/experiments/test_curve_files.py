from pathlib import Path

import pytest

from any_game import HOUSE
from yahtzee_agents.evaluation.validation import Track
from yahtzee_agents.experiments.curve_files import read_curves
from yahtzee_agents.experiments.pictures import across_seeds
from yahtzee_agents.training.curves import Curve, curves_csv
from yahtzee_env.game.rules import resolve_rules
from yahtzee_env.support.errors import InputError

CLEAN = "learner,game,steps,regret\nCafé net,tiny,1000,12.5\nCafé net,tiny,250000,0.125\n"


def read(content, *rules, **columns):
    Path("c.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_curves(Path("c.csv"), *rules, columns=columns)


@pytest.mark.filterwarnings("ignore:.*read as Windows-1252")
@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r").encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ",").replace("000;", ".000;"),
        CLEAN.replace("250000", '"250,000"').replace("é ", "e\u0301\xa0", 1),
        "My runs,,\n\nStep, Regret, Notes, Rules, Agent\n2.50E+05, .125, x, Tiny, Café net\n,,\n"
        "500, , only a loss, tiny, Café net\n1000.0, 12.5, , tiny, Café net\n",
    ],
    ids=range(7),
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(content):
    points = [{"steps": 1000, "regret": 12.5}, {"steps": 250_000, "regret": 0.125}]
    assert read(content) == [Curve("Café net", Track(resolve_rules("tiny")), points=points)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("steps,regret\n1,2", "no column called game"),
        ("game,steps,loss\ntiny,1,2", "regret or score"),
        ("game,steps,step,regret\ntiny,1,1,2", "two columns give steps"),
        ("game;steps;regret\ntiny;1.000;2", "line 2: steps '1.000' may be 1 or 1000"),
        ("game;steps;regret\ntiny;1;2,5\ntiny;2;1.5", "line 3: regret must be a number"),
        ("game,steps,regret\ntiny,250,000,2", "line 2 has more cells"),
        ("game,steps,regret\ntiny,1,2\ntiny,1,3", "line 3: .*column called seed"),
        ("game,seed,steps,regret\ntiny,0,1,2\ntiny,,2,3", "line 3: seed is empty"),
        ("game,steps,regret\ntiny,,2", "steps is empty"),
        ("game,steps,regret\ntiny,1.5,2", "whole number"),
        ("game,steps,regret\ntiny,1,-2", "regret must be from 0"),
        ("game,steps,regret\ntinny,1,2", "line 2: .*Did you mean 'tiny'"),
        ("game,steps,regret,final\ntiny,1,2,maybe", "yes or no"),
        ("game,steps,regret,kind\ntiny,1,2,model", "Unknown kind"),
        ("game,global_step,num_timesteps,regret\ntiny,1,2,3", "choose with --column steps="),
        (
            "My runs\ngame;epoch;regret\ntiny;1;2",
            "'game', 'epoch', 'regret'. Name the column of st",
        ),
        ("Title,,,\nt,l,r\n0.1,8,13", "SB3's Monitor"),
        ("Step,global_step,game,regret\n1,12k,tiny,2", "line 2: steps must be a number"),
        ("", "It is empty"),
        (b"PK\3\4", "Save the sheet as CSV"),
    ],
)
def test_a_faulty_or_ambiguous_file_is_refused_with_its_line(content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def steps_read(header, *rows, **columns):
    lines = [f"{header},game,regret", *(f"{row},tiny,1" for row in rows)]
    (curve,) = read("\n".join(lines), **columns)
    return [point["steps"] for point in curve.points]


@pytest.mark.parametrize("other", ["global_step", "num_env_steps_sampled", "timesteps_total"])
@pytest.mark.parametrize("own", ["Step", "_step"])
def test_a_step_that_counts_rows_gives_way_to_the_column_that_counts_steps(own, other):
    with pytest.warns(UserWarning, match=f"read from '{other}'.*--column steps="):
        assert steps_read(f"{own},{other}", "1,125000", "2,250000") == [125_000, 250_000]


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    ("header", "rows", "columns"),
    [
        ("Step,global_step", ["10,10", "20,20"], {}),
        ("Step,gradient_steps", ["10,1", "20,2"], {}),
        ("Step,total_timesteps", ["10,500", "20,500"], {}),
        ("Step,steps_per_second", ["10,800.5", "20,900.5"], {}),
        ("Step,step_name", ["10,a", "20,b"], {}),
        ("steps,global_step", ["10,100", "20,200"], {}),
        ("epoch,global_step", ["1,10", "2,20"], {}),
        ("Step,global_step", ["10,100", "20,200"], {"steps": "step"}),
        ("Step,_step", ["1,10", "2,20"], {"steps": "_step"}),
        ("Step,frames", ["1,10", "2,20"], {"steps": "frames"}),
    ],
)
def test_the_right_column_of_steps_is_read_without_a_note(header, rows, columns):
    assert steps_read(header, *rows, **columns) == [10, 20]


def test_a_spreadsheets_total_is_no_point():
    content = "Wall time,Step,Value\n1.5,10,3\n2.5,20,1\nTotal,30,4"
    (curve,) = read(content, Track(resolve_rules("tiny")), regret="Value")
    assert curve.points == [{"steps": 10, "regret": 3}, {"steps": 20, "regret": 1}]


def test_a_files_own_game_comes_before_the_default():
    assert str(read(CLEAN, Track(resolve_rules("mini")))[0].track) == "tiny"
    with pytest.raises(InputError, match="line 3: game is empty"):
        read("game,steps,regret\ntiny,1,2\n,2,1", Track(resolve_rules("mini")))


def test_curves_with_any_names_and_rules_survive_a_round_trip():
    point = {"steps": 10**12 + 1, "cpu_seconds": 1.5, "regret": 1e-5}
    curves = [
        Curve(
            '=1+"é";', Track(resolve_rules(HOUSE)), "imitation", "3", [point], point | {"margin": 2}
        ),
        Curve("007", Track(resolve_rules("joker=free")), "heuristic", final={"score": 3}),
    ]
    Path("c.csv").write_bytes(curves_csv(curves))
    assert read_curves(Path("c.csv")) == curves
    assert "\"'=1+" in Path("c.csv").read_text(encoding="utf-8")


def test_seeds_are_interpolated_and_averaged_over_the_steps_that_all_cover():
    def seed(*points):
        return [dict(zip(("steps", "cpu_seconds", "regret"), p, strict=True)) for p in points]

    seeds = [seed((0, 0, 10), (40, 4, 2)), seed((10, 3, 6), (30, 9, 2), (90, 27, 1))]
    line = across_seeds(seeds, "cpu_seconds", "regret")
    assert [(place, mean.value) for place, mean in line[:2]] == [(2, 7), (6, 3)]
    assert len(line) == 3
    assert line[0][1].ci95 == pytest.approx((7 - 12.706, 7 + 12.706))
