"""Reading users' YAML and JSON files, with limits on size and the line of each key."""

import json
import logging
import os
import re
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from yahtzee_env.support.errors import InputError, check_type, quoted
from yahtzee_env.support.storage import note_read

MAX_BYTES = 256 * 1024
MAX_DEPTH = 20
MAX_VALUES = 20_000  # with aliases expanded

Keys = tuple[str | int, ...]
_CONSTANTS = {"": None, "~": None, "null": None, "true": True, "false": False}
_DIGITS = r"[0-9]+(?:_[0-9]+)*"
_NUMBER = re.compile(rf"[-+]?(?:{_DIGITS}(?:\.(?:{_DIGITS})?)?|\.{_DIGITS})(?:[eE][-+]?[0-9]+)?")

# Beautiful Soup logs a decoding failure even for an empty file. `_decode` reports the real ones.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())


@dataclass
class Document:
    """A file's content. `origins` maps each path of keys to its file and line."""

    source: str
    content: Any = None
    origins: dict[Keys, str] = field(default_factory=dict)

    def where(self, keys: Keys) -> str:
        """The file and line of `keys`, or of the nearest key above them that has one."""
        while keys and keys not in self.origins:
            keys = keys[:-1]
        return self.origins.get(keys, self.source)

    def as_dict(self) -> dict[str, Any]:
        """The content. Raises InputError unless it is a mapping."""
        if not isinstance(self.content, dict):
            found = "nothing" if self.content is None else quoted(self.content)
            raise InputError(f"{self.source}: expected keys and values, but found {found}.")
        return self.content


def user_path(path: str | Path, name: str = "A path") -> Path:
    """`path` with `~` expanded. `name` is what an error calls the argument."""
    check_type(name, path, str | os.PathLike, "text or a Path")
    return Path(os.path.expanduser(path))  # noqa: PTH111 - Path's raises for a name such as ~draft


def _count_non_ascii(word: str) -> int:
    return len(word) - len(word.encode("ascii", "ignore"))


def _decode(raw: bytes, path: Path) -> str:
    from bs4.dammit import UnicodeDammit  # slow to import, and most programs read no user's file

    # `detect_encoding` gives UTF-8, unless zero bytes show UTF-16 that has no byte-order mark.
    decoded = UnicodeDammit(raw, user_encodings=[json.detect_encoding(raw), "windows-1252"])
    text = decoded.unicode_markup or ""
    is_typo = decoded.contains_replacement_characters or decoded.detector.chardet_encoding
    is_unicode = decoded.original_encoding != "windows-1252"
    if (text and is_typo) or ("\0" in text and not is_unicode):
        raise InputError(f"{path} is not a text file. Save it as UTF-8.")
    if not is_unicode:
        example = max(text.split(), key=_count_non_ascii, default="")
        warnings.warn(
            f"{path} is not Unicode, so it was read as Windows-1252, which gives words such as "
            f"{quoted(example)}. If any word is wrong, save the file as UTF-8.",
            stacklevel=1,
        )
    return text


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    """The text of a Unicode file, or with a warning that of a Windows-1252 one.

    Raises InputError if `path` is not a text file, or has more than `limit` bytes.
    """
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a file.")
    note_read(path)
    with path.open("rb") as file:
        raw = file.read(limit + 1)
    if len(raw) > limit:
        size = f"{limit >> 20} MiB" if limit >> 20 else f"{limit >> 10} KiB"
        raise InputError(f"{path} is larger than the limit of {size}.")
    # Windows tools can leave a second byte-order mark, a final Ctrl-Z, or \r\r\n for a line end.
    return re.sub(r"\r+\n|\r", "\n", _decode(raw, path).lstrip("\ufeff").rstrip("\x1a"))


def read_number(text: str) -> int | float | str:
    """`3e-4`, `1e6` or `1_000_000` as a number, and other text as it is."""
    if len(text) > 100 or not _NUMBER.fullmatch(text):
        return text
    return float(text) if re.search("[.eE]", text) else int(text)


