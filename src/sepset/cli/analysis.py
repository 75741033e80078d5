"""The subcommands for an analyst's questions: observe, effects and sensitivity."""

import json
from pathlib import Path
from typing import Any

from sepset.cli.arguments import (
    add_command,
    add_findings,
    add_json,
    add_memory,
    add_model,
    ask,
    open_model,
    read_findings,
    read_size,
)
from sepset.cli.terminal import show
from sepset.core.text import shown, table_text


def add_commands(commands: Any) -> None:
    parsers = {run: add_command(commands, run) for run in (observe, effects, sensitivity)}
    for parser in parsers.values():
        add_model(parser)
        parser.add_argument("target", metavar="TARGET")
        add_findings(parser)
        add_memory(parser)
        add_json(parser)
    parsers[observe].add_argument(
        "--among", action="append", metavar="NODE", help="may be repeated"
    )
    parsers[effects].add_argument(
        "state", nargs="?", metavar="STATE", help="by default, the likeliest"
    )
    add = parsers[sensitivity].add_argument
    add("state", metavar="STATE")
    add("--top", type=int, default=10, metavar="N", help="how many entries (default: 10)")
    add("--spread", type=float, default=0.1, help="how far each is moved (default: 0.1)")
    add("-o", "--output", type=Path, help="a .svg, .png or .pdf file for a tornado plot")


def _ask(
    question: str,
    *arguments: Any,
    source: str,
    findings: Any,
    evidence_file: Any,
    max_memory: str,
    **options: Any,
) -> Any:
    model = open_model(source)
    evidence = read_findings(model, findings, evidence_file)
    return ask(
        model, question, *arguments, evidence=evidence, max_memory=read_size(max_memory), **options
    )


def _frame_text(frame: Any) -> str:
    def cell(value: Any) -> Any:
        if isinstance(value, bool):
            return "yes" if value else ""
        return f"{value:.4f}" if isinstance(value, float) else value

    return table_text(
        [list(frame.columns), *([*map(cell, row)] for row in frame.to_numpy(object).tolist())],
        most=None,
    )


def observe(target: str, as_json: bool, **options: Any) -> None:
    """Rank the variables to observe next, by their mutual information with a target.

    Example: sepset observe asia lung -e dysp=yes
    """
    frame = _ask("next_observation", target, **options).reset_index()
    show(json.dumps(frame.to_dict("records"), indent=2) if as_json else _frame_text(frame))


def effects(target: str, as_json: bool, **options: Any) -> None:
    """Give each finding's effect on a target, and flag findings that conflict.

    Example: sepset effects asia lung -e xray=yes -e smoke=no
    """
    frame = _ask("finding_effects", target, **options)
    if as_json:
        show(
            json.dumps(frame.attrs | {"findings": frame.reset_index().to_dict("records")}, indent=2)
        )
    else:
        head = shown(f"P({target}={frame.attrs['state']}) = {frame.attrs['probability']:.4f}")
        show(f"{head}\n{_frame_text(frame)}")


def sensitivity(
    target: str,
    state: str,
    top: int,
    spread: float,
    output: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """List the table entries on which a posterior depends most, with its exact derivatives.

    Example: sepset sensitivity asia lung yes -e xray=yes -o tornado.svg
    """
    found = _ask("sensitivity", target, state, **options)
    if output:
        found.draw(output, count=top, spread=spread)
    facts = {"probability": found.probability, "entries": found.top(top, spread)}
    show(json.dumps(facts, indent=2) if as_json else found.to_text(top, spread))
