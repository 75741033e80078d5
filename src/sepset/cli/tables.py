"""The subcommands on tables of cases: predict and learn."""

import json
from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sepset.cli.arguments import (
    add_command,
    add_json,
    add_memory,
    add_model,
    ask,
    open_model,
    read_size,
)
from sepset.cli.terminal import remark, show
from sepset.core import progress
from sepset.core.errors import OptionError

if TYPE_CHECKING:
    import pandas as pd


def add_commands(commands: Any) -> None:
    parser = add_command(commands, predict)
    add_model(parser)
    _add_cases(parser)
    parser.add_argument("variables", nargs="*", metavar="VARIABLE", help="those to predict")
    parser.add_argument("--impute", action="store_true", help="fill every gap in each row")
    parser.add_argument("--log-likelihood", action="store_true", help="add each row's")
    parser.add_argument(
        "-o", "--output", type=Path, help="a .csv, .tsv or .parquet file (default: standard output)"
    )
    add_memory(parser)

    parser = add_command(commands, learn)
    _add_cases(parser)
    add = parser.add_argument
    add("-o", "--output", type=Path, metavar="MODEL", help="where to save the fitted model")
    add(
        "--graph", help="fit this structure instead of searching: a model, or text such as 'a -> b'"
    )
    add("--method", default="tabu", help="tabu (default), pc, chow_liu or neighbourhoods")
    add("--score", default="bic", help="bic (default), bdeu or aic")
    add("--prior", type=float, default=1.0, help="its worth in rows; 0 for maximum likelihood")
    add("--alpha", type=float, default=0.05, help="the level of PC's tests (default: 0.05)")
    add("--max-parents", type=int, metavar="N")
    for option, metavar, text in (
        ("--required", "ARCS", "such as 'a -> b'"),
        ("--forbidden", "ARCS", "likewise"),
        ("--drop", "COLUMN", "leave it out"),
        ("--keep", "COLUMN", "take each value as a state, however many there are"),
        ("--bins", "[COLUMN=]N", "cut a column, or all measurements, into N ranges or at N,N,..."),
        ("--hidden", "NAME=N", "a node of --graph that has N states and no column"),
    ):
        add(option, action="append", default=[], metavar=metavar, help=f"{text}; may be repeated")
    add(
        "--continuous",
        action="store_true",
        default=None,
        help="take columns of numbers as Gaussian",
    )
    add("--weights", metavar="COLUMN", help="a column of weights or counts")
    add("--resamples", type=int, metavar="N", help="also give each arc's bootstrap confidence")
    add("--seed", type=int, default=0)
    add_json(parser)


def _add_cases(parser: ArgumentParser) -> None:
    parser.add_argument("cases", metavar="CASES", help="a CSV, TSV, Parquet or .xlsx file")
    parser.add_argument("--sheet", help="of a workbook with several tables")


def predict(
    source: str,
    cases: str,
    sheet: str | None,
    variables: list[str],
    impute: bool,
    log_likelihood: bool,
    output: Path | None,
    max_memory: str,
) -> None:
    """Score each row of a table, in constant memory.

    Columns that are not the model's, such as ids, are passed through.
    Example: sepset predict asia patients.csv lung -o scored.csv
    """
    import numpy as np
    import pandas as pd

    from sepset.cases.reading import batches
    from sepset.cases.writing import write_table
    from sepset.models.rows import Impossibles

    if not (variables or impute or log_likelihood):
        raise OptionError("name a variable to predict, or ask for --impute or --log-likelihood")
    _protect(cases, output)
    rows, impossibles = ask(open_model(source), "_scorer", read_size(max_memory)), Impossibles()
    targets = rows.names.select(variables)

    def scored(table: Any) -> "pd.DataFrame":
        own = set(table.match(rows.names).values())
        others = [i for i, c in enumerate(table.columns) if i not in own and not c.is_padding()]
        answers = [(table.frame.iloc[:, others], np.zeros(len(table), bool))]
        if impute:
            filled, barred = rows.completions(table)
            kept = sorted({*others, *own}) + list(range(len(table.names), filled.shape[1]))
            answers = [(filled.iloc[:, kept], barred)]
        for target in targets:
            frame, barred = rows.summaries(target, table)
            answers.append((frame.iloc[:, int(impute) :], barred))
        if log_likelihood:
            answers.append(rows.log_likelihoods(table))
        impossibles.note(table, np.any([barred for _, barred in answers], axis=0))
        result = pd.concat([answer for answer, _ in answers], axis=1)
        return result.reset_index() if any(result.index.names) else result

    def results() -> Iterator["pd.DataFrame"]:
        for number, table in enumerate(batches(cases, rows.names, sheet)):
            if not number:
                table.warn_of_near_misses(rows.names, *targets)
            with progress.listening(None):
                result = scored(table)
            yield result

    write_table(results(), output)
    impossibles.warn()


