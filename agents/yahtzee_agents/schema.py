"""Checking a document against a typed model, with errors that say where and why."""

from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainSerializer,
    PlainValidator,
    ValidationError,
)

from yahtzee_agents.documents import Document, read_number
from yahtzee_env.errors import InputError, quoted, suggestion
from yahtzee_env.rules import Rules, resolve_rules


class Schema(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


Model = TypeVar("Model", bound=Schema)


def _number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"should be a number, not {str(value).lower()}")
    return read_number(value.strip()) if isinstance(value, str) else value


def _rules(value: Any) -> Rules:
    if isinstance(value, dict):
        value = ",".join(f"{key}={setting}" for key, setting in value.items())
    return resolve_rules(value)


Whole = Annotated[int, BeforeValidator(_number)]
Real = Annotated[float, BeforeValidator(_number)]
AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
RulesField = Annotated[Rules, PlainValidator(_rules), PlainSerializer(str)]


def validate(model: type[Model], document: Document) -> Model:
    if not isinstance(document.content, dict):
        found = "nothing" if document.content is None else quoted(document.content)
        raise InputError(f"{document.source}: expected keys and values, but found {found}.")
    try:
        return model.model_validate(document.content)
    except ValidationError as error:
        # A misspelt key also causes a missing one; the misspelling says more.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    keys = fault["loc"]
    name = ".".join(map(str, keys))[:80]
    if fault["type"] == "extra_forbidden":
        hint = suggestion(name, model.model_fields) if len(keys) == 1 else ""
        cause = f"unknown key {quoted(name)}. {hint}"
    elif fault["type"] == "missing":
        cause = f"the key {quoted(name)} is missing."
    elif fault["type"] == "value_error":
        cause = f"{name}: " * bool(name) + str(fault["ctx"]["error"])
    else:
        cause = f"{name}: {fault['msg']}, not {quoted(fault['input'])}."
    raise InputError(f"{document.where(keys)}: {cause}")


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
