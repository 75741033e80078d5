"""The query, info and solve subcommands."""

import itertools
import json
import math
import os
import signal
import subprocess
import sys
from pathlib import Path

import corpus
import pytest
import specimens
from command import sepset
from pytest import approx

import sepset as ss


def test_query_prints_bars():
    ran = sepset("query", "fuel-gauge", "F", "-e", "G=empty")
    assert ran.status == 0
    assert ran.out.splitlines()[0] == "F  empty  0.2571  ██████▏"


@pytest.mark.parametrize(
    ("finding", "expected"),
    [("g = Empty", 9 / 35), ("G=empty|full", 0.1), ("G=empty:3,full:1", 0.262 / 1.63)],
)
def test_query_as_json_with_each_kind_of_finding(finding, expected):
    result = json.loads(sepset("query", "fuel_gauge", "-e", finding, "--json").out)
    assert result["marginals"]["F"]["empty"] == approx(expected)


def test_states_that_look_like_syntax():
    ss.BayesNet([ss.CPT("a=b", [">=7", "1:2", "x|y"], [0.2, 0.3, 0.5])]).save("m.bif")
    for state, chance in {">=7": 0.2, "1:2": 0.3, "x|y": 0.5}.items():
        result = json.loads(sepset("query", "m.bif", "-e", f"a=b={state}", "--json").out)
        assert result["log_evidence"] == approx(math.log(chance))


def test_best_explanations():
    result = json.loads(sepset("query", "z18", "--best", 3, "--json").out)
    assert [math.exp(-each["energy"]) for each in result["explanations"]] == approx([4, 4, 2])


def test_info():
    facts = json.loads(sepset("info", "asia", "--json").out)
    assert (facts["variables"], facts["free_parameters"], facts["cost"]["width"]) == (8, 18, 2)
    assert "free parameters  18" in sepset("info", "asia").out


@pytest.mark.parametrize(
    ("task", "numbers"),
    [
        ("PR", [math.log10(9)]),
        ("MAR", [3, 2, 0, 1, 2, 2 / 3, 1 / 3, 2, 4 / 9, 5 / 9]),
        ("MPE", [3, 1, 0, 1]),
        ("MMAP", [1, 2, 1]),
    ],
)
def test_solve_finds_the_files_beside_the_model(task, numbers):
    ss.examples.z18().save("m.uai.gz")
    Path("m.uai.evid").write_text("1 0 1")
    Path("m.uai.query").write_text("1 2")
    heading, line = sepset("solve", "m.uai.gz", task.lower()).out.splitlines()
    assert heading == task
    assert list(map(float, line.split())) == approx(numbers)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("query missing.bif", "missing.bif: No such file"),
        ("query asai", "nor an example"),
        ("query asia lungs", "did you mean 'lung'"),
        ("query asia -e lung", "VARIABLE=STATE"),
        ("query asia -e lung=maybe", "'yes', 'no'"),
        ("query asia -e lung=yes -e LUNG=no", "two different findings"),
        ("query asia -e lung=yes -e either=no", "lung=yes and either=no cannot hold together"),
        ("query asia --max-memory lots", "such as 500MB"),
        ("query asia --max-memory 10", "max_memory is 10 bytes"),
        ("solve z18 MMAP", "--query-file"),
    ],
)
def test_errors_are_one_line(arguments, message):
    ran = sepset(*arguments.split())
    assert (ran.status, ran.out, ran.err.count("\n")) == (1, "", 1)
    assert message in ran.err


@corpus.needs_data
def test_query_on_munin():
    case = corpus.answers("networks/munin")["cases"][2]
    findings = [f"--evidence={name}={state}" for name, state in case["evidence"].items()]
    ran = sepset("query", corpus.file("networks/munin.bif"), *findings, "--json")
    assert json.loads(ran.out)["log_evidence"] == approx(case["log_evidence"])


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_long_work_shows_progress_and_stops_on_ctrl_c():
    pairs = ss.Factors(list(itertools.combinations(range(32), 2)), [[2, 1], [1, 2]])
    ss.MarkovNet(dict.fromkeys(range(32), (0, 1)), [pairs]).save("m.uai")
    ours, theirs = os.openpty()
    # A shell that starts the tests in the background has them ignore Ctrl-C.
    script = (
        "import signal as s, sepset.cli as c; s.signal(s.SIGINT, s.default_int_handler); c.main()"
    )
    command = [sys.executable, "-c", script, "solve", "m.uai", "MAR", "--max-memory", "300MB"]
    process = subprocess.Popen(command, stderr=theirs, env=os.environ | {"TERM": "xterm"})
    os.close(theirs)
    try:
        seen = b""
        while b"Propagating" not in seen:
            seen += os.read(ours, 4096)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
    finally:
        process.kill()
        process.wait()
        os.close(ours)


@pytest.mark.parametrize(
    ("make", "name", "finding"),
    [
        (specimens.bayes, "7", "('a', 1)=True"),
        (specimens.markov, "a", "c=1"),
        (specimens.grid, "(0, 0)", "(1, 1)=1"),
        (specimens.gaussian, "k", "c=h,?"),
        (specimens.chain, "state", "symbol=0,?,1"),
        (specimens.field, "a", "('b', 2)=1.5"),
    ],
)
def test_every_kind_of_model_is_answered_or_refused(make, name, finding):
    make().save("m.json")
    given = "m.json", "-e", finding
    assert name in json.loads(sepset("query", *given, name, "--json").out)["marginals"]
    assert name in sepset("query", *given, "--method", "auto").out
    assert sepset("sample", *given, "-n", 3, "--seed", 0, "-o", "cases.csv").status == 0
    assert len(Path("cases.csv").read_text().splitlines()) == 4
    assert json.loads(sepset("info", *given, "--json").out)["model"] == type(make()).__name__
    for arguments in (
        ("query", *given, "--best", 1),
        ("query", *given, "--best", 2, "--json"),
        ("query", *given, "--method", "auto", "--time-limit", 1, "--seed", 1),
        ("solve", *given, "MPE"),
        ("observe", *given, name),
        ("effects", *given, name, "--json"),
        ("sensitivity", *given, name, 0),
        ("predict", "m.json", "cases.csv", name),
        ("blanket", "m.json", name, "--json"),
        ("draw", *given, "--bars"),
        ("convert", "m.json", "m.uai"),
    ):
        ran = sepset(*arguments)
        assert ran.status == 0 or (ran.status == 1 and ran.err.startswith("sepset: error"))


def test_a_long_table_is_written_in_order_under_one_header():
    assert sepset("sample", "asia", "-n", 30_000, "--seed", 0, "-o", "long.csv").status == 0
    expected = ss.examples.asia().sample(30_000, seed=0)
    assert ss.read_cases("long.csv").to_numpy().tolist() == expected.to_numpy().tolist()


def test_an_output_is_named_last_or_by_option_but_not_twice():
    assert sepset("sample", "asia", "a.csv", "--seed", 0).status == 0
    assert sepset("sample", "asia", "--seed", 0, "-o", "b.csv").status == 0
    assert Path("a.csv").read_text() == Path("b.csv").read_text()
    assert Path("a.csv").read_text() == sepset("sample", "asia", "--seed", 0).out
    assert sepset("sample", "asia", "c.csv", "-o", "d.csv").status == 2
