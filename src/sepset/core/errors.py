"""The errors that sepset raises for bad input or an unanswerable question."""

from collections.abc import Hashable


class SepsetError(Exception):
    """Base class of every error that sepset raises on purpose."""


class ModelError(SepsetError, ValueError):
    """A model is not valid, or does not suit the method asked for.

    `variable` is the variable at fault, where there is one.
    """

    def __init__(self, message: str, variable: Hashable | None = None) -> None:
        super().__init__(message)
        self.variable = variable


class EvidenceError(SepsetError, ValueError):
    """A question names a variable or state that the model lacks, or is malformed."""


class UnknownLabelError(EvidenceError, KeyError):
    """No variable or state has this label. A `KeyError`, so that results work as mappings."""

    __str__ = Exception.__str__


class ImpossibleEvidenceError(EvidenceError):
    """The evidence has probability zero. `findings` names the variables that conflict."""

    def __init__(self, message: str, findings: tuple[Hashable, ...] = ()) -> None:
        super().__init__(message)
        self.findings = findings


class DataError(EvidenceError):
    """A table of cases has a cell or a column that cannot be used."""


class DataWarning(UserWarning):
    """Some rows or columns of a table of cases are probably not what was meant."""


class OptionError(SepsetError, ValueError):
    """An option, such as `method` or `max_memory`, has a value that it cannot take."""


class TooLargeError(SepsetError):
    """The answer needs more memory or time than is allowed."""


class FormatError(SepsetError, ValueError):
    """A file cannot be read, or a model cannot be written in the format asked for."""
