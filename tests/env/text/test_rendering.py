import gymnasium as gym
import numpy as np
import pettingzoo
import pytest
from rich.cells import cell_len

from yahtzee_env.game.position import Position
from yahtzee_env.text.rendering import draw_dice, draw_table

POSITION = {"dice": [4, 4, 4, 5, 6], "rolls_left": 1, "card": {"ones": 3}}


def drawn(mode, **position):
    env = gym.make("Yahtzee-v0", render_mode=mode)
    env.reset(options=POSITION | position)
    return env.render()


def test_text_shows_the_card_what_boxes_would_pay_and_the_turn(capsys):
    lines = [line.split() for line in drawn("ansi").splitlines()]
    assert ["Ones", "3"] in lines
    assert ["Three", "of", "a", "kind", "(23)"] in lines
    assert "Turn 2 of 13, 1 roll left" in drawn("ansi")
    assert drawn("human") is None
    assert drawn("ansi") in capsys.readouterr().out


@pytest.mark.parametrize("face", range(1, 7))
def test_a_die_has_as_many_pips_as_its_face(face):
    assert draw_dice([face]).count("o") == face

    def ink(face):
        return (drawn("rgb_array", dice=[face] * 5)[52:116].sum(axis=2) < 120).sum()

    assert ink(face) / ink(1) == pytest.approx(face, rel=0.1)


def test_the_picture_changes_with_the_card_and_keeps_its_size():
    one, other = drawn("rgb_array"), drawn("rgb_array", card={"ones": 4})
    assert one.dtype == np.uint8
    assert one.shape == other.shape == (624, 416, 3)
    assert (one != other).any()


def test_eight_players_with_long_wide_or_hostile_names_fit_80_columns():
    names = ["Bartholomew the Third", "山田太郎山田太郎", "\x1b[2J", *"abcde"]
    text = draw_table([Position((1, 2, 3, 4, 5))] + [Position()] * 7, names)
    assert max(map(cell_len, text.splitlines())) <= 80
    assert "\x1b" not in text


def test_batches_and_tables_render():
    envs = gym.make_vec("Yahtzee-v0", 2, render_mode="ansi")
    envs.reset(seed=0)
    assert len(set(envs.render())) == 2
    table = pettingzoo.make("aec", "yahtzee/table-v0", players=3, render_mode="ansi")
    table.reset(seed=0)
    assert f"{table.agent_selection}: Turn 1" in table.render()


@pytest.mark.slow
def test_record_video_films_a_whole_game(tmp_path):
    from moviepy import VideoFileClip

    env = gym.wrappers.RecordVideo(gym.make("Yahtzee-v0", render_mode="rgb_array"), "videos")
    env.reset(seed=0)
    for action in range(31, 44):
        env.step(action)
    env.close()
    with VideoFileClip(next(tmp_path.glob("videos/*.mp4"))) as clip:
        assert clip.duration * clip.fps == pytest.approx(14, abs=1)
