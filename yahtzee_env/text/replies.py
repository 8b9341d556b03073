"""A language model's reply as a move, or as the reason why it is none.

Every pattern takes linear time.
"""

import functools
import json
import re
import unicodedata
from collections.abc import Iterator
from typing import Any, NamedTuple

from yahtzee_env.game.names import box_words, singular_box, spelt_box
from yahtzee_env.game.position import Position
from yahtzee_env.support.errors import InputError, check_type
from yahtzee_env.text import phrases
from yahtzee_env.text.moves import box_action
from yahtzee_env.text.notation import as_box, meanings
from yahtzee_env.text.phrases import BoxPhrase, UnreadableError, VagueError, has_verb, is_bare_verb

MAX_REPLY = 200_000
LEGAL, ILLEGAL = "legal", "illegal"
UNREAD = EMPTY, UNREADABLE, AMBIGUOUS, OVERLONG = "empty", "unreadable", "ambiguous", "overlong"
_MAX_ANSWER = 250  # characters read after a label
_MOST_TRIES = 50  # passages of each kind, from the reply's end, so that reading stays quick
_PUNCTUATION = str.maketrans("\u2010\u2212\u2019\u3002", "--'.", "\u200b\u2060\ufeff")
# Thinking is in tags that are named for it, or in a chat's channel that is.
_THINKING = re.compile(
    r"([<\[◁][|/]?[\w:]{0,12}(?:think|thinking|thought|reasoning)\|?[>\]▷]"
    r"|<\|channel\|?>(?:thought|analysis|final)|<channel\|>)",
    re.IGNORECASE,
)
_CLOSES = re.compile(r"/|end|final|<\w+\|", re.IGNORECASE)
_SPECIAL_TOKEN = re.compile(r"<(?:\|[^<>\s]{1,40}|\w{1,40}\||/s|eos|pad|end_\w{1,40})>")
_OBJECT = re.compile(r"\{(?:[^{}]++|\{[^{}]*+\})*+\}")
_BEST = r"(?:(?:my|our|the|final|best|correct|optimal|chosen)[ _]?){0,3}"
_MOVE = "move|action|choice|decision"
_STYLE = r"""[*_`"'} \t]{0,8}"""
_IS = rf"{_STYLE}(?:[:=]|(?:is|(?:will|would|should|can) be)\b:?|[-–—] )"
# The first group announces an answer, whatever follows. The others do so only if a move follows.
_LABEL = re.compile(
    rf"""(?P<explicit><\w{{0,9}}answer>|\\(?![hm]box)\w{{0,9}}box\w{{0,9}} ?\{{"""
    rf'|"{_BEST}answer" ?:'
    rf"|(?-i:Answer|ANSWER){_STYLE}:|^[#>*_`\- \t]{{0,8}}{_BEST}answer{_STYLE}(?:[:=]|\r?$))"
    rf"|(?P<answer>\b{_BEST}answer(?: to (?:this|that|the|your) \w{{1,12}})?{_IS})"
    rf"|\b{_BEST}(?:{_MOVE}){_IS}|(?:^|(?<=[.!] ))(?:i|we|you)(?:'ll| will)? choo?se\b",
    re.IGNORECASE | re.MULTILINE,
)
# These three are matched against the words of a label's sentence that come before it.
_OPENS_CLAUSE = re.compile(rf"(?:^|[,:;—]|\b(?:so|thus|therefore)\b)[\W_]*{_BEST}$", re.IGNORECASE)
_CONDITION = re.compile(r"\b(?:if|unless|otherwise)\b", re.IGNORECASE)
_RUNNER_UP = re.compile(r"\b(?:next|second|another|other|possible)[ -]$", re.IGNORECASE)
# Between a label and its answer: Markdown, and the number of a list's item, which is not a die.
_GAP = re.compile(r"(?:(?<=```)(?:text|plaintext|json)\n|(?<=\n)\d[.)] |[\s*_`>:$\[]|\\\[){0,100}")
_MARKUP = re.compile(
    r"\\[a-z]+ ?\{|\\(?:q?quad|[^a-z_])|</?(?:[bip]|br|em|strong|code) ?/?>"
    r"""|[\\_`#$~{}<>"“”]|(?<!\d)\*|\*(?!\d)|(?<!\w)'|'(?!\w)|^[ \-•]+"""
    r"|[\u2705\u2714\u2b50\ufe0f\U0001f300-\U0001faff]"  # emoji
    r"|\b(?i:open (?=box\b)|(?<=box )(?:marked|named|called)\b)"
)
_LEAD = re.compile(
    r"^(?:(?:therefore|thus|i|we|you|will|would|should|choose|decide|chose),? )+(?=to |keep|re|ro)",
    re.IGNORECASE,
)
_REASON = re.compile(
    r"[.!;:] |[(—→]| [-–] |, (?:and )?(?:i|we|you|it|to|where|with)\b|"
    r"\b(?:because|since|as (?:it|this|they)|which|so|hoping|aiming|is the (?:answer|best move)|"
    r"(?:and|to) (?:try|go|aim|hope|get|make|chase|improve|maximi[sz]e)|for (?:a|an|the))\b"
)
_SENTENCE_END = re.compile(r"(?<=[.!?]) |\n")
_SPEAKER = re.compile(r"\b(?:I|[Ww]e)\b")
_LIST_ITEM = re.compile(r"^\s*(?:[-*•]|\d+[.)])(?: |$)")
_WITHDRAWAL = re.compile(
    r"second thought|changed? my mind|scratch that|correction:|that(?:'s| is| was) (?:wrong|a mis)",
    re.IGNORECASE,
)
_DOUBT = re.compile(
    r"(?:^|[.!?;(—])[\W_]{0,8}"
    r"(?:actually|wait|no,|but|however|or|alternatively|hm+|oh|oops|sorry|let me)(?!\w)"
    rf"|\b(?:instead|(?:is|be) better)\b(?! of| than)|{_WITHDRAWAL.pattern}",
    re.IGNORECASE | re.MULTILINE,
)
_DICE = (
    r"(?:[ ,*\[-]{1,4}(?:(?:the|both|my|a|of|and|just|only|but|except) ){0,3}"
    r"(?:\d+'?s?|(?:ace|one|two|three|four|five|six|seven|eight)(?:e?s)?|all|everything|pairs?)\b)"
    r"{1,12}(?! (?:open|box|dic?e|more|other|remaining))"
)


