"""Other tools' formats and sepset's own: real files, round trips, peers, and broken input."""

import gzip
import re
import warnings
from pathlib import Path

import corpus
import numpy as np
import oracle
import pytest
import specimens
from command import sepset

import sepset as ss

NAMED = (".bif", ".xml", ".net", ".xdsl", ".json")
REFUSED = {
    "msbn_carpo.bif": "function",
    "hugin_car_buyer.net": "'D1' is a Hugin decision",
    "pinball.xdsl": "<decision>",
}
FILES = [
    f"{kind}/{name}"
    for kind in ("bif", "dne", "dsc", "fg", "net", "xdsl", "xmlbif")
    for name in corpus.names(f"formats/{kind}")
]
SAMPLES = {
    ".dsc": """belief network "x" // a comment
node a b { name: "A"; type : discrete [ 2 ] = { "no", "yes" }; position: (1, 2); }
node c { type : discrete [ 2 ] = { "no", "yes" }; }
probability ( a b ) { 0.25, 0.75; }
probability ( c | a b ) { (1) : 0.5, 0.5; default : 1, 0; }
""",
    ".dne": """// ~->[DNET-1]->~
bnet x { comment = "a \\" ; } \\
  b";
define node two { kind = NATURE; states = (no, yes); };
node T { kind = CONSTANT; title = "only a title"; };
node a (two) { parents = (); probs = (0.25); visual V1 { center = (1, 2); }; };
node m { discrete = FALSE; levels = (0, 5, INFINITY); parents = (a); functable = (2, 7); };
node c (two) { parents = (m); probs = ((1, 0), /* wide */ (0.5, 0.5)); };
};
""",
    ".net": """class x { inputs = (); % a comment
discrete node a { subtype = interval; states = ("" ""); state_values = (0 5 infinity); }
node c { states = ("no" "yes"); label = "100%; {sure}"; }
potential (a) { data = (1 3); model_nodes = (); model_data = (); }
potential (c | a) { data = ((7 0) (2 2)); experience = (7 4); } }
""",
    ".xdsl": """<smile version="1.0" id="x"><nodes>
<cpt id="a"><state id="p"/><state id="q"/><state id="r"/>
<probabilities>0.25 0.75 0</probabilities></cpt>
<noisymax id="c"><state id="yes"/><state id="no"/><parents>a</parents>
<strengths>1 2 0</strengths><parameters>0.5 0.5 0.9 0.1 0 1 0 1</parameters></noisymax>
</nodes></smile>
""",
}


@corpus.needs_data
@pytest.mark.parametrize("name", FILES)
def test_real_files_match_their_answers_and_convert(name):
    path, answers = corpus.file(f"formats/{name}"), corpus.answers(f"formats/{name}")
    if answers["marginals"] is None:
        with pytest.raises(ss.FormatError, match=REFUSED[Path(name).name]):
            ss.load(path)
        return
    model = ss.load(path)
    result = model.marginals()
    assert len(result) == len(answers["marginals"])
    for variable, probs in answers["marginals"].items():
        assert {str(state): p for state, p in result[variable].items()} == pytest.approx(
            probs, abs=1e-6
        )
    assert model.log_partition() == pytest.approx(answers.get("log_z", 0))
    for suffix in (*NAMED, ".uai", ".fg") if isinstance(model, ss.BayesNet) else (".json", ".fg"):
        assert sepset("convert", path, f"m{suffix}").status == 0
        again = ss.load(f"m{suffix}")
        np.testing.assert_allclose(again.marginals().probs, result.probs, atol=1e-13)
        if suffix in NAMED:
            assert [(v, again.states(v)) for v in again.variables] == [
                (v, model.states(v)) for v in model.variables
            ]
            assert again.titles == model.titles
            for node, position in model.positions.items():
                assert again.positions[node] == pytest.approx(position, abs=0.5)


@pytest.mark.parametrize("suffix", SAMPLES)
def test_corners_of_each_grammar(suffix):
    Path(f"m{suffix}").write_text(SAMPLES[suffix])
    assert ss.load(f"m{suffix}").marginals()["c"]["yes"] == pytest.approx(0.375)


@pytest.mark.parametrize(
    ("suffix", "old", "new", "cause"),
    [
        (
            ".net",
            "model_data = ()",
            "model_data = (Normal(0, 1))",
            "line 4: 'a' is given by an expression",
        ),
        (".net", "discrete node", "continuous node", "line 2: 'a' is a Hugin continuous node"),
        (".net", "data = (1 3)", "dta = (1 3)", "line 4: expected 'data"),
        (".net", "(2 2)", "(2)", "line 5: expected 4 numbers, found 3"),
        (".dne", "probs = (0.25)", 'equation = "p(a) = 1"', "line 6: 'a' is given by an equation"),
        (".dne", "kind = NATURE", "kind = DECISION", "'a' is a decision node"),
        (".dne", "bnet x {", "bnet x {" + "{" * 99, "nested over 32 deep"),
        (".dsc", "default : 1, 0;", "", "line 5: the table of 'c' has 1 of its 2 rows"),
        (".xdsl", "noisymax", "equation", "line 4: 'c' is a GeNIe <equation> node"),
        (".xdsl", "<smile", '<!DOCTYPE s [<!ENTITY a "b">]><smile', "XML entity 'a'"),
        (".xdsl", "<nodes>", "<a>" * 99, "nested over 64 deep"),
    ],
)
def test_what_is_not_modelled_or_is_broken_is_named(suffix, old, new, cause):
    Path(f"m{suffix}").write_text(SAMPLES[suffix].replace(old, new))
    with pytest.raises(ss.FormatError, match=re.escape(cause)):
        ss.load(f"m{suffix}")


