"""Model files, to and from core records. The file's suffix chooses the format."""

import gzip
from collections.abc import Callable, Iterable
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from sepset.core.errors import FormatError
from sepset.core.files import replacing
from sepset.core.network import Network
from sepset.formats import bif, json_models, uai
from sepset.formats.source import Parsed, Source


class _Format(NamedTuple):
    read: Callable[[Source], Parsed]
    write: Callable[[Network], Iterable[str]]


_FORMATS = {
    ".json": _Format(json_models.read, json_models.write),
    ".bif": _Format(bif.read, bif.write),
    ".uai": _Format(uai.read, uai.write),
}


def read_model(path: str | PathLike[str]) -> Parsed:
    return _format_of(path).read(Source(path))


def write_model(network: Network, path: str | PathLike[str]) -> None:
    write_text(path, "".join(_format_of(path).write(network)))


def check_model_path(path: str | PathLike[str]) -> None:
    """Refuse a name that no format has, before a long job."""
    _format_of(path)


def write_text(path: str | PathLike[str], text: str) -> None:
    """Write UTF-8, gzipped if the name says so."""
    data = text.encode()
    with replacing(path) as file:
        file.write(gzip.compress(data, 6, mtime=0) if str(path).lower().endswith(".gz") else data)


def _format_of(path: str | PathLike[str]) -> _Format:
    suffix = Path(str(path).lower().removesuffix(".gz")).suffix
    if suffix not in _FORMATS:
        raise FormatError(
            f"{path}: a model file's name must end in {' or '.join(_FORMATS)}, with .gz if gzipped"
        )
    return _FORMATS[suffix]
