"""Reading tables of cases as people save them, and writing them."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from command import python, sepset

import sepset as ss
from sepset.cases import delimited

ASIA = ss.examples.asia()
CLEAN = "id,smoke,xray\n1,yes,no\n2,no,\n3,no,yes\n"
SAME = {
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", ", "),
    "spaces and quotes": 'id, "smoke", "xray"\n1, "yes", "no"\n2, "no", ""\n3, "no", "yes"\n',
    "title": "Survey, 2nd wave,\n,,\n" + CLEAN,
    "notes": "# from: a, b, c, d\nsep=,\n" + CLEAN,
    "blank lines": CLEAN.replace("\n", "\n\n  \n"),
    "padding": CLEAN + ",,\n,,\n",
    "last separator": CLEAN.replace("\n", ",\n"),
    "fence": f"```csv\n{CLEAN}```\n",
    "no last line end": CLEAN[:-1],
    "gap marks": CLEAN.replace("no,\n", "no,NA\n"),
    "spellings": CLEAN.replace("3,no", "3, no ").replace("no,\n", "no,?\n"),
}


def written(text, name="cases.csv", encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    return name


@pytest.mark.parametrize("model", [None, ASIA])
@pytest.mark.parametrize("kind", SAME)
def test_a_file_as_people_save_it_reads_like_a_clean_one(kind, model):
    found = ss.read_cases(written(SAME[kind]), model)
    assert found.astype(object).fillna("-").to_dict("list") == {
        "id": [1, 2, 3],
        "smoke": ["yes", "no", "no"],
        "xray": ["no", "-", "yes"],
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings_and_gzip(encoding):
    Path("a.csv.gz").write_bytes(gzip.compress("saison,n\nété,1\n".encode(encoding)))
    assert ss.read_cases("a.csv.gz").to_dict("list") == {"saison": ["été"], "n": [1]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("smoke,xray\nyes,no\n\nmaybe,no\n", "line 4, column 'smoke': there is no state 'maybe'"),
        ("smoke,xray\nyes,no\nyes\nno,no\n", "line 3: the row has 1 fields"),
        ('smoke,xray\nyes,no\nyes,"no\nno,no\n', "line 3: a quote is not closed"),
        ("SMOKE ,Smoke\nyes,no\n", "both stand for 'smoke'"),
        ("a,b\n1,2\n", "no column is named after a variable"),
        ("PK\0\3", "not a text file"),
    ],
)
def test_a_broken_file_gets_its_place_and_cause(text, cause):
    ran = sepset("predict", "asia", written(text), "lung", "-o", "out.csv")
    assert (ran.status, cause in ran.err, Path("out.csv").exists()) == (1, True, False)


def test_rows_that_cross_blocks_stay_whole(monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 400)
    notes = [f'say "{n}",\nthen\r\nstop' if n % 3 else f"{n} inches" for n in range(500)]
    pd.DataFrame({"note": notes, "smoke": ["yes", "no"] * 250}).to_csv("a.csv", index=False)
    assert ss.read_cases("a.csv", ASIA)["note"].tolist() == notes
    written("size,smoke\n" + '5",yes\n' * 301 + "6,never\n")
    with pytest.raises(ss.DataError, match="line 303"):
        ss.read_cases("cases.csv", ASIA)


def test_none_is_a_state_and_so_is_na_if_declared():
    name = written("x\nNone\nNA\n?\n")
    assert ss.read_cases(name)["x"].isna().tolist() == [False, True, True]
    model = ss.BayesNet([ss.CPT("x", ["None", "NA"], [0.25, 0.75])])
    np.testing.assert_allclose(np.exp(model.log_likelihood(name)), [0.25, 0.75, 1])


def test_spellings_are_one_state_under_the_commonest():
    model = ss.BayesNet.fit("x", {"x": ["YES", "Yes", " yes", "Yes", "no"]}, prior=0)
    assert dict(model.marginals()["x"]) == {"no": 0.2, "Yes": 0.8}


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,5", "1.200,25", "3"], [1.5, 1200.25, 3]),
        (["1.5", "1,200.25", "3"], [1.5, 1200.25, 3]),
        (["1e2", "NaN", "-.5"], [100, np.nan, -0.5]),
    ],
)
def test_numbers_as_people_write_them(cells, numbers):
    name = written("a;x\n" + "".join(f"k;{cell}\n" for cell in cells))
    np.testing.assert_array_equal(ss.read_cases(name)["x"], numbers)


def test_an_ambiguous_comma_is_refused():
    with pytest.raises(ss.DataError, match=r"line 2.*decimals or thousands"):
        ss.BayesNet.fit("a", written("a;n\nx;1,200\ny;3\n"), weights="n")


def test_every_kind_of_table_gives_the_same_answers():
    frame = (
        ASIA.sample(50, seed=1).astype(object).mask(np.random.default_rng(0).random((50, 8)) < 0.3)
    )
    frame.to_parquet("a.parquet")
    with xlsxwriter.Workbook("a.xlsx") as book:
        book.add_worksheet("notes").write(0, 0, "Read me")
        sheet = book.add_worksheet("data")
        for number, row in enumerate([["Title"], [], list(frame), *frame.fillna("").to_numpy()]):
            sheet.write_row(number, 0, row)
    polars = pl.from_pandas(frame)
    others = (
        "a.parquet", "a.xlsx", polars, polars.cast(pl.Categorical), pa.table(frame),
        frame.iloc[:, ::-1].rename(columns=str.upper), frame.to_dict("records"),
    )  # fmt: skip
    for other in others:
        np.testing.assert_allclose(ASIA.log_likelihood(other), ASIA.log_likelihood(frame))
        assert set(ss.BayesNet.fit("smoke -> dysp", other).states("dysp")) == {"no", "yes"}


def test_a_workbook_of_two_tables_needs_its_sheet():
    with xlsxwriter.Workbook("a.xlsx") as book:
        for name in ("north", "south"):
            sheet = book.add_worksheet(name)
            sheet.write_row(0, 0, ["site", "ok", "n"])
            sheet.write_row(1, 0, [name, True, 2])
    with pytest.raises(ss.FormatError, match="choose the sheet"):
        ss.read_cases("a.xlsx")
    assert ss.read_cases("a.xlsx", sheet="South").to_numpy().tolist() == [["south", "TRUE", 2]]


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet"])
def test_a_damaged_binary_file_is_refused(name):
    with pytest.raises(ss.FormatError, match="not a whole"):
        ss.read_cases(written(CLEAN, name))


def test_ids_and_measurements_are_named_and_can_be_dropped_or_binned():
    random = np.random.default_rng(0)
    age = random.uniform(20, 80, 1000)
    cases = pd.DataFrame({"id": [f"p{n}" for n in range(1000)], "age": age, "old": age >= 50})
    with pytest.raises(ss.DataError, match=r"'id'.*drop="):
        ss.learn_structure(cases)
    with pytest.raises(ss.DataError, match=r"'age'.*bins="):
        ss.learn_structure(cases, drop="id")
    graph = ss.learn_structure(cases, drop="id", bins=4)
    assert graph.equivalent(ss.DAG("age -> old"))
    quarters = ss.BayesNet.fit("age", cases, bins=4).marginals()["age"].probs
    np.testing.assert_allclose(quarters, 0.25, atol=0.003)
    ss.BayesNet.fit(graph, cases, bins={"age": [50]}).save("age.bif")
    assert ss.load("age.bif").predict({"age": [49.9, 50, 200]}, "old").tolist() == [
        "False",
        "True",
        "True",
    ]


def test_a_row_of_totals_is_no_case():
    with pytest.raises(ss.DataError, match=r"line 4.*row of totals"):
        ss.BayesNet.fit("a", written("a,n\nx,1\ny,2\nTotal,3\n"), weights="n")


def test_accents_match_however_they_are_encoded():
    cells = ["un été", "un e\u0301te\u0301", "un\xa0été", "un été"]
    assert ss.BayesNet.fit("x", {"x": cells}).states("x") == ("un été",)


def test_a_misspelt_column_is_pointed_out():
    with pytest.warns(ss.DataWarning, match="'smokes' is ignored; did you mean 'smoke'"):
        ASIA.predict({"smokes": ["yes"], "xray": ["no"]}, "lung")


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet"])
def test_what_is_written_stays_text_and_reads_back(suffix):
    states = ["=1+1", "@a", "-x", "'q", "'=b", "a,b", '5"', "-1"]
    ss.BayesNet([ss.CPT("=x", states[:6] + states[7:], np.full(7, 1 / 7))]).save("m.bif")
    assert sepset("sample", "m.bif", f"a{suffix}", "-n", 200, "--seed", 1).status == 0
    assert set(ss.read_cases(f"a{suffix}")["=x"]) == set(states) - {'5"'}
    if suffix != ".parquet":
        assert not any(
            line.startswith(('"=', '"@')) for line in Path(f"a{suffix}").read_text().split()
        )


def test_predict_passes_ids_through_and_warns_once_of_impossible_rows():
    written("id,lung,either\n=a,yes,no\nb,yes,\nc,yes,no\n")
    ran = sepset("predict", "asia", "cases.csv", "xray", "--log-likelihood", "-o", "out.csv")
    assert ran.err.count("warning") == 1
    assert "cases.csv, line 2; cases.csv, line 4" in ran.err
    out = pd.read_csv("out.csv")
    assert list(out) == ["id", "xray", "P(xray=yes)", "P(xray=no)", "log_likelihood"]
    assert out["id"][0] == "'=a"
    np.testing.assert_allclose(out["P(xray=yes)"], [np.nan, 0.98, np.nan])
    assert "would be lost" in sepset("predict", "asia", "out.csv", "xray", "-o", "out.csv").err


def test_predict_imputes_to_standard_output():
    written("G,id\nempty,7\n")
    script = "from sepset.cli import main; main('predict fuel_gauge cases.csv --impute'.split())"
    assert python(script).out.split() == ['"G","id","B","F"', '"empty","7","charged","full"']


def test_learn_saves_a_model_that_answers():
    ss.examples.fuel_gauge().sample(5000, seed=0).rename_axis("id").to_csv("cases.csv")
    assert "--drop" in sepset("learn", "cases.csv").err
    ran = sepset("learn", "cases.csv", "--drop", "id", "-o", "car.bif", "--resamples", 5)
    assert ran.out.startswith("B -> G\nF -> G\n")
    assert ss.load("car.bif").marginals()["G"]["empty"] == pytest.approx(0.315, abs=0.02)
    ran = sepset("learn", "cases.csv", "--graph", "B - G - F", "--json")
    assert '"method": "likelihood"' in ran.out


@pytest.mark.parametrize(
    ("ending", "remarks"),
    [('"fine"\n"",""\n"",""\n', ["ok", "fine"]), ('"two\n,\n"\n', ["ok", "two\n,"])],
)
def test_quoted_padding_is_dropped_and_a_last_cell_is_not(ending, remarks):
    Path("cases.csv").write_text(f'"smoke","remark"\n"no","ok"\n"yes",{ending}')
    assert ss.read_cases("cases.csv")["remark"].tolist() == remarks


@pytest.mark.parametrize("dtype", ["int8", "int64", "uint8", "Int64"])
@pytest.mark.parametrize("values", [[0], [2, 0, 1], [0, 2], [1, 2], [0, -1], [0, 62], [0, 64]])
def test_whole_numbers_are_counted_whether_or_not_they_run_from_zero(values, dtype):
    cells = pd.Series(np.repeat(values, np.arange(len(values)) + 1)).astype(dtype)
    node = ss.BayesNet.fit(ss.DAG([], ["x"]), cells.to_frame("x"), prior=0).node("x")
    shares = cells.value_counts(normalize=True).to_dict()
    assert dict(zip(node.states, node.table, strict=True)) == pytest.approx(shares)
