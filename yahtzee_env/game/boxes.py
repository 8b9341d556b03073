"""A box on the card: what it needs, and what it pays."""

from itertools import permutations
from typing import Literal, NamedTuple

Dice = tuple[int, ...]


class Box(NamedTuple):
    """At most one of `face`, `alike`, `run` and `shows` is set."""

    face: int = 0
    alike: tuple[int, ...] = ()
    same_face: bool = False
    run: int = 0
    shows: Dice = ()
    pays: Literal["matched", "all"] | int = "matched"

    def points(self, dice: Dice) -> int:
        """What the dice score in this box, without jokers."""
        if isinstance(self.pays, int):
            return self.pays if self.matches(dice) else 0
        return sum(self.added_up(dice))

    def added_up(self, dice: Dice) -> Dice:
        """The dice whose sum the box pays: none if it pays a number, or if they do not fit."""
        if isinstance(self.pays, int) or not (matches := self.matches(dice)):
            return ()
        return dice if self.pays == "all" else max(matches, key=sum)

    def matches(self, dice: Dice) -> list[Dice]:
        """Each subset of the dice that meets the box's condition."""
        if self.face:
            return [(self.face,) * dice.count(self.face)]
        faces = set(dice)
        if self.alike and self.same_face and len(faces) == 1:
            return [dice[: sum(self.alike)]]
        if self.alike:
            groups = (
                zip(each, self.alike, strict=True) for each in permutations(faces, len(self.alike))
            )
            wanted = [tuple(face for face, size in group for _ in range(size)) for group in groups]
        elif self.run:
            wanted = [tuple(range(low, low + self.run)) for low in faces]
        else:
            wanted = [self.shows or dice]
        return [some for some in wanted if all(some.count(f) <= dice.count(f) for f in some)]

    def why_unfit(self, dice: int, faces: int) -> str | None:
        """Why no roll of such dice can meet the box's condition, or None if one can."""
        needed = max(sum(self.alike), self.run, len(self.shows))
        if needed > dice:
            return f"it needs {needed} dice, and the game has {dice}"
        if (highest := max((self.face, *self.shows))) > faces:
            return f"it needs a {highest}, and the dice show 1 to {faces}"
        if (different := max(self.run, 0 if self.same_face else len(self.alike))) > faces:
            return f"it needs {different} different faces, and the dice have {faces}"
        return None
