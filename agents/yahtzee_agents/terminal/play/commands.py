"""The commands that any prompt accepts, and their everyday phrasings."""

import re

from yahtzee_env import Rules
from yahtzee_env.game.names import spelt_box
from yahtzee_env.text.phrases import tidy

_SHOW = "(?:(?:show|see|list)(?: me)? (?:the |my )?)?"
_WHAT_IF = "what[ -]?if"
_COMMANDS = {
    "quit": "quit|exit|q|(?:quit|stop|end|leave|save)(?: the)? (?:game|playing)|(?:good)?bye",
    "stop": "stop",
    "save": "save",
    "help": "help|h|help me|how|how (?:do (?:i|you)|to) play|what|huh|commands|instructions",
    "boxes": f"{_SHOW}(?:boxes|rules)",
    "card": f"{_SHOW}(?:(?:score ?)?cards?|scores?|sheet|dice)|who(?:'s| is) winning",
    "hint": "(?:(?:give me )?a )?(?:hint|tip)|advice|what (?:should|do) i do|what now|idk"
    "|i don'?t know",
    "why": "why(?: that| is that| so)?|explain(?: that| the hint)?",
    "what if": f"{_WHAT_IF}(?: .*)?",
    "chances": f"{_SHOW}(?:chances|odds)|what are (?:my|the) (?:chances|odds)",
    "undo": "undo|u|(?:go |take it )?back|w?h?oo+ps|undo that",
    "done": "(?:i'?m )?(?:done|finished)|stay|stick|stand|pass|enough|next|end (?:my )?turn"
    "|stop rolling|no more",
    "yes": "y|yes|yeah|yep|ok|okay|sure",
    "no": "n|no|nope|cancel|neither",
}
_RESERVED = ("quit", "help", "boxes", "card", "hint", "undo")


def command_in(text: str, rules: Rules) -> str | None:
    """The command that `text` means. A box's name wins over any but the reserved words."""
    text = tidy(text)
    said = re.sub(r"^please |,? please$", "", text.rstrip(".!? "))
    if text.startswith("?") and not said:
        return "help"
    if said not in _RESERVED and spelt_box(text, rules):
        return None
    return next((name for name, ways in _COMMANDS.items() if re.fullmatch(ways, said)), None)


def supposed_move(text: str) -> str:
    """The move in an entry that is the command `what if`."""
    opening = rf"^(?:please )?{_WHAT_IF}(?: i\b)?(?: kept(?= ))?"
    said = re.sub(opening, lambda found: "keep" * found[0].endswith("kept"), tidy(text))
    return said.rstrip("?").strip()
