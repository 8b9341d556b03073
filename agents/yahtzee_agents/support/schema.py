"""Checking a document against a typed model, with errors that say where and why."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    ValidationError,
)

from yahtzee_env import InputError, Rules, resolve_rules
from yahtzee_env.game.rules import as_stored
from yahtzee_env.game.targets import MAX_TARGET
from yahtzee_env.support.documents import Document, Keys, read_number
from yahtzee_env.support.errors import FaultsError, quoted, suggestion

MAX_FAULTS = 30
Hints = Mapping[str, str]  # for unknown keys that people may bring, what to write instead


class Schema(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        protected_namespaces=(),  # or pydantic before 2.10 refuses the name `model_based`
    )


Model = TypeVar("Model", bound=Schema)


def _number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"should be a number, not {str(value).lower()}")
    return read_number(value.strip()) if isinstance(value, str) else value


Whole = Annotated[int, BeforeValidator(_number)]
Real = Annotated[float, BeforeValidator(_number)]
Target = Annotated[Whole, Field(ge=1, le=MAX_TARGET)]
AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
CommaSeparated = BeforeValidator(
    lambda value: value.split(",") if isinstance(value, str) else value
)
# A learner's name is in any case, but Python's names keep theirs.
AlgorithmName = Annotated[
    str,
    Field(max_length=200),
    AfterValidator(lambda name: name.strip() if ":" in name else name.strip().lower()),
]
RulesField = Annotated[
    Rules, PlainValidator(lambda given: resolve_rules(given)), PlainSerializer(as_stored)
]


def _unknown_key(
    model: type[Schema], key: str, value: Any, outer: Keys, hints: Hints
) -> Iterator[tuple[Keys, str]]:
    keys, unknown = (*outer, key), f"unknown key {quoted(key)}."
    if key in hints:
        yield keys, f"{unknown} {hints[key]}"
    elif isinstance(value, dict) and value.keys() & {*model.model_fields, *hints}:
        yield keys, f"{unknown} Remove it, and move the keys under it to the top level."
        yield from _faults(model, value, hints, keys)
    else:
        yield keys, f"{unknown} {suggestion(key, model.model_fields)}"


def _faults(
    model: type[Schema], content: Any, hints: Hints, outer: Keys = ()
) -> Iterator[tuple[Keys, str]]:
    """The path of keys to each fault, and its message."""
    try:
        model.model_validate(content)
        return
    except ValidationError as error:
        faults = error.errors()
    order = {key: index for index, key in enumerate(content)}
    faults.sort(key=lambda fault: order.get(next(iter(fault["loc"]), None), len(order)))
    # Unknown keys come first, because a misspelt key is also reported as a missing one.
    for fault in sorted(faults, key=lambda fault: fault["type"] != "extra_forbidden"):
        keys, name = (*outer, *fault["loc"]), ".".join(map(str, fault["loc"]))[:80]
        if fault["type"] == "extra_forbidden" and len(fault["loc"]) == 1:
            yield from _unknown_key(model, str(keys[-1]), fault["input"], outer, hints)
        elif fault["type"] == "extra_forbidden":
            yield keys, f"unknown key {quoted(name)}."
        elif fault["type"] == "missing":
            yield keys, f"the key {quoted(name)} is missing."
        elif isinstance(cause := fault.get("ctx", {}).get("error"), FaultsError):
            within = cause.places or [()] * len(cause.args)
            for place, words in zip(within, cause.args, strict=True):
                yield (*keys, *place), f"{name}: {words}"
        elif fault["type"] == "value_error":
            yield keys, f"{name}: " * bool(name) + str(fault["ctx"]["error"])
        else:
            yield keys, f"{name}: {fault['msg']}, not {quoted(fault['input'])}."


def validate(model: type[Model], document: Document, hints: Hints | None = None) -> Model:
    """The document as a `model`. Raises InputError, which gives each fault with its line."""
    try:
        return model.model_validate(document.as_dict())
    except ValidationError:
        faults = islice(_faults(model, document.content, hints or {}), MAX_FAULTS + 1)
    lines = [f"{document.where(keys)}: {cause}" for keys, cause in faults]
    if len(lines) > MAX_FAULTS:
        lines[-1] = f"{document.source} has more faults than these {MAX_FAULTS}."
    raise FaultsError(*lines)


def check_format(document: Document, kind: str, newest: int) -> None:
    """Refuse a file that is not a `kind`, or that a later release wrote."""
    content = document.content if isinstance(document.content, dict) else {}
    version = content.get("format_version")
    version = read_number(version) if isinstance(version, str) else version
    if isinstance(version, bool) or not isinstance(version, int | float) or version < 1:
        raise InputError(f"{document.source} is not a {kind}: it has no format_version.")
    if version > newest:
        raise InputError(
            f"{document.source} has format_version {version}, and this release reads up to "
            f"{newest}. Upgrade yahtzee-env to open it."
        )
