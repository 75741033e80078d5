"""The `sepset` command: one subcommand per job, each of which parses, calls and prints.

It is built on argparse, because importing Typer takes longer than a small query does.
"""

import argparse
import os
import sys
import warnings
from collections.abc import Callable
from typing import Any, NoReturn

import sepset
from sepset.cli import analysis, images, inference, sampling, structure, tables, viewing
from sepset.cli.terminal import remark, showing_progress
from sepset.core.errors import SepsetError

_INTERRUPTED, _PIPE_CLOSED = 130, 141  # as a shell reports SIGINT and SIGPIPE


def main(arguments: list[str] | None = None) -> NoReturn:
    """Run the command. Errors that a user can cause become one line on standard error."""
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="replace")
    run, options = _parse(sys.argv[1:] if arguments is None else arguments)
    try:
        with showing_progress(), warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_: remark(f"warning: {message}")
            run(**options)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for the flush at exit
        sys.exit(_PIPE_CLOSED)
    except SepsetError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError:
        _fail("the machine ran out of memory")
    sys.exit(0)


def _parse(arguments: list[str]) -> tuple[Callable[..., None], dict[str, Any]]:
    parser = argparse.ArgumentParser(
        "sepset",
        description="Query, learn, draw and convert graphical models, and de-noise images.",
    )
    parser.add_argument("--version", action="version", version=f"sepset {sepset.__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for module in (inference, analysis, sampling, tables, structure, viewing, images):
        module.add_commands(commands)
    if arguments and arguments[0] in commands.choices:
        # Only a subcommand's own parser can take names after options, as in `-e G=empty F`.
        options = vars(commands.choices[arguments[0]].parse_intermixed_args(arguments[1:]))
    else:
        options = vars(parser.parse_args(arguments or ["--help"]))
    return options.pop("run"), options


def _fail(message: str) -> NoReturn:
    remark(f"error: {message}")
    sys.exit(1)
