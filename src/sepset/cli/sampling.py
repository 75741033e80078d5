"""The subcommand that writes samples to a table: sample."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sepset.cli.arguments import (
    add_command,
    add_findings,
    add_memory,
    add_model,
    open_model,
    read_findings,
    read_size,
)
from sepset.cli.terminal import remark
from sepset.core import progress

if TYPE_CHECKING:
    import pandas as pd


def add_commands(commands: Any) -> None:
    parser = add_command(commands, sample)
    add_model(parser)
    parser.add_argument(
        "target",
        nargs="?",
        type=Path,
        metavar="OUT",
        help="a .csv, .tsv or .parquet file (default: CSV on standard output)",
    )
    parser.add_argument("-n", type=int, default=1000, help="how many samples (default: 1000)")
    parser.add_argument("--seed", type=int, help="to get the same samples again")
    parser.add_argument("--method", default="exact", help="exact; gibbs; or auto, for either")
    add_findings(parser)
    add_memory(parser)


def sample(
    source: str,
    target: Path | None,
    n: int,
    seed: int | None,
    method: str,
    findings: list[str] | None,
    evidence_file: Path | None,
    max_memory: str,
) -> None:
    """Draw samples, in constant memory.

    Example: sepset sample asia cases.csv -n 100000 -e smoke=yes
    """
    from sepset.cases.writing import write_table

    model = open_model(source)
    evidence = read_findings(model, findings, evidence_file)
    batches = model.sample_batches(
        n, evidence, seed, method=method, max_memory=read_size(max_memory)
    )

    def reported() -> Iterator["pd.DataFrame"]:
        for batch in batches:
            if batch.attrs["method"] != "exact" and batch.index[0] == 0:
                remark(f"these samples are approximate: they come from {batch.attrs['method']}")
            progress.report("Writing", batch.index[0] / n if len(batch) else 1)
            yield batch

    write_table(reported(), target)
