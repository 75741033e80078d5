"""sepset's own JSON: a `format`, a `version`, a kind of `model`, and that kind's parts.

Text, numbers, booleans and lists stand for themselves. Anything else is an object with one of the
tags below, so that reading builds only these things and runs no code.
"""

import base64
import json
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from sepset.core.continuous import Categorical, Dirichlet, LinearGaussian, Plate
from sepset.core.errors import FormatError, SepsetError
from sepset.core.nodes import CPT, NoisyMax, PerCopy, PerState, Previous
from sepset.formats.source import Parsed, Source

VERSION = 1
_MOST_READABLE = 10_000  # numbers in an array that is written out in digits
_TYPES = {"f": "<f8", "i": "<i8", "u": "<i8", "b": "|b1"}
# Each tag's class, and the attributes that are its arguments.
_RECORDS: dict[str, tuple[Any, dict[str, str]]] = {
    kind.__name__: (
        kind,
        {part.partition("=")[0]: part.rpartition("=")[2] for part in parts.split()},
    )
    for kind, parts in (
        (CPT, "name states parents table"),
        (NoisyMax, "name states causes leak"),
        (LinearGaussian, "name parents=coefficients discrete_parents intercept variance"),
        (Dirichlet, "name concentration"),
        (Categorical, "name states probabilities"),
        (Plate, "name size nodes"),
        (PerCopy, "values"),
        (PerState, "values"),
        (Previous, "name"),
    )
}


def text(kind: str, parts: dict[str, Any]) -> str:
    """With a line for each part, and for each entry of a list of records."""
    lines = []
    for key, part in {"format": "sepset", "version": VERSION, "model": kind, **parts}.items():
        is_long = isinstance(part, list) and part and not isinstance(part[0], str | int | float)
        items = [
            json.dumps(_encoded(each), allow_nan=False) for each in (part if is_long else [part])
        ]
        lines.append(
            f' "{key}": ' + ("[\n  " + ",\n  ".join(items) + "\n ]" if is_long else items[0])
        )
    return "{\n" + ",\n".join(lines) + "\n}\n"


def _encoded(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if type(value) is float and not math.isfinite(value):
        return {"is": "float", "value": repr(value)}
    if value is None or type(value) in (str, int, float, bool):
        return value
    if isinstance(value, np.ndarray):
        array = np.ascontiguousarray(value, _TYPES[value.dtype.kind]).ravel()
        head = {"is": "array", "type": array.dtype.str, "shape": list(value.shape)}
        if array.size > _MOST_READABLE:
            return head | {"base64": base64.b64encode(array.tobytes()).decode()}
        return head | {"values": [x if math.isfinite(x) else repr(x) for x in array.tolist()]}
    if type(value) is list:
        return [*map(_encoded, value)]
    if type(value) is tuple:
        return {"is": "tuple", "items": [*map(_encoded, value)]}
    if isinstance(value, Mapping):
        return {
            "is": "dict",
            "items": [[_encoded(key), _encoded(item)] for key, item in value.items()],
        }
    if (tag := type(value).__name__) not in _RECORDS or not isinstance(value, _RECORDS[tag][0]):
        raise FormatError(
            f"a file cannot hold the label {value!r}; use text, numbers, booleans or tuples"
        )
    parts = {key: getattr(value, name) for key, name in _RECORDS[tag][1].items()}
    plain = {
        key: list(part)
        if key != "name" and key != "probabilities" and type(part) is tuple
        else part
        for key, part in parts.items()
    }
    return {"is": tag} | {key: _encoded(part) for key, part in plain.items()}


def _decoded(value: Any) -> Any:
    if isinstance(value, list):
        return [*map(_decoded, value)]
    if not isinstance(value, dict):
        return value
    tag = value["is"]
    if tag == "array":
        if value["type"] not in _TYPES.values():
            raise ValueError(f"there is no array type {value['type']!r}")
        if "base64" in value:
            return np.frombuffer(
                base64.b64decode(value["base64"], validate=True), value["type"]
            ).reshape(value["shape"])
        return np.array(value["values"], value["type"]).reshape(value["shape"])
    if tag == "float":
        return float(value["value"])
    if tag in ("tuple", "dict"):
        items = _decoded(value["items"])
        return tuple(items) if tag == "tuple" else dict(items)
    kind, parts = _RECORDS[tag]
    return kind(**{key: _decoded(value[key]) for key in parts})


@contextmanager
def checking(source: Source) -> Iterator[None]:
    """JSON can have any shape, so whatever goes wrong in using it is the file's fault."""
    try:
        yield
    except RecursionError:
        raise source.error(0, "the JSON is nested too deeply") from None
    except (
        SepsetError,
        TypeError,
        ValueError,
        AttributeError,
        LookupError,
        OverflowError,
    ) as error:
        cause, culprit = str(error), getattr(error, "variable", None)
        if type(error) is KeyError:
            cause, culprit = f"{error} is missing or unknown", error.args[0]
        raise source.error(_place_of(source, culprit), cause) from None


def _place_of(source: Source, name: Any) -> int:
    """Where a node of that name is declared, or else where the name first stands."""
    text = json.dumps(name, default=str)
    forms = (f'"name": {text}', f"{text}: {{", text) if name is not None else ()
    return next((place for form in forms if (place := source.text.find(form)) >= 0), 0)


def read(source: Source) -> Parsed:
    from sepset.formats.gaussian_json import bnlearn_nodes, pgmpy_nodes

    try:
        content = json.loads(source.text)
    except json.JSONDecodeError as error:
        raise source.error(error.pos, f"this is not JSON: {error.msg}") from None
    except (RecursionError, ValueError):
        raise source.error(0, "the JSON is nested too deeply, or has too long a number") from None
    with checking(source):
        if not isinstance(content, dict) or not content:
            raise ValueError("this JSON holds no model")
        if content.get("format") != "sepset":
            nodes = pgmpy_nodes(content) if "cpds" in content else bnlearn_nodes(content)
            return Parsed(
                nodes,
                lambda name: source.line_at(_place_of(source, name)),
            )
        if content["version"] != VERSION:
            raise ValueError(
                f"the file has version {content['version']!r}, and this sepset reads {VERSION}"
            )
        return Parsed(stored={key: _decoded(part) for key, part in content.items()}, source=source)
