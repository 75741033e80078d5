"""The subcommands that answer questions about a model: query, info and solve."""

import dataclasses
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sepset.cli.arguments import (
    add_command,
    add_findings,
    add_json,
    add_memory,
    add_method,
    add_model,
    ask,
    open_model,
    read_findings,
    read_size,
)
from sepset.cli.terminal import remark, show
from sepset.core.errors import ModelError, OptionError, TooLargeError
from sepset.core.explanation import Explanation
from sepset.core.options import check_choice
from sepset.core.results import Marginals
from sepset.core.text import table_text
from sepset.formats import uai


def add_commands(commands: Any) -> None:
    parsers = {run: add_command(commands, run) for run in (query, info, solve)}
    for parser in parsers.values():
        add_model(parser)
        add_findings(parser)
    parsers[query].add_argument("variables", nargs="*", metavar="VARIABLE", help="by default, all")
    parsers[query].add_argument(
        "--best", type=int, metavar="K", help="print the K most probable assignments instead"
    )
    tasks = ("PR", "MAR", "MPE", "MAP", "MMAP")
    parsers[solve].add_argument(
        "task", type=str.upper, choices=tasks, help="MAP is MPE's older name"
    )
    parsers[solve].add_argument(
        "--query-file", type=Path, metavar="FILE", help="the variables to maximise over, for MMAP"
    )
    add_memory(parsers[query])
    add_memory(parsers[solve])
    add_method(parsers[query], "exact")
    add_method(parsers[solve], "auto")
    add_json(parsers[query])
    add_json(parsers[info])


def query(
    source: str,
    variables: list[str],
    findings: list[str] | None,
    evidence_file: Path | None,
    best: int | None,
    max_memory: str,
    as_json: bool,
    **options: Any,
) -> None:
    """Print the probabilities of variables, given evidence.

    Example: sepset query fuel_gauge F -e G=empty
    """
    model, memory = open_model(source), read_size(max_memory)
    about = variables or None, (evidence := read_findings(model, findings, evidence_file))
    if best is not None:
        if best == 1:
            found = [ask(model, "most_probable", *about, max_memory=memory, **options)]
        elif options["method"] == "exact" and options["time_limit"] is None:
            found = ask(model, "k_most_probable", best, *about, max_memory=memory)
        else:
            raise OptionError("only the exact method lists more than one assignment")
        show(_explanations_json(found) if as_json else _explanations_text(found))
        return
    result = ask(model, "marginals", *about, max_memory=memory, **options)
    if as_json:
        show(_marginals_json(result))
    elif evidence and result.exact and model.graph.directed:
        show(f"{result.to_text()}\n\n{result.method}; ln P(evidence) = {result.log_evidence:.6g}")
    else:
        show(f"{result.to_text()}\n\n{result.description}")


def _marginals_json(result: Marginals) -> str:
    try:
        log_evidence = result.log_evidence if result.exact else None
    except (TooLargeError, ModelError):  # a field's Z can be out of reach, or infinite
        log_evidence = None
    marginals = {
        name: _keyed(each)
        if isinstance(each, Mapping)
        else {"mean": each.mean, "variance": each.variance}
        for name, each in result.items()
    }
    return _json(
        marginals=_keyed(marginals),
        log_evidence=log_evidence,
        exact=result.exact,
        method=result.method,
        converged=result.converged,
        diagnostics=getattr(result, "diagnostics", {}),
    )


def _explanations_json(found: list[Explanation]) -> str:
    return _json(
        explanations=[
            {"energy": e.energy, "lower_bound": e.lower_bound, "assignment": _keyed(e.assignment)}
            for e in found
        ]
    )


def _explanations_text(found: list[Explanation]) -> str:
    columns: list[Any] = [
        each.to_pandas() if isinstance(each.assignment, np.ndarray) else each.assignment
        for each in found
    ]
    rows = [[name, *(column[name] for column in columns)] for name, _ in columns[0].items()]
    rows.insert(0, ["(energy)", *(f"{e.energy:.6g}" for e in found)])
    if not found[0].optimal:
        rows.insert(1, ["(lower bound)", f"{found[0].lower_bound:.6g}"])
    return table_text(rows, most=None)