class _Answer(NamedTuple):
    text: str
    rest: str  # the reply from where the answer's words end
    is_explicit: bool = False  # whether it is the answer even if it names no move
    is_final: bool = False  # whether it replaces the answers before it
    is_stated: bool = False  # whether it is set apart from the moves that were only weighed


def _as_labelled(found: re.Match[str]) -> str:
    """A JSON object that has a move as `Answer: move`, and any other text as it is."""
    fields: list[tuple[str, Any]] = []
    try:
        json.loads(found[0], object_pairs_hook=fields.extend, strict=False)
    except (ValueError, RecursionError):
        return found[0]
    moves, details = [], []
    for key, value in fields:
        words = (" ".join(map(str, value)) or "none") if isinstance(value, list) else str(value)
        # A key's other words stay, so that `indices` are not read as faces.
        name = re.sub("dice|box|category|values|(?<=dice)to|[_ ]to|[_ ]", "", key.lower())
        if re.fullmatch(f"{_BEST}(?:answer|{_MOVE})", name):
            moves.append(words.lower().replace("_", " "))
        elif value is not None and (isinstance(value, list) or not name or is_bare_verb(name)):
            details.append(f"{name} {words}")
    # Beside a whole move, the other fields only describe the position.
    if all(move == "score" or is_bare_verb(move) for move in moves):
        if not any(moves or has_verb(detail) for detail in details):
            return found[0]
        moves += details
    return f"\nAnswer: {' '.join(dict.fromkeys(moves))}\n"


def spoken(reply: str) -> str:
    """The reply in plain characters, without its thinking and special tokens."""
    # Normalising the whole text at once takes quadratic time on a run of accents.
    reply = re.sub(r"[^\0-~]", lambda one: unicodedata.normalize("NFKC", one[0]), reply)
    first, *rest = _THINKING.split(reply.translate(_PUNCTUATION))
    parts, is_open = [first], False
    for tag, text in zip(rest[::2], rest[1::2], strict=True):
        closes = _CLOSES.search(tag)
        if closes and not is_open:  # a chat template may open the block in the prompt
            parts.clear()
        is_open = not closes
        if closes:
            parts.append(text)
    return _OBJECT.sub(_as_labelled, _SPECIAL_TOKEN.sub("\n", "\n".join(parts))).strip()


