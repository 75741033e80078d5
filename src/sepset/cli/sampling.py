"""The subcommand that writes samples to a table: sample."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sepset.cli.arguments import (
    add_command,
    add_findings,
    add_memory,
    add_model,
    add_output,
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
    add_output(parser, "a .csv, .tsv or .parquet file (default: CSV on standard output)")
    parser.add_argument(
        "-n", type=int, default=1000, help="how many samples, or steps of a chain (default: 1000)"
    )
    parser.add_argument("--seed", type=int, help="to get the same samples again")
    parser.add_argument("--method", default="exact", help="exact; gibbs; or auto, for either")
    add_findings(parser)
    add_memory(parser)


def sample(
    source: str,
    n: int,
    seed: int | None,
    method: str,
    findings: list[str] | None,
    evidence_file: Path | None,
    max_memory: str,
    output: Path | None = None,
) -> None:
    """Draw samples, in constant memory.

    Example: sepset sample asia -n 100000 -e smoke=yes -o cases.csv
    """
    from sepset.cases.writing import write_table

    model = open_model(source)
    evidence = read_findings(model, findings, evidence_file)
    about, options = (n, evidence, seed), {"method": method, "max_memory": read_size(max_memory)}
    if hasattr(model, "sample_batches"):
        batches = model.sample_batches(*about, **options)
    else:
        batches = [model.sample(*about, **options)]

    def reported() -> Iterator["pd.DataFrame"]:
        done = 0
        for batch in batches:
            frame = batch if hasattr(batch, "attrs") else _cells_frame(model, batch)
            if not done and (used := frame.attrs.get("method", "exact")) != "exact":
                remark(f"these samples are approximate: they come from {used}")
            progress.report("Writing", done / (n or 1))
            done += len(frame)
            yield frame

    write_table(reported(), output)


def _cells_frame(grid: Any, draws: Any) -> "pd.DataFrame":
    """A column for each cell, but for those outside a mask."""
    import numpy as np
    import pandas as pd

    cells = np.reshape(grid.variables, (-1, draws.ndim - 1))
    return pd.DataFrame(draws[:, *cells.T], columns=list(map(str, grid.variables)))