def _keyed(values: Any) -> Any:
    """JSON's keys cannot be tuples, as a grid's cells are."""
    if not isinstance(values, Mapping):
        return values
    return {str(key) if isinstance(key, tuple) else key: each for key, each in values.items()}


def _json(**fields: Any) -> str:
    return json.dumps(fields, indent=2, default=lambda array: array.tolist())


def info(
    source: str, findings: list[str] | None, evidence_file: Path | None, as_json: bool
) -> None:
    """Print a model's size and parameters, and what all its marginals would cost.

    Example: sepset info asia
    """
    model = open_model(source)
    facts, evidence = model.summary(), read_findings(model, findings, evidence_file)
    cost = model.cost(evidence=evidence) if hasattr(model, "cost") else None
    if as_json:
        show(_json(**facts, cost=cost and dataclasses.asdict(cost)))
        return
    rows = [
        (fact.replace("_", " "), f"{n:,}" if isinstance(n, int) else n) for fact, n in facts.items()
    ]
    show(table_text([*rows, ("exact plan", cost)] if cost else rows))


def solve(
    source: str,
    task: str,
    findings: list[str] | None,
    evidence_file: Path | None,
    query_file: Path | None,
    max_memory: str,
    method: str,
    **limits: Any,
) -> None:
    """Solve a UAI competition task, and print the answer in its format (PR as log10).

    The evidence and the query are by default those beside the model, as in MODEL.uai.evid and
    MODEL.uai.query. An answer that is not exact is described on standard error.

    Example: sepset solve z18 PR
    """
    model, memory = open_model(source), read_size(max_memory)
    if not hasattr(model, "load_evidence"):
        raise OptionError("the UAI tasks are for discrete models; use sepset query")
    evidence = read_findings(model, findings, evidence_file or _beside(source, ".evid"))
    options = {"method": method, "max_memory": memory, **limits}
    numbers: list[float]
    if task == "PR" and method == "exact":
        numbers = [model.log_partition(evidence, max_memory=memory) / math.log(10)]
    elif task == "PR":
        check_choice("the method for PR", method, ("exact", "auto"))
        bounds = ask(model, "log_partition_bounds", evidence, max_memory=memory, **limits)
        numbers = [bounds.estimate / math.log(10)]
        if not bounds.exact:
            remark(f"an estimate; ln Z is between {bounds.lower:.6g} and {bounds.upper:.6g}")
    elif task == "MAR":
        result = ask(model, "marginals", None, evidence, **options)
        numbers = [
            len(result),
            *(n for each in result.values() for n in (len(each), *each.probs.tolist())),
        ]
        if not result.exact:
            remark(result.description)
    else:
        chosen = _query(source, query_file, len(model.variables)) if task == "MMAP" else None
        found = ask(
            model,
            "most_probable",
            chosen and [model.variables[v] for v in chosen],
            evidence,
            **options,
        )
        states = found.positions.ravel().tolist()
        numbers = (
            [len(chosen), *(n for v in chosen for n in (v, states[v]))]
            if chosen
            else [len(states), *states]
        )
        if not found.optimal:
            remark(
                f"not proved best: energy {found.energy:.8g}, lower bound {found.lower_bound:.8g}"
            )
    show(uai.solution_text(task, numbers))


def _query(source: str, query_file: Path | None, count: int) -> list[int]:
    if (path := query_file or _beside(source, ".query")) is None:
        raise OptionError("MMAP needs the variables to maximise over: give --query-file")
    return uai.read_query(path, count)


def _beside(source: str, suffix: str) -> Path | None:
    plain = source.removesuffix(".gz")
    for name in (plain + suffix, plain + suffix + ".gz", plain.removesuffix(".uai") + suffix):
        if Path(name).is_file():
            remark(f"using {name}")
            return Path(name)
    return None
