import contextlib
import json
import os
import re
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from helpers import ROOT, YAHTZEE, refusal, yahtzee
from yahtzee_agents import load_model, play_game
from yahtzee_agents.play.game import resumed_game
from yahtzee_agents.play.match import Match, read_game
from yahtzee_env import BOXES
from yahtzee_env.support.errors import InputError

SAVED = ROOT / "tests/released/game.json"
in_a_terminal = pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")


def play(*arguments, typed):
    status, out, err = yahtzee("play", *arguments, typed="".join(f"{line}\n" for line in typed))
    assert status == 0, err
    return out


def match(path="yahtzee-game.json"):
    return Match(read_game(Path(path)))


def terminal(*arguments, **environment):
    import pexpect

    arguments = [*YAHTZEE[1:], "play", *arguments, "--pause", "0"]
    environment = os.environ | {"TERM": "dumb"} | environment
    return pexpect.spawn(YAHTZEE[0], arguments, env=environment, encoding="utf-8", timeout=120)


def follow_hints(game, turns=1000):
    """Play by the hints for some turns, and return all that was shown."""
    shown = ""
    game.delaybeforesend = None
    while turns and game.expect([r"> $", r"The winner is|share the win|Final score"]) == 0:
        shown += game.before
        if "Press Enter" in game.before.splitlines()[-1]:
            turns -= 1
            game.sendline("")
        elif hint := re.search(r"Best for points: (.*)\r", game.before):
            game.sendline(hint[1])
        else:
            game.sendline("hint")
    return shown + game.before + game.after


@in_a_terminal
@pytest.mark.slow
def test_a_family_plays_a_whole_game_in_80_plain_columns():
    game = terminal("Ann", "Zoë", "Casual", "--seed", "1", NO_COLOR="1")
    shown = follow_hints(game) + game.read()
    game.close()
    assert game.exitstatus == 0
    assert max(map(len, shown.splitlines())) <= 80
    assert "\x1b" not in shown
    assert shown.count("Casual: turn") == 13
    scores = dict(
        zip(["Ann", "Zoë", "Casual"], (p.score for p in match().positions()), strict=True)
    )
    assert f"The winner is {max(scores, key=scores.get)}, with {max(scores.values())}" in shown
    verdicts = re.findall(
        r"(\w+): ([\d.]+) ([+-]) ([\d.]+) \w+ luck - ([\d.]+) regret = (\d+)", shown
    )
    assert [float(regret) > 0 for *_, regret, _ in verdicts] == [False, False, True]
    for name, optimum, sign, luck, regret, score in verdicts:
        assert float(optimum) + float(sign + luck) - float(regret) == pytest.approx(scores[name])
        assert int(score) == scores[name]
    assert "Best was" in shown


@in_a_terminal
@pytest.mark.slow
def test_a_game_goes_on_unchanged_after_ctrl_c_and_a_crash():
    whole = terminal("Ann", "expert", "--rules", "tiny", "--seed", "2", "--save", "whole.json")
    follow_hints(whole)
    whole.close()
    game = terminal("Ann", "expert", "--rules", "tiny", "--seed", "2", "--save", "my game.json")
    follow_hints(game, turns=2)
    game.expect("Ann> ")
    game.sendintr()
    assert "yahtzee play --resume 'my game.json'" in game.read()
    game = terminal("--resume", "my game.json")
    follow_hints(game, turns=2)
    game.kill(signal.SIGKILL)
    game.wait()
    game = terminal("--resume", "my game.json")
    follow_hints(game)
    game.close()
    assert Path("my game.json").read_text() == Path("whole.json").read_text()


def test_a_mistyped_entry_changes_nothing_and_the_end_of_input_saves():
    out = play("--seed", 0, typed=["keep 9", "fool house", "", "undo", "help", "boxes", "card"])
    assert "Do you mean: score 0 in full house?" in out
    assert "--resume yahtzee-game.json" in out
    assert (match().moves, match().positions()[0].rolls_left) == ([], 2)


def test_undo_takes_back_a_box_but_never_a_roll():
    out = play("--seed", 0, typed=["roll all", "undo", "chance", "undo", "ones", "", "undo"])
    assert out.count("The dice are rolled") == 2
    assert [move.action for move in match().moves] == [0, 31]
    dice = match().moves[1].position.dice
    assert f"{' + '.join(map(str, dice))} = {sum(dice)} in chance" in out


