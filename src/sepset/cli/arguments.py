"""Arguments that subcommands share, and how their text is read."""

import inspect
import math
import re
from argparse import SUPPRESS, Action, ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from sepset.core.errors import EvidenceError, FormatError, OptionError
from sepset.core.labels import Labels
from sepset.core.text import counted
from sepset.models.loading import load
from sepset.tasks.examples import BY_NAME

_EXAMPLES = ", ".join(BY_NAME)


def add_command(commands: Any, run: Callable[..., None]) -> ArgumentParser:
    """A subcommand with the name, help and parameters of the function that runs it."""
    summary, _, details = inspect.cleandoc(run.__doc__ or "").partition("\n\n")
    parser: ArgumentParser = commands.add_parser(
        run.__name__,
        help=summary,
        description=summary,
        epilog=details,
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.set_defaults(run=run)
    return parser


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument("source", metavar="MODEL", help=f"a model file, or an example: {_EXAMPLES}")


def add_findings(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-e",
        "--evidence",
        dest="findings",
        action="append",
        metavar="FINDING",
        help="a state, G=empty; a number, x=1.5; allowed states, 'G=low|empty'; or a likelihood, "
        "G=empty:0.9,full:0.2; may be repeated",
    )
    parser.add_argument("--evidence-file", type=Path, metavar="FILE", help="a UAI .evid file")


def add_memory(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--max-memory", default="4GB", metavar="SIZE", help="such as 500MB (default: 4GB)"
    )


def add_method(parser: ArgumentParser, default: str) -> None:
    parser.add_argument(
        "--method",
        default=default,
        help=f"exact, auto, or an approximation such as bp (default: {default})",
    )
    parser.add_argument("--time-limit", type=float, metavar="SECONDS", help="for all but exact")
    parser.add_argument("--seed", type=int, help="for methods that sample (default: 0)")


def add_output(parser: ArgumentParser, help: str) -> None:
    """An output that may be left out. Its name may come last, as where it must be given."""
    either: dict[str, Any] = {"action": _OnePath, "default": SUPPRESS, "metavar": "OUT"}
    parser.add_argument("output", nargs="?", help="the same as -o", **either)
    parser.add_argument("-o", "--output", help=help, **either)


class _OnePath(Action):
    def __call__(self, parser: ArgumentParser, seen: Any, text: Any, _: Any = None) -> None:
        if hasattr(seen, self.dest):
            parser.error(f"{seen.output} and {text} are both named as the output")
        seen.output = Path(text)


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", dest="as_json", action="store_true", help="print JSON")


def is_example(name: str) -> bool:
    return _example_name(name) in BY_NAME


def _example_name(name: str) -> str:
    return re.sub("[- ]", "_", name.lower())


def open_model(name: str) -> Any:
    """The model in a file, or the example of that name."""
    if Path(name).suffix:
        return load(name)
    if is_example(name):
        return BY_NAME[_example_name(name)]()
    raise FormatError(f"{name} is neither a model file nor an example ({_EXAMPLES})")


def ask(model: Any, question: str, *arguments: Any, **options: Any) -> Any:
    """Call a model's method with the options that were given, unless it has no such thing."""
    kind = type(model).__name__
    if not hasattr(model, question):
        raise OptionError(f"a {kind} does not answer this question")
    given = {key: value for key, value in options.items() if value is not None}
    known = inspect.signature(getattr(model, question)).parameters
    if "options" not in known and (unknown := given.keys() - known):
        raise OptionError(f"a {kind} takes no --{min(unknown).replace('_', '-')} here")
    return getattr(model, question)(*arguments, **given)


def read_size(text: str) -> float:
    """Bytes, from a number with an optional unit: kB, MB, GB and TB, or KiB and so on."""
    match = re.fullmatch(r"\s*(\d+\.?\d*(?:e\d+)?)\s*(?:([kmgt])(i?))?b?\s*", text.lower())
    if not match:
        raise OptionError(f"--max-memory must be a size such as 500MB or 8GB, not {text!r}")
    power = " kmgt".index(match[2] or " ")
    return float(match[1]) * (1024 if match[3] else 1000) ** power


def read_findings(model: Any, texts: list[str] | None, file: Path | None) -> dict[Any, Any]:
    """The findings in an `.evid` file and in `-e` options, under the model's own labels."""
    if file and not hasattr(model, "load_evidence"):
        raise OptionError("an .evid file holds the states of a discrete model only")
    findings: dict[Any, Any] = model.load_evidence(file) if file else {}
    names = Labels(model.variables, "the variables")
    for text in texts or ():
        # Names and states may hold "=" themselves, as in CO2Report=>=7.5.
        cuts = [at for at, character in enumerate(text) if character == "="]
        if not cuts:
            raise EvidenceError(f"a finding is written VARIABLE=STATE, not {text!r}")
        cut = next((at for at in cuts if names.find(text[:at]) is not None), cuts[0])
        name, finding = _named_finding(model, names, text[:cut], text[cut + 1 :])
        if findings.setdefault(name, finding) != finding:
            raise EvidenceError(f"{name!r} is given two different findings")
    return findings


def _named_finding(model: Any, names: Labels, label: str, text: str) -> tuple[Any, Any]:
    """For a vector, a plate or a chain, the finding is a list with commas, and ? for a gap."""
    cells = [None if cell.strip() in ("?", "") else cell for cell in text.split(",")]
    shape: tuple[int, ...] = ()
    if callable(getattr(model, "shape", None)):
        from sepset.models.gaussian_findings import locate

        node, index = locate(names, label)
        name = names.values[node]
        key, shape = (name, *index) if index else name, model.shape(name)[len(index) :]
    else:
        key = name = names.values[names.variable(label)]
        if hasattr(model, "unroll"):
            return key, cells
    if (states := model.states(name)) and not shape:
        return key, _finding(name, Labels(states, "the states"), text)
    if len(cells) != math.prod(shape) or not (shape or cells[0]):
        raise EvidenceError(f"{label!r} needs {counted(math.prod(shape), 'value')}, not {text!r}")
    return key, np.array(cells, object).reshape(shape).tolist()


def _finding(name: Any, states: Labels, text: str) -> Any:
    def state(label: str) -> Any:
        return states.values[states.state(label, name)]

    if states.find(text) is None and "|" in text:
        return {state(label) for label in text.split("|")}
    if states.find(text) is None and ":" in text:
        pairs = [part.rpartition(":")[::2] for part in text.split(",")]
        try:
            weights = [float(weight) for _, weight in pairs]
        except ValueError:
            raise EvidenceError(f"a likelihood is written STATE:NUMBER,..., not {text!r}") from None
        likelihood = dict(zip((state(label) for label, _ in pairs), weights, strict=True))
        if len(likelihood) < len(pairs):
            raise EvidenceError(f"the likelihood for {name!r} names a state twice")
        return likelihood
    return state(text)
