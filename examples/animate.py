"""A GIF of one game, with each move and the solver's grade for it. The manual shows the default.

Run: python examples/animate.py [FILE] [AGENT] [RULES] [SEED]
"""

import argparse

import gymnasium as gym
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from yahtzee_agents import load_agent
from yahtzee_env import Position, describe_move
from yahtzee_env.solver import RecordRegret

CAPTION_HEIGHT, COLOURS = 72, 48
MOVE_MS, END_MS = 1400, 5000

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file", nargs="?", default="game.gif")
parser.add_argument("agent", nargs="?", default="ppo")
parser.add_argument("rules", nargs="?", default="classic")
parser.add_argument("seed", nargs="?", type=int, default=0)
args = parser.parse_args()
path, name, rules, seed = args.file, args.agent, args.rules, args.seed

env = RecordRegret(gym.make("Yahtzee-v0", rules=rules, render_mode="rgb_array"))
agent = load_agent(name, rules, seed=seed)


def captioned(table: Image.Image, move: str, grade: str) -> Image.Image:
    frame = Image.new("RGB", (table.width, CAPTION_HEIGHT + table.height), "#10261b")
    frame.paste(table, (0, CAPTION_HEIGHT))
    pen, middle = ImageDraw.Draw(frame), table.width / 2
    pen.text((middle, 24), move, "#ffe27a", ImageFont.load_default(23), "mm")
    pen.text((middle, 53), grade, "white", ImageFont.load_default(17), "mm")
    return frame


def photograph() -> Image.Image:
    return Image.fromarray(np.asarray(env.render()))


frames = []
observation, info = env.reset(seed=seed)
over = False
while not over:
    table, position = photograph(), Position(**env.get_wrapper_attr("position"), rules=rules)
    action = agent.act(observation[None], info["action_mask"][None] > 0)[0]
    observation, _, over, _, info = env.step(action)
    loss = round(info["regret"], 2)
    grade = f"{loss:.2f} points worse than the best move" if loss else "the best move"
    frames.append(captioned(table, f"{name}: {describe_move(action, position)}", grade))

score, regret = f"{name} scored {info['score']}", f"{info['game_regret']:.2f} points of regret"
frames.append(captioned(photograph(), score, regret))

# With one palette for all, the file holds only what changes from frame to frame.
palette = frames[len(frames) // 2].quantize(COLOURS)
first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
durations = [MOVE_MS] * len(rest) + [END_MS]
first.save(path, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
print(f"{score} in {len(rest)} moves, with {regret}. {path} shows the game.")