def learn(
    cases: str,
    sheet: str | None,
    output: Path | None,
    graph: str | None,
    prior: float,
    bins: list[str],
    hidden: list[str],
    resamples: int | None,
    as_json: bool,
    **search: Any,
) -> None:
    """Learn a model from a table: its structure, unless that is given, and its parameters.

    Example: sepset learn survey.csv -o survey.bif --drop id --bins age=4
    """
    from sepset.cases.discovery import Reading, continuous_columns
    from sepset.cases.partitions import Partitions
    from sepset.cases.reading import as_table
    from sepset.cli.structure import open_graph
    from sepset.core.text import table_text
    from sepset.formats import check_model_path
    from sepset.models.bayes import BayesNet
    from sepset.models.gaussian import GaussianNet
    from sepset.models.markov import MarkovNet
    from sepset.tasks.learning import arc_confidence, learn_structure

    _protect(cases, output)
    if output:
        check_model_path(output)
    if graph and resamples:
        raise OptionError("--resamples is for a search, so it cannot go with --graph")
    structure: Any = open_graph(graph) if graph else None
    table = as_table(cases, structure and structure._names, sheet)
    search |= {key: ";".join(search[key]) for key in ("required", "forbidden")}
    search["bins"] = _bins(bins)
    structure = structure or learn_structure(table, prior=prior, **search)
    options = {key: search[key] for key in ("weights", "bins", "keep", "seed")}
    sizes = {
        name: _whole(count, "--hidden") for name, _, count in (h.rpartition("=") for h in hidden)
    }
    columns = list(table.match(structure._names).values())
    reading = Reading(search["weights"], None, search["bins"], search["keep"])
    kind: Any = BayesNet if structure.directed else MarkovNet
    if continuous_columns(Partitions([table]), table, columns, reading, search["continuous"]):
        if not structure.directed:
            raise OptionError("Gaussian variables are fitted on a directed graph only")
        kind = GaussianNet
    model = kind.fit(structure, table, prior=prior, hidden=sizes, **options)
    confidence = (
        arc_confidence(table, prior=prior, resamples=resamples, **search) if resamples else None
    )
    if output:
        model.save(output)
    report = model.report
    if as_json:
        facts = {"nodes": structure.nodes, "edges": structure.edges, **vars(report)}
        facts["unseen"] = {name: list(settings) for name, settings in report.unseen.items()}
        if confidence is not None:
            facts["confidence"] = confidence.to_dict("records")
        show(json.dumps(facts, indent=2, default=str))
        return
    show(table_text(([line] for line in structure._statements()), most=None) + f"\n\n{report}")
    if confidence is not None:
        lines = ((a, b, f"{s:.2f}", f"{d:.2f}") for a, b, s, d in confidence.itertuples(False))
        show("\n" + table_text([list(confidence.columns), *lines], most=None))
    if not output:
        remark("the model was not saved; give -o MODEL to keep it")


def _protect(cases: str, output: Path | None) -> None:
    if output and output.exists() and output.samefile(cases):
        raise OptionError(f"{output} is the input, which would be lost; write to another file")


def _bins(texts: list[str]) -> Any:
    wishes: dict[Any, Any] = {}
    for name, sign, wish in (text.rpartition("=") for text in texts):
        try:
            cuts = [float(cut) for cut in wish.split(",") if cut]
        except ValueError:
            raise OptionError(f"--bins takes a number of ranges or cuts, not {wish!r}") from None
        wishes[name if sign else ...] = cuts if "," in wish else _whole(wish, "--bins")
    return wishes


def _whole(text: str, option: str) -> int:
    if not text.isdecimal():
        raise OptionError(f"{option} takes a whole number, not {text!r}")
    return int(text)
