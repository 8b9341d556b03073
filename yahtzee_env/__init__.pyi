# lazy_loader reads this file, and accepts `from` only in relative imports.
import collections.abc

from .game.arrays import ArrayState as ArrayState
from .game.position import Position as Position
from .game.rulebook import YAHTZEE_BONUS as YAHTZEE_BONUS
from .game.rules import Rules as Rules
from .game.rules import RulesLike as RulesLike
from .game.rules import resolve_rules as resolve_rules
from .observation.arrays import ArrayGame as ArrayGame
from .observation.cards import Cards as Cards
from .observation.decoding import DecodedObservation as DecodedObservation
from .observation.decoding import decode_observation as decode_observation
from .observation.layout import observation_slices as observation_slices
from .observation.layout import seat_slices as seat_slices
from .planning.model import Model as Model
from .planning.model import Outcomes as Outcomes
from .planning.transitions import MDP as MDP
from .support.errors import InputError as InputError
from .text.moves import box_action as box_action
from .text.moves import decode_action as decode_action
from .text.moves import keep_action as keep_action
from .text.notation import describe_move as describe_move
from .text.notation import parse_move as parse_move

BOXES: tuple[str, ...]
OBSERVATION_SIZE: int
OBSERVATION_SLICES: collections.abc.Mapping[str, slice]
SEAT_SIZE: int
SEAT_SLICES: collections.abc.Mapping[str, slice]
