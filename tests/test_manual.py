"""The commands that the manual and `--help` show. pytest runs the Python examples itself."""

import doctest
import inspect
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from command import sepset
from PIL import Image

import sepset as ss

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SUBCOMMANDS = re.findall(r"^    (\w+)", sepset("--help").out, re.M)


@pytest.fixture(autouse=True)
def _the_files_that_examples_name():
    random = np.random.default_rng(0)
    clean = np.indices((40, 40))[0] > 20
    Image.fromarray(clean).save("truth.png")
    for name in ("noisy.png", "scan.png"):
        Image.fromarray(clean ^ (random.random(clean.shape) < 0.1)).save(name)
    cases = ss.examples.asia().sample(300, seed=0)
    cases.assign(id=range(300), age=random.uniform(20, 80, 300)).to_csv("survey.csv", index=False)
    cases.to_csv("patients.csv", index=False)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```console" in page.read_text()], ids=lambda page: page.name
)
def test_commands_print_what_the_manual_shows(page):
    for block in re.findall(r"```console\n(.*?)```", page.read_text(), re.S):
        for step in block.split("$ sepset ")[1:]:
            line, _, shown = step.partition("\n")
            ran = sepset(*shlex.split(line))
            assert ran.status == 0, ran.err
            flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
            assert doctest.OutputChecker().check_output(shown, ran.out, flags), ran.out


@pytest.mark.parametrize("name", SUBCOMMANDS)
def test_help_shows_an_example_that_runs(name, monkeypatch):
    monkeypatch.setattr("webbrowser.open", lambda url: None)
    monkeypatch.setattr("socketserver.BaseServer.serve_forever", lambda server: None)
    [example] = re.findall(r"Example: sepset (.+)", sepset(name, "--help").out)
    ran = sepset(*shlex.split(example))
    assert (example.split()[0], ran.status) == (name, 0), ran.err


def public_names():
    """Each name of the package and of its examples, and each method and property of its classes."""
    for name in ss.__all__:
        yield name, (value := getattr(ss, name))
        for owner in value.__mro__ if isinstance(value, type) else ():
            if owner.__module__.startswith("sepset"):
                for key, member in vars(owner).items():
                    is_code = callable(member) or hasattr(member, "__get__")
                    is_field = key in getattr(owner, "_fields", getattr(owner, "__slots__", ()))
                    is_generated = key.endswith("_request")  # by scikit-learn
                    if is_code and not (key.startswith("_") or is_field or is_generated):
                        yield f"{name}.{key}", getattr(value, key)
    for name, value in vars(ss.examples).items():
        if getattr(value, "__module__", "") == ss.examples.__name__ and not name.startswith("_"):
            yield f"examples.{name}", value


def test_every_public_name_has_an_example():
    bare = {name for name, value in public_names() if ">>>" not in (inspect.getdoc(value) or "")}
    assert not bare