def test_a_new_game_never_overwrites_a_saved_one():
    play(typed=["chance"])
    play(typed=["quit"])
    assert (len(match().moves), len(match("yahtzee-game-2.json").moves)) == (1, 0)


def test_with_real_dice_it_keeps_the_score_and_any_entry_can_be_undone():
    typed = ["44456", "keep 4 4 4", "1 2 3 5 6", "1 4", "4 4 4 4 4", "yahtzee"]
    typed += ["final 66666", "keep 6", "ones", "undo", "sixes", "1 2 3 4 5"]
    out = play("Ann", "expert", "--own-dice", typed=typed)
    assert "You kept 4 4 4" in out
    assert "no rolls left, so pick a box" in out
    assert "Total: 50 + 30 + 100 = 180." in out
    assert match().positions()[0].card == {"yahtzee": 50, "sixes": 30}
    out = play("--resume", "yahtzee-game.json", typed=["undo"] * 12)
    assert out.count("Taken back") == 9
    assert match().saved.steps == []


@pytest.mark.slow
def test_equal_totals_share_the_win():
    out = play(
        "Ann", "Ann", "--own-dice", typed=[x for box in BOXES for x in ["12346", box] * 2] + [""]
    )
    assert "Ann and Ann 2 share the win, with 62 points each" in out


def test_a_saved_game_cannot_run_code_unless_the_user_names_it():
    Path("rival.py").write_text(
        "import pathlib, yahtzee_agents\npathlib.Path('ran').touch()\n"
        "def make(rules): return yahtzee_agents.load_agent('greedy', rules)"
    )
    Path("g.json").write_text(
        SAVED.read_text().replace('"agent": "expert"', '"agent": "rival:make"')
    )
    assert "runs code" in refusal("play", "--resume", "g.json")
    assert not Path("ran").exists()
    play("--resume", "g.json", "rival:make", typed=[])
    assert Path("ran").exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_game_saved_again_on_windows_is_the_same_game(encoding):
    text = SAVED.read_text().replace("\n", "\r\n\r\n").replace("official", "Official")
    Path("g.json").write_bytes(text.encode(encoding))
    assert read_game(Path("g.json")) == read_game(SAVED)


def test_a_newer_format_is_refused_and_left_alone():
    Path("g.json").write_text(text := SAVED.read_text().replace('_version": 1', '_version": 4'))
    assert "Upgrade" in refusal("play", "--resume", "g.json")
    assert Path("g.json").read_text() == text


values = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 50) | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=5),
    max_leaves=5,
)


@pytest.mark.slow
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data())
def test_any_edit_of_a_saved_game_gives_a_sound_game_or_a_clear_error(data):
    game = json.loads(SAVED.read_text())
    part = data.draw(st.sampled_from([game, *game["players"], *game["steps"]]))
    part[data.draw(st.sampled_from(sorted(part)))] = data.draw(values)
    text = json.dumps(game)
    Path("g.json").write_text(text[: data.draw(st.just(len(text)) | st.integers(0, len(text)))])
    with contextlib.suppress(InputError), resumed_game(Path("g.json"), [], False) as opened:
        resumed = opened.match
        assert sum(len(p.card) for p in resumed.positions()) == sum(
            m.action > 30 for m in resumed.moves
        )


def at_the_prompt(monkeypatch, action, **arguments):
    """Begin a game, do `action` while it waits for a move, and quit. Returns what that gave."""
    results = []

    def ask(prompt):
        monkeypatch.setattr("builtins.input", lambda prompt: "quit")
        results.append(action())
        return "quit"

    monkeypatch.setattr("builtins.input", ask)
    play_game(**arguments)
    return results[0]