def _join_surrogates(text: str) -> str:
    """JSON escapes an emoji as a surrogate pair, which PyYAML does not join."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


class _YamlReader:
    """Builds values from the nodes that PyYAML parses.

    No library's loader will do. PyYAML's allows a repeated key, and reads `1e6` as text and `010`
    as eight. It and ruamel.yaml's both read a box called `1_2_3` as the number 123 and a variant
    called `2024-01-01` as a date, and neither limits what aliases expand to.
    """

    def __init__(self, source: str, with_lines: bool) -> None:
        self.document = Document(source)
        self._with_lines = with_lines
        self._values = 0

    def read(self, text: str) -> Document:
        try:
            depth = 0
            for event in yaml.parse(text, yaml.SafeLoader):  # `compose` recurses, so check first
                depth += isinstance(event, yaml.CollectionStartEvent)
                depth -= isinstance(event, yaml.CollectionEndEvent)
                self._check_limits(event.start_mark, depth)
            self._values = 0
            root = yaml.compose(text, yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            cause = ", ".join(filter(None, [error.context, error.problem]))
            raise InputError(f"{self._at(error.problem_mark)}: not valid YAML: {cause}.") from None
        except yaml.reader.ReaderError as error:
            line = text.count("\n", 0, error.position) + 1
            raise InputError(
                f"{self.document.source}, line {line}: a control character, which YAML forbids."
            ) from None
        except InputError:
            raise
        except (ValueError, OverflowError):
            raise InputError(f"{self.document.source}: an escape names no character.") from None
        self.document.content = None if root is None else self._build(root, ())
        return self.document

    def _at(self, mark: Any) -> str:
        source = self.document.source
        return f"{source}, line {mark.line + 1}" if self._with_lines and mark else source

    def _check_limits(self, mark: Any, depth: int) -> None:
        self._values += 1
        if depth > MAX_DEPTH:
            raise InputError(f"{self._at(mark)}: nested deeper than the limit of {MAX_DEPTH}.")
        if self._values > MAX_VALUES:
            raise InputError(
                f"{self._at(mark)}: more than the limit of {MAX_VALUES:,} values, aliases included."
            )

    def _build(self, node: yaml.Node, keys: Keys, depth: int = 0) -> Any:
        self._check_limits(node.start_mark, depth)
        if not re.fullmatch(r"tag:yaml.org,2002:[a-z]+", node.tag):
            raise InputError(f"{self._at(node.start_mark)}: tags such as {node.tag} are not read.")
        if isinstance(node, yaml.SequenceNode):
            return [self._build(item, (*keys, i), depth + 1) for i, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._build_mapping(node, keys, depth + 1)
        assert isinstance(node, yaml.ScalarNode)
        if node.style:
            return _join_surrogates(node.value)
        text = node.value.strip()
        return _CONSTANTS[text.lower()] if text.lower() in _CONSTANTS else read_number(text)

    def _build_mapping(self, node: yaml.Node, keys: Keys, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key_node, value_node in node.value:
            where = self._at(key_node.start_mark)
            if not isinstance(key_node, yaml.ScalarNode):
                raise InputError(f"{where}: a key must be a plain name.")
            key = _join_surrogates(key_node.value).strip()
            if key == "<<" and not key_node.style:
                shared = self._build(value_node, keys, depth)
                for mapping in reversed(shared if isinstance(shared, list) else [shared]):
                    if not isinstance(mapping, dict):
                        raise InputError(f"{where}: << must be followed by keys and values.")
                    merged |= mapping
            elif key in own:
                raise InputError(f"{where}: the key {quoted(key)} is given twice. Keep one.")
            else:
                self.document.origins[(*keys, key)] = where
                own[key] = self._build(value_node, (*keys, key), depth)
        return merged | own


def parse_yaml(text: str, source: str, with_lines: bool = True) -> Document:
    """Parse `text`, which errors call `source`. Raises InputError, with the line if asked."""
    # Pasted text may have no-break spaces, or tabs after a key or value. PyYAML takes neither.
    text = re.sub(r"(?m)(?<=\S)[ \t]*\t[ \t]*|^[ \t]+$", " ", text.replace("\xa0", " "))
    return _YamlReader(source, with_lines).read(text)


def read_yaml(path: Path) -> Document:
    return parse_yaml(read_text(path), str(path))


def read_json(path: Path) -> Document:
    text = read_text(path)
    try:
        content = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {error.lineno}: not valid JSON ({error.msg}). "
            "The file may have been cut short or edited."
        ) from None
    except (RecursionError, ValueError):
        raise InputError(f"{path} is nested too deeply, or holds too long a number.") from None
    # `json` gives no line numbers and allows a repeated key, so the text is also parsed as YAML.
    # For that it must be printable ASCII, with each colon on the line of its key.
    as_yaml = re.sub(r"[^\n -~]", lambda m: " " if m[0] == "\t" else ascii(m[0])[1:-1], text)
    as_yaml = re.sub(r'"(\s+):', r'":\1', as_yaml)
    return Document(str(path), content, parse_yaml(as_yaml, str(path)).origins)
