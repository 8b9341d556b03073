import json
import shutil

import pytest

from helpers import TINY, tensorboard
from yahtzee_agents import train
from yahtzee_env import BOXES

pytestmark = pytest.mark.slow


def test_the_real_tensorboard_serves_the_curves_lines_settings_and_game(tiny_run):
    name = "<b>x_y_ *z* [a](b) `c` |"
    shutil.copytree(tiny_run, name)
    run = train("quick", "run", TINY | {"start_from": name})
    validations = json.loads((run / "result.json").read_text())["validations"]
    lines = {"training", "validation", "random", "greedy", "casual", "expert", "optimum"}
    with tensorboard(run) as get:
        tags = get("scalars/tags", lambda tags: tags.keys() == lines | {"."})

        def curve(line, tag, points=2):
            found = get("scalars/scalars", lambda p: len(p) == points, run=line, tag=tag)
            return [point[1] for point in found], [point[2] for point in found]

        assert all("agents/score" in tags[line] for line in lines)
        for line, tag, key in [
            ("validation", "agents/score", "score"),
            ("validation", "agents/regret", "regret"),
            (".", "validation/regret_first_keep", "regret_first_keep"),
            (".", "validation/upper_bonus_rate", "upper_bonus_rate"),
            (".", "validation/yahtzee_rate", "yahtzee_rate"),
        ]:
            assert curve(line, tag) == ([2048, 4096], pytest.approx([v[key] for v in validations]))
        assert curve("optimum", "agents/score") == (
            [0, 4096],
            pytest.approx([253.965] * 2, abs=1e-3),
        )
        assert curve(".", "train/approx_kl", 8)[0] == list(range(512, 4097, 512))
        assert {f"boxes/{box}" for box in BOXES} <= get("scalars/tags")["."].keys()
        assert "validation/scores" in get("histograms/tags")["."]
        assert "sample_game/card" in get("images/tags")["."]
        moves = get("text/text", run=".", tag="sample_game/moves/text_summary")[0]["text"]
        assert moves.count("<td>score ") == 13
        settings = get("text/text", run=".", tag="settings/text_summary")[0]["text"]
    import html

    assert f"<td>{name}</td>" in html.unescape(settings)
    assert "<b>" not in settings
