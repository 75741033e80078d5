"""Run the command in this process, or in one of its own."""

import contextlib
import io
import os
import subprocess
import sys
from typing import NamedTuple

from sepset.cli import main


class Ran(NamedTuple):
    status: int
    out: str
    err: str


def sepset(*arguments):
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            main(list(map(str, arguments)))
        except SystemExit as exit:
            return Ran(exit.code, out.buffer.getvalue().decode(), err.getvalue())


def python(script, **environment):
    done = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return Ran(0, done.stdout, done.stderr)
