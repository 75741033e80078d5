"""Model files, to and from core records. The file's suffix chooses the format."""

import gzip
from importlib import import_module
from os import PathLike
from pathlib import Path
from types import ModuleType

from sepset.core.annotations import Annotations
from sepset.core.errors import FormatError
from sepset.core.files import replacing
from sepset.core.network import Network
from sepset.core.text import size_text
from sepset.formats.source import MOST_BYTES, Parsed, Source

# Each module has `read`, and `write` unless the format is only read or is sepset's own.
_MODULES = {
    ".bif": "bif",
    ".dne": "netica",
    ".dnet": "netica",
    ".dsc": "dsc",
    ".fg": "libdai",
    ".json": "json_models",
    ".net": "hugin",
    ".uai": "uai",
    ".xdsl": "xdsl",
    ".xml": "xmlbif",
    ".xmlbif": "xmlbif",
    ".bifxml": "xmlbif",
}
_WRITTEN = ".json, .bif, .xml, .net, .xdsl, .uai or .fg"


def suffix_of(path: str | PathLike[str]) -> str:
    return Path(str(path).lower().removesuffix(".gz")).suffix


def read_model(path: str | PathLike[str]) -> Parsed:
    module, source = _module(path), Source(path)
    if suffix_of(path) == ".bif" and source.text.lstrip().startswith("<"):  # as Weka names XMLBIF
        module = _module("a.xml")
    return module.read(source)


def write_network(network: Network, annotations: Annotations, path: str | PathLike[str]) -> None:
    check_model_path(path)
    write_text(path, "".join(_module(path).write(network, annotations)))


def check_model_path(path: str | PathLike[str]) -> None:
    """Refuse a name that no written format has."""
    if suffix_of(path) != ".json" and (
        suffix_of(path) not in _MODULES or not hasattr(_module(path), "write")
    ):
        raise FormatError(f"{path}: a model is saved as {_WRITTEN}, with .gz if gzipped")


def write_text(path: str | PathLike[str], text: str) -> None:
    """Write UTF-8, gzipped if the name says so."""
    try:
        data = text.encode()
    except UnicodeError as error:
        raise FormatError(f"{path}: {error}") from None
    if len(data) > MOST_BYTES:
        raise FormatError(
            f"{path}: the file would be over {size_text(MOST_BYTES)}, too large to load"
        )
    with replacing(path) as file:
        file.write(gzip.compress(data, 6, mtime=0) if str(path).lower().endswith(".gz") else data)


def _module(path: str | PathLike[str]) -> ModuleType:
    if suffix_of(path) not in _MODULES:
        raise FormatError(
            f"{path}: a model file's name must end in {', '.join(_MODULES)}, with .gz if gzipped"
        )
    return import_module(f"sepset.formats.{_MODULES[suffix_of(path)]}")
