"""The errors that sepset raises for bad input or an unanswerable question."""

from collections.abc import Hashable


class SepsetError(Exception):
    """Base class of every error that sepset raises on purpose.

    >>> try:
    ...     ss.examples.fuel_gauge().states("X")
    ... except ss.SepsetError as error:
    ...     print(error)
    there is no variable 'X'; the variables are 'B', 'F', 'G'
    """


class ModelError(SepsetError, ValueError):
    """A model is not valid, or does not suit the method asked for.

    `variable` is the variable at fault, where there is one.

    >>> ss.DAG("a -> b -> a")
    Traceback (most recent call last):
    sepset.core.errors.ModelError: the arrows form a cycle: a -> b -> a
    """

    def __init__(self, message: str, variable: Hashable | None = None) -> None:
        super().__init__(message)
        self.variable = variable


class EvidenceError(SepsetError, ValueError):
    """A question names a variable or state that the model lacks, or is malformed.

    >>> ss.examples.fuel_gauge().energy({"B": "flat", "F": "full"})
    Traceback (most recent call last):
    sepset.core.errors.EvidenceError: an energy needs one state for every variable, also for 'G'
    """


class UnknownLabelError(EvidenceError, KeyError):
    """No variable or state has this label. A `KeyError`, so that results work as mappings."""

    __str__ = Exception.__str__


class ImpossibleEvidenceError(EvidenceError):
    """The evidence has probability zero. `findings` names the variables that conflict.

    >>> ss.examples.asia().marginals(evidence={"lung": "yes", "either": "no"})
    Traceback (most recent call last):
    sepset.core.errors.ImpossibleEvidenceError: the evidence is impossible: lung=yes and ...
    """

    def __init__(self, message: str, findings: tuple[Hashable, ...] = ()) -> None:
        super().__init__(message)
        self.findings = findings


class DataError(EvidenceError):
    """A table of cases has a cell or a column that cannot be used.

    >>> ss.examples.fuel_gauge().predict({"G": ["half"]}, "F")
    Traceback (most recent call last):
    sepset.core.errors.DataError: row 0, column 'G': there is no state 'half'; the states ...
    """


class DataWarning(UserWarning):
    """Some rows or columns of a table of cases are probably not what was meant.

    >>> import warnings
    >>> with warnings.catch_warnings(action="error", category=ss.DataWarning):
    ...     ss.examples.asia().log_likelihood({"lung": ["yes"], "either": ["no"]})
    Traceback (most recent call last):
    sepset.core.errors.DataWarning: 1 row cannot happen in this model: row 0
    """


class OptionError(SepsetError, ValueError):
    """An option, such as `method` or `max_memory`, has a value that it cannot take.

    >>> ss.examples.fuel_gauge().sample(-1)
    Traceback (most recent call last):
    sepset.core.errors.OptionError: n must be a whole number, at least 0, not -1
    """


class TooLargeError(SepsetError):
    """The answer needs more memory or time than is allowed.

    >>> ss.examples.fuel_gauge().joint(["B", "F"], max_memory=8)
    Traceback (most recent call last):
    sepset.core.errors.TooLargeError: the joint table of 2 variables needs 32 bytes, but ...
    """


class FormatError(SepsetError, ValueError):
    """A file cannot be read, or a model cannot be written in the format asked for.

    >>> ss.examples.z18().save("z18.doc")
    Traceback (most recent call last):
    sepset.core.errors.FormatError: z18.doc: a model is saved as .json, .bif, .xml, .net, ...
    """
