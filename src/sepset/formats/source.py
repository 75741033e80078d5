"""What all readers share: a file's text, errors that name a line, and the parsed record."""

import gzip
import zlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from os import PathLike
from typing import TYPE_CHECKING, Any, BinaryIO

from sepset.core.annotations import Annotations
from sepset.core.errors import FormatError
from sepset.core.network import Network
from sepset.core.text import size_text

if TYPE_CHECKING:
    from bs4.dammit import UnicodeDammit

MOST_BYTES = 500_000_000  # of a file, after any gzip is undone
_GZIP_MAGIC = b"\x1f\x8b"

Place = Any  # a position in the text, or something that a reader's `locate` can turn into one


@contextmanager
def unzipped(path: str | PathLike[str]) -> Iterator[tuple[Any, BinaryIO]]:
    """A stream of the file's content, whether it is gzipped or not, and the file beneath it."""
    with open(path, "rb") as file:
        try:
            yield gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == _GZIP_MAGIC else file, file
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise FormatError(f"{path}: the gzip data is damaged: {error}") from None


def decoded(data: bytes) -> "UnicodeDammit":
    from bs4.dammit import UnicodeDammit

    return UnicodeDammit(data, user_encodings=["utf-8", "cp1252"])


class Source:
    """A text file, gzipped or not, with every line ending as a newline."""

    locate: Callable[[Any], int]

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = path
        with unzipped(path) as (stream, _):
            data = stream.read(MOST_BYTES + 1)
        if len(data) > MOST_BYTES:
            raise FormatError(f"{path}: the file is over the limit of {size_text(MOST_BYTES)}")
        text = decoded(data).unicode_markup or ""
        self.text = text.replace("\r\n", "\n").replace("\r", "\n")

    def line_at(self, place: Place) -> int:
        position = place if isinstance(place, int) else self.locate(place)
        return self.text.count("\n", 0, min(position, len(self.text.rstrip()))) + 1

    def error(self, place: Place, cause: str) -> FormatError:
        return FormatError(f"{self.path}, line {self.line_at(place)}: {cause}")


@dataclass
class Parsed:
    """A file's content: `nodes` still to be checked, a `network` of factors, or `stored` parts."""

    nodes: Sequence[Any] = ()
    line_of: Callable[[Hashable], int] = lambda _: 1
    network: Network | None = None
    may_be_directed: bool = False
    annotations: Annotations = field(default_factory=Annotations)
    stored: dict[str, Any] | None = None
    source: Source | None = None  # of the stored parts