def test_a_declared_size_is_refused_before_it_is_allocated():
    Path("m.fg").write_text("1\n3\n0 1 2\n9999 9999 9999\n0\n")
    with pytest.raises(ss.FormatError, match="line 4: the tables have over"):
        ss.load("m.fg")


@pytest.mark.parametrize("suffix", NAMED)
def test_names_and_doubles_come_back_or_saving_refuses(suffix):
    names = [
        "blood pressure",
        "a,b",
        "été",
        "高",
        "<5",
        "Asy/Patch",
        "a_b",
        "node",
        "1%",
        "back\\n",
        '5"',
    ]
    row = [1 / 3, 1e-12, 1e-60, 2 / 3 - 1e-12, *[0] * 7]

    def saved(count):
        nodes = [ss.CPT(name, names[:count], row[:count]) for name in names[1:count]]
        ss.BayesNet([ss.CPT(names[0], names[:count], np.eye(count), [names[1]]), *nodes]).save(
            f"m{suffix}"
        )
        again = ss.load(f"m{suffix}")
        assert (again.variables, again.states("高")) == (tuple(names[:count]),) * 2
        assert again.node("a,b").table.tolist() == row[:count]

    saved(10)
    if suffix == ".bif":
        with pytest.raises(ss.FormatError, match="cannot hold"):
            saved(11)
        assert len(ss.load("m.bif").variables) == 10
    else:
        saved(11)


@pytest.mark.parametrize("make", specimens.ALL)
def test_json_holds_every_kind_of_model(make):
    labels, numbers = specimens.facts(make())
    make().save("m.json.gz")
    assert specimens.facts(ss.load("m.json.gz")) == (
        labels,
        pytest.approx(numbers, rel=1e-13, abs=0),
    )
    ss.load("m.json.gz").save("again.json")
    assert Path("again.json").read_bytes() == gzip.decompress(Path("m.json.gz").read_bytes())
    stored = ss.load(Path(__file__).parent / "stored" / "version1" / f"{make.__name__}.json")
    assert specimens.facts(stored) == (labels, pytest.approx(numbers, rel=1e-13, abs=0))


def test_json_keeps_random_fields_and_large_arrays():
    for seed in range(40):
        model, dense = oracle.random_field(np.random.default_rng(seed), "wild")
        model.save("m.json")
        assert ss.load("m.json").log_partition() == pytest.approx(dense.log_z())
    random = np.random.default_rng(0)
    grid, labels = ss.GridMRF(random.random((90, 90, 2))), random.integers(0, 2, (90, 90))
    grid.save("m.json")
    assert ss.load("m.json").energy(labels) == grid.energy(labels)
    with pytest.raises(ss.FormatError, match="cannot hold the label"):
        ss.BayesNet([ss.CPT(b"bytes", [0], [1])]).save("m.json")


@pytest.mark.parametrize("suffix", [".bif", ".xml", ".net"])
def test_pyagrum_reads_what_is_written(suffix):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        gum = pytest.importorskip("pyagrum")
    asia = ss.examples.asia().annotated(titles={"tub": "Has TB?"}, positions={"tub": (1, 2)})
    asia.save(name := "m.bifxml" if suffix == ".xml" else f"m{suffix}")
    assert gum.getPosterior(
        gum.loadBN(name), target="tub", evs={"dysp": "yes"}
    ).tolist() == pytest.approx(asia.marginals("tub", {"dysp": "yes"}).probs, abs=1e-6)


def texts():
    for suffix in (".bif", ".xml", ".net", ".xdsl", ".fg", ".uai"):
        ss.examples.fuel_gauge().annotated(titles={"B": "b"}).save(f"m{suffix}")
        yield suffix, Path(f"m{suffix}").read_text()
    for make in specimens.ALL:
        make().save("m.json")
        yield ".json", Path("m.json").read_text()
    yield from SAMPLES.items()


def test_a_file_that_is_cut_short_is_refused():
    for suffix, text in texts():
        # A number cut in the last line of a file of bare numbers may be another valid number.
        end = text.rstrip().rindex("\n") if suffix in (".fg", ".uai") else len(text.rstrip("; \n"))
        for length in range(0, end, 7):
            Path(f"cut{suffix}").write_text(text[:length])
            with pytest.raises(ss.FormatError, match=r"line \d"):
                ss.load(f"cut{suffix}")


def test_mutated_files_end_in_a_model_or_a_format_error():
    random, loaded = np.random.default_rng(0), 0
    extras = [
        "-1",
        "0",
        "1e999",
        "nan",
        "99999999999",
        '""',
        "null",
        "[]",
        "{}",
        "\0",
        "é",
        "²",
        "9" * 5000,
    ]
    for suffix, text in texts():
        words = re.findall(r'"[^"]*"|[\w.]+|\s+|.', text)
        for _ in range(250):
            changed = list(words)
            for place in random.integers(len(words), size=random.integers(1, 3)):
                changed[place] = random.choice(["", random.choice(words), random.choice(extras)])
            Path(f"m{suffix}").write_text("".join(changed), "utf-8")
            try:
                loaded += len(ss.load(f"m{suffix}").variables) > 0
            except ss.FormatError:
                continue
    assert loaded > 100
