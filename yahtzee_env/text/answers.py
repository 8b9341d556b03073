"""Finding the answer in a language model's reply. Every pattern takes linear time."""

import re
from collections.abc import Iterator

from yahtzee_env.text.dice_phrases import has_verb

MAX_ANSWER = 250  # characters read after a label
_MOST_TRIES = 4  # of each kind of label, so that reading stays quick
_THINKING = re.compile(r"[<\[](/?)(?:think|thinking|thought|reasoning)[>\]]", re.IGNORECASE)
_END_TOKEN = re.compile(r"<\|\w{1,20}\|>|</s>|<eos>|<end_of_turn>")
_STYLE = r"""[*_`"'} \t]{0,8}"""
_IS = rf"{_STYLE}(?:[:=]|(?:is|(?:will|would|should|can) be)\b:?|[-–—] )"
# These announce an answer, whatever follows.
_LABEL = re.compile(
    rf"""<answer>|\\boxed ?\{{|(?-i:Answer|ANSWER){_STYLE}[:\uff1a]|"answer" ?:"""
    rf"|^[#>*_`\- \t]{{0,8}}(?:(?:final|my|the) ){{0,2}}answer{_STYLE}(?:[:=]|\r?$)",
    re.IGNORECASE | re.MULTILINE,
)
# These do so only if a move follows.
_ANSWER_IS = re.compile(rf"\banswer(?: to (?:this|that|the|your) \w{{1,12}})?{_IS}", re.IGNORECASE)
_MOVE_IS = re.compile(
    rf"\b(?:move|action|choice|decision){_IS}|(?:^|[.!] )(?:i|we|you)(?:'ll| will)? choo?se\b",
    re.IGNORECASE | re.MULTILINE,
)
# Between a label and its answer: Markdown, and the number of a list's item, which is not a die.
_GAP = re.compile(r"(?:(?<=```)(?:text|plaintext)\n|(?<=\n)\d[.)] |[\s*_`>:$\[]|\\\[){0,100}")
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


def _without_thinking(reply: str) -> str:
    first, *rest = _THINKING.split(reply)
    spoken, is_open = [first], False
    for closes, text in zip(rest[::2], rest[1::2], strict=True):
        if closes and not is_open:  # a chat template may open the block in the prompt
            spoken.clear()
        is_open = not closes
        if closes:
            spoken.append(text)
    return "\n".join(spoken)


def _after(label: re.Match[str]) -> str:
    """The rest of the label's line, tag or braces, or else the next line that has words."""
    start = _GAP.match(label.string, label.end()).end()  # type: ignore[union-attr]
    text = label.string[start : start + MAX_ANSWER].partition("\n")[0]
    text = re.split(r'(?i)</answer>|", ?"\w+":', text)[0]
    depth = 0
    for brace in re.finditer("[{}]", text) if label[0].endswith("{") else ():
        if (depth := depth + (1 if brace[0] == "{" else -1)) < 0:
            return text[: brace.start()]
    return text


def _last(pattern: re.Pattern[str], reply: str, start: int = 0) -> list[re.Match[str]]:
    return list(pattern.finditer(reply, start))[: -_MOST_TRIES - 1 : -1]


def answers(reply: str) -> Iterator[str]:
    """The passages that may be the answer. The first that reads as a move counts."""
    reply = _without_thinking(_END_TOKEN.sub("", reply)).strip()
    # A reply that was cut off may end in a bare label.
    label = next((label for label in _last(_LABEL, reply) if _after(label)), None)
    yield from map(_after, _last(_ANSWER_IS, reply, label.end() if label else 0))
    if label:
        yield _after(label)
        return
    yield from map(_after, _last(_MOVE_IS, reply))
    earlier, _, last = reply.rstrip("`\n ").rpartition("\n")
    # It may also end in a list of the moves that it was weighing.
    if not (earlier and re.match(r"\s*(?:[-*•]|\d+[.)])(?: |$)", last)):
        if re.search(r"[.!*]$", last):  # or its last sentence may have been cut off
            yield re.split(r"[.!?] ", last)[-1][:MAX_ANSWER]
        yield last[:MAX_ANSWER]


def wordings(answer: str) -> list[str]:
    """The answer without markup, and then also without a reason that follows it."""
    plain = _LEAD.sub("", " ".join(_MARKUP.sub(" ", answer).split()))
    reasons = [reason.start() for reason in _REASON.finditer(plain) if reason.start()]
    shorter = [plain[:start].rstrip(", ") for start in reasons[:1]]
    # What follows a bare verb is its dice, as in `reroll: 5 5`.
    return [plain, *(text for text in shorter if " " in text or not has_verb(text.lower()))]