@pytest.mark.skipif(os.name == "nt", reason="needs links")
@pytest.mark.parametrize("first", [{"resume": "g.json"}, {"save": "g.json"}, {"save": "link"}])
@pytest.mark.parametrize("second", ["g.json", "link"])
def test_a_file_has_one_game_at_a_time(monkeypatch, first, second):
    Path("link").symlink_to("g.json")
    if "resume" in first:
        shutil.copy(SAVED, "g.json")
    message = at_the_prompt(monkeypatch, lambda: refusal("play", "--resume", second), **first)
    assert "being played in another window" in message
    play("--resume", second, typed=[])
    assert sorted(map(str, Path().iterdir())) == ["g.json", "link"]
    assert Path("link").is_symlink()


def test_a_new_game_avoids_the_file_name_of_a_running_game_whose_save_was_deleted(monkeypatch):
    def begin_another():
        Path("yahtzee-game.json").unlink()
        return play(typed=[])

    assert "yahtzee-game-2.json" in at_the_prompt(monkeypatch, begin_another)


def run_folder(place):
    return shutil.copytree(ROOT / "tests/released/run", place)


def agents(path):
    return [seat.agent for seat in read_game(Path(path)).players]


def test_a_game_finds_its_run_from_any_folder_and_when_they_move_together(monkeypatch, tmp_path):
    run_folder("old/runs/a")
    monkeypatch.chdir("old")
    play("Ann", "runs/a", "--save", "games/g.json", typed=[])
    monkeypatch.chdir(tmp_path)
    Path("old").rename("new")
    assert "a: turn" in play("--resume", "new/games/g.json", typed=["chance", ""])


@pytest.mark.slow
def test_a_zip_takes_a_seat_and_is_found_again():
    load_model(ROOT / "tests/released/run").save("mine.zip")
    play("Ann", "mine.zip", "--save", "games/g.json", typed=[])
    assert agents("games/g.json") == [None, "../mine.zip"]
    assert "mine.zip: turn" in play("--resume", "games", typed=["chance", ""])


def test_a_run_that_has_moved_is_named_once():
    run_folder("a"), run_folder("b")
    play("Ann", "a", "b", "a", "--save", "g.json", typed=[])
    Path("a").rename("moved")
    before = Path("g.json").read_text()
    assert "--resume g.json FOLDER" in refusal("play", "--resume", "g.json")
    assert "'mvoed'" in refusal("play", "--resume", "g.json", "mvoed")
    assert Path("g.json").read_text() == before
    play("--resume", "g.json", "Ann", "b", "moved", typed=[])
    assert agents("g.json") == [None, "./moved", "./b", "./moved"]
    assert "not one of the players" in refusal("play", "--resume", "g.json", "expert")
    shutil.rmtree("b")
    play("--resume", "g.json", "expert", typed=[])
    assert agents("g.json") == [None, "./moved", "expert", "./moved"]


def test_a_released_game_finds_a_run_from_the_folder_in_which_it_was_typed():
    run_folder("runs/a")
    Path("games").mkdir()
    Path("games/g.json").write_text(SAVED.read_text().replace('t": "expert"', 't": "runs/a"'))
    play("--resume", "games/g.json", typed=[])
    assert agents("games/g.json") == [None, "../runs/a"]


@pytest.mark.parametrize("spec", ["./trap:make", "trap:make/", " trap:make", "x/../trap:make"])
def test_a_path_in_a_saved_game_is_never_taken_for_code(spec):
    Path("trap.py").write_text("open('ran', 'w').close()")
    Path("g.json").write_text(SAVED.read_text().replace('t": "expert"', f't": "{spec}"'))
    assert "no run folder" in refusal("play", "--resume", "g.json")
    assert not Path("ran").exists()


@pytest.mark.parametrize("players", ["Ann", ("Ann",), np.array(["Ann"])], ids=repr)
def test_numpy_arguments_and_a_lone_name_work(monkeypatch, players):
    numpy = {"seed": np.int64(7), "pause": np.int64(0), "own_dice": np.True_}
    at_the_prompt(monkeypatch, list, players=players, **numpy)
    game = match().saved
    assert ([seat.name for seat in game.players], game.seed, game.own_dice) == (["Ann"], 7, True)


@pytest.mark.parametrize(
    "wrong",
    [{"rules": "clasic"}, {"seed": 0.5}, {"pause": -1}, {"pause": float("nan")}],
    ids=str,
)
def test_a_wrong_argument_is_named_and_leaves_no_file(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        play_game(**wrong)
    assert list(Path().iterdir()) == []