def _reason(answer: str) -> str:
    reason = _REASON.search(answer, 1)
    return answer[reason.start() :] if reason else ""


def _after(label: re.Match[str]) -> tuple[str, str]:
    """The rest of the label's line, tag or braces, or else the next line; and what follows."""
    start = _GAP.match(label.string, label.end()).end()  # type: ignore[union-attr]
    text = label.string[start : start + _MAX_ANSWER].partition("\n")[0]
    text = re.split(r'(?i)</\w*answer>|", ?"\w+":', text)[0]
    depth = 0
    for brace in re.finditer("[{}]", text) if label[0].endswith("{") else ():
        if (depth := depth + (1 if brace[0] == "{" else -1)) < 0:
            text = text[: brace.start()]
            break
    return text, _reason(text) + label.string[start + len(text) :]


def _labelled_answers(reply: str) -> Iterator[_Answer]:
    """What follows each label, in order."""
    for label in list(_LABEL.finditer(reply))[-_MOST_TRIES:]:
        before = reply[max(label.start() - _MAX_ANSWER, 0) : label.start()]
        lead = _SENTENCE_END.split(before)[-1]
        text, rest = _after(label)
        # A reply that was cut off may end in a bare label.
        if text and not _RUNNER_UP.search(lead):
            opens = bool(_OPENS_CLAUSE.search(lead)) and not _CONDITION.search(lead)
            is_explicit = bool(label["explicit"])
            is_final = opens and (is_explicit or bool(label["answer"]))
            yield _Answer(text, rest, is_explicit, is_final, is_stated=opens or is_explicit)


def _endings(reply: str) -> Iterator[_Answer]:
    """The last sentence and the last line, which may be the answer of a reply with no label."""
    earlier, _, last = reply.rstrip("`\n ").rpartition("\n")
    # It may have been cut off in a list of the moves that it was weighing.
    if earlier and (_LIST_ITEM.match(last) or earlier.rstrip("*\n\r ").endswith(":")):
        return
    if re.search(r"[.!*]$", last):  # or its last sentence may have been cut off
        sentence = _SENTENCE_END.split(last)[-1][:_MAX_ANSWER]
        yield _Answer(sentence, _reason(sentence), is_stated=bool(_SPEAKER.search(sentence)))
    yield _Answer(last[:_MAX_ANSWER], _reason(last))


def _sentences(text: str) -> list[str]:
    """Each without the mark of a list's item."""
    return [_LIST_ITEM.sub("", part[:_MAX_ANSWER]) for part in _SENTENCE_END.split(text)]


def _keeps_named(text: str) -> list[str]:
    """Phrases such as `keep 6 6`, wherever they stand in a sentence."""
    return re.findall(rf"(?i)\b(?:keep|hold|re-?roll){_DICE}", text)


def _second_thoughts(text: str, boxes: list[str]) -> list[str]:
    """The moves that are named from the first sentence with a word such as `actually` or `but`."""
    if not (doubt := _DOUBT.search(text)):
        return []
    start = max(text.rfind(end, 0, doubt.start() + 1) for end in ".!?\n") + 1
    names = "|".join(map(re.escape, boxes))
    moves = rf"(?i)\b(keep|hold|re-?roll|roll)(?:ing)?({_DICE})|\b({names})\b(?! (?:of|to|at)\b)"
    return ["".join(parts) for parts in re.findall(moves, text[start:])]


def _wordings(answer: str) -> list[str]:
    """The answer without markup, and then also without a reason that follows it."""
    plain = _LEAD.sub("", " ".join(_MARKUP.sub(" ", answer).split()))
    reasons = [reason.start() for reason in _REASON.finditer(plain) if reason.start()]
    shorter = [plain[:start].rstrip(", ") for start in reasons[:1]]
    # What follows a bare verb is its dice, as in `reroll: 5 5`.
    return [plain, *(text for text in shorter if " " in text or not has_verb(text.lower()))]


