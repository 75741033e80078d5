"""How writers spell labels and numbers, and keep names that a format's identifiers cannot hold."""

import json
import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any

from sepset.core.annotations import Annotations
from sepset.core.arrays import Floats
from sepset.core.errors import FormatError, ModelError
from sepset.core.labels import Labels, listed
from sepset.core.network import Network
from sepset.core.nodes import CPT
from sepset.formats.source import Parsed, Source

_KEYWORDS = {"class", "continuous", "data", "decision", "discrete", "function", "instance", "label"}
_KEYWORDS |= {"net", "node", "position", "potential", "states", "temporal", "utility"}


def require_directed(network: Network, kind: str) -> None:
    if not network.directed:
        raise FormatError(
            f"{kind} holds only Bayesian networks; save a MarkovNet as .json, .uai or .fg"
        )


def texts(labels: Labels, kind: str, can_hold: Callable[[str], Any] = bool) -> list[str]:
    found = [str(label) for label in labels.values]
    for label, text in zip(labels.values, found, strict=True):
        if not (text.isprintable() and can_hold(text)):
            raise FormatError(f"{kind} cannot hold the name {label!r}; save the model as .json")
    if len(set(found)) < len(found):
        raise FormatError(
            f"{kind} holds names as text, and cannot tell apart {listed(labels.values)}"
        )
    return found


def identifiers(names: Sequence[str], prefix: str) -> list[str]:
    """The names themselves where they are identifiers, and else like ones that are distinct."""

    def is_plain(name: str) -> bool:
        return name.isascii() and name.isidentifier() and name[0] != "_" and name not in _KEYWORDS

    taken, found = set(filter(is_plain, names)), []
    for number, name in enumerate(names):
        if not is_plain(name):
            name = re.sub("[^A-Za-z0-9]+", "_", name)
            name = name if is_plain(name) else prefix + name
            while name in taken:
                name += f"_{number}"
            taken.add(name)
        found.append(name)
    return found


class RowTexts(dict[bytes, str]):
    """Tables as text. Spelling a double exactly is slow, and real tables repeat their rows."""

    def __init__(self, separator: str) -> None:
        self._separator = separator

    def __missing__(self, row: bytes) -> str:
        text = self[row] = self._separator.join(map(repr, memoryview(row).cast("d").tolist()))
        return text

    def of(self, table: Floats) -> list[str]:
        rows = table.ravel().view(f"V{8 * table.shape[-1] if table.ndim else 8}")
        return list(map(self.__getitem__, rows.tolist()))

    def whole(self, table: Floats) -> str:
        return self._separator.join(self.of(table))


def number_text(number: float) -> str:
    return repr(number).removesuffix(".0")


def real_names(name: str, states: list[str]) -> str:
    """A note for `renamed`, with nothing in it that a format would need to escape."""
    return json.dumps([name, *states]).encode().hex()


def renamed(source: Source, parsed: Parsed, notes: dict[str, str]) -> Parsed:
    """With the names and states back that `real_names` noted for some nodes."""
    if not notes:
        return parsed
    try:
        real = {key: [*map(str, json.loads(bytes.fromhex(note)))] for key, note in notes.items()}
        names: dict[Hashable, Hashable] = {key: labels[0] for key, labels in real.items()}
        nodes = []
        for node in parsed.nodes:
            # A node whose states were edited in another tool keeps those.
            labels = real.get(node.name, [])[1:]
            states = labels if len(labels) == len(node.labels) else node.labels
            parents = [names.get(parent, parent) for parent in node.parents]
            nodes.append(CPT(names.get(node.name, node.name), states, node.table, parents))
    except (ValueError, TypeError, IndexError, AttributeError, RecursionError, ModelError):
        raise source.error(
            max(source.text.find("sepset_names"), 0), "a sepset_names note is damaged"
        ) from None
    old = parsed.annotations
    titles = {
        names.get(key, key): title for key, title in old.titles.items() if title != names.get(key)
    }
    positions = {names.get(key, key): position for key, position in old.positions.items()}
    return replace(parsed, nodes=nodes, annotations=Annotations(titles, positions))