class Reading(NamedTuple):
    action: int  # always legal: unless the status is LEGAL, it scores the first box allowed
    status: str


def _move(text: str, position: Position) -> int | str:
    """The action that `parse_move` gives, or the status of its refusal."""
    if not position.rolls_left and text.strip(" .").isalpha():  # `One` cannot be a die to keep
        text = singular_box(text, position.rules) or text
    try:
        phrase = phrases.box_phrase(text := phrases.tidy(text), position.rules)
        if phrase and len(phrase.boxes) == 1 and not (phrase.as_dice or has_verb(text)):
            # A long name and a few more words, as in `small straight is bad`, look like a typo.
            if phrase.is_typo and text.count(" ") > box_words(phrase.boxes[0]).count(" "):
                return UNREADABLE
            # A person would be asked about a typo or miscounted points. A model cannot be.
            found = as_box(BoxPhrase(phrase.boxes, []), position)
        else:
            found = meanings(text, position)
    except UnreadableError:
        return UNREADABLE
    except VagueError:
        return AMBIGUOUS
    except InputError:
        return ILLEGAL
    return AMBIGUOUS if found.literal is None else found.literal


def _answer(answer: str, position: Position) -> int | str:
    # A box's own name may look like markup.
    is_name = spelt_box(re.sub(r"^score \d+ in ", "", answer), position.rules)
    if is_name and isinstance(move := _move(answer, position), int):
        return move
    texts = _wordings(answer)
    moves = [move for text in texts if (move := _move(text, position)) != UNREADABLE]
    if moves:
        return next((move for move in moves if isinstance(move, int)), moves[0])
    choices = re.split(r"\bor\b|/", texts[-1], maxsplit=3)
    named = {_move(choice, position) for choice in choices} - {UNREADABLE}
    return AMBIGUOUS if len(named) > 1 else UNREADABLE


def _meant(reply: str, position: Position) -> int | str:
    """The move of the last answer, or AMBIGUOUS if the reply may as well mean another."""
    read = functools.cache(lambda text: _answer(text, position))

    def moves_in(texts: list[str]) -> set[int | str]:
        return set(map(read, texts[-_MOST_TRIES:])) - {UNREADABLE}

    labelled = _labelled_answers(reply)
    given = [one for one in labelled if one.is_explicit or read(one.text) != UNREADABLE]
    given = given or [one for one in _endings(reply) if read(one.text) != UNREADABLE][:1]
    if not given:
        return UNREADABLE
    last = given[-1]
    if not isinstance(move := read(last.text), int):
        return move
    # A bare `reroll` rolls every die, unless the dice that it means come later.
    if is_bare_verb(_wordings(last.text)[-1].lower()) and re.search(r"\d", last.rest):
        return AMBIGUOUS
    final = max((i for i, one in enumerate(given) if one.is_final), default=0)
    boxes = [box_words(box) for box in position.offers()]
    rivals = moves_in(_second_thoughts(last.rest, boxes))
    if not rivals and _WITHDRAWAL.search(last.rest):
        return AMBIGUOUS
    rivals |= moves_in([one.text for one in given[final:]])
    is_stated = any(one.is_stated for one in given[final:])
    others = _sentences(last.rest)[1:] if is_stated else _sentences(reply)
    # Words that are not marked as an answer are a rival only if they are a legal move.
    mentioned = moves_in(others) | moves_in(_keeps_named(last.rest))
    return move if rivals | (mentioned - {ILLEGAL, AMBIGUOUS}) == {move} else AMBIGUOUS


def read_reply(reply: str | None, position: Position) -> Reading:
    """The move that the reply means. A model's API may give None for no text."""
    check_type("A reply", reply, str | None, "text")
    move: int | str
    if reply and len(reply) > MAX_REPLY:
        move = OVERLONG
    elif not (reply and reply.strip()):
        move = EMPTY
    else:
        move = _meant(spoken(reply), position)
    if isinstance(move, int):
        return Reading(move, LEGAL)
    return Reading(box_action(next(iter(position.offers())), position.rules), move)
