"""Answers for tables of cases, against enumeration and single queries."""

import warnings

import corpus
import numpy as np
import oracle
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import CategoricalNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import sepset as ss
from sepset.exact import batch


def gappy(frame, share, seed=0):
    return frame.mask(np.random.default_rng(seed).random(frame.shape) < share)


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("seed", range(40))
def test_batches_equal_enumeration(seed, wide, monkeypatch):
    if wide:  # leave every case to the path for single queries
        monkeypatch.setattr(batch, "run_cases", lambda *_: None)
    random = np.random.default_rng(seed)
    make = oracle.random_field if seed % 8 < 4 else oracle.random_network
    model, dense = make(random, oracle.STYLES[seed % 4])
    if dense.log_z() == -np.inf:
        return
    cells = random.integers(0, dense.sizes, (12, len(dense.sizes)))
    cases = gappy(pd.DataFrame(cells, list("abcdefghijkl")), 0.5, seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ss.DataWarning)
        probs, best = model.predict_proba(cases, 0), model.predict(cases, 0)
        logs, filled = model.log_likelihood(cases), model.impute(cases)
    for label, row in cases.iterrows():
        seen = row.dropna().astype(int).to_dict()
        given, others = dense.given(seen), dense.given({v: s for v, s in seen.items() if v})
        assert logs[label] == pytest.approx(given.log_z() - dense.log_z(), abs=1e-8)
        if others.log_z() == -np.inf:
            assert probs.loc[label].isna().all() and pd.isna(best[label])
        else:
            np.testing.assert_allclose(probs.loc[label], others.joint([0]), atol=1e-9)
            assert others.joint([0])[best[label]] == pytest.approx(others.joint([0]).max())
        if given.log_z() > -np.inf:
            assert given.logs[tuple(filled.loc[label])] == pytest.approx(given.logs.max())
        else:
            assert filled.loc[label].isna().tolist() == row.isna().tolist()


@corpus.needs_data
@pytest.mark.parametrize(("name", "share"), [("alarm", 0.3), ("munin", 0.3), ("barley", 0.8)])
def test_batches_equal_single_queries_on_standard_networks(name, share):
    model = ss.load(corpus.file(f"networks/{name}.bif"))
    target = model.variables[7]
    cases = gappy(model.sample(8, seed=0).drop(columns=target), share)
    probs, logs = model.predict_proba(cases, target), model.log_likelihood(cases)
    filled = model.impute(cases)
    for label, row in cases.iterrows():
        seen = row.dropna().to_dict()
        np.testing.assert_allclose(
            probs.loc[label], model.marginals(target, seen).probs, atol=1e-10
        )
        assert logs[label] == pytest.approx(model.log_evidence(seen))
        least = model.most_probable(evidence=seen).energy
        assert model.energy(filled.loc[label].to_dict()) == pytest.approx(least)


@corpus.needs_data
def test_booleans_from_pandas_match_their_text():
    alarm = ss.load(corpus.file("networks/alarm.bif"))
    gappy(alarm.sample(100, seed=0), 0.02).to_csv("cases.csv", index=False)
    found = alarm.log_likelihood(pd.read_csv("cases.csv"))
    np.testing.assert_allclose(found, alarm.log_likelihood("cases.csv"))


def test_two_thousand_findings_do_not_underflow():
    children = [ss.CPT(i, [0, 1], [[0.4, 0.6], [0.6, 0.4]], ["C"]) for i in range(2000)]
    model = ss.BayesNet([ss.CPT("C", [0, 1], [0.5, 0.5]), *children])
    cases = pd.DataFrame([np.arange(2000) < 1001]).astype(int)
    assert model.predict_proba(cases, "C").iloc[0, 0] == pytest.approx(9 / 13)


def test_findings_that_each_would_underflow_cancel_between_two_gaps():
    sure = [[0.999, 0.001], [0.001, 0.999]]
    signs = [ss.CPT(i, (0, 1), sure, ["copy" if i % 2 else "root"]) for i in range(800)]
    pair = ss.CPT("root", (0, 1), [0.3, 0.7]), ss.CPT("copy", (0, 1), np.eye(2), ["root"])
    model, case = ss.BayesNet([*pair, *signs]), pd.DataFrame([np.arange(800) % 2])
    assert model.predict_proba(case, "copy").iloc[0].tolist() == pytest.approx([0.3, 0.7])
    assert model.log_likelihood(case).item() == pytest.approx(400 * np.log(0.999 * 0.001))
    assert model.impute(case)["root"].item() == 1


def test_one_warning_names_the_impossible_rows():
    cases = pd.DataFrame({"lung": "yes", "either": ["no", "yes", "no"]}, ["a", "b", "c"])
    with pytest.warns(ss.DataWarning, match="2 rows.*row 'a'; row 'c'") as caught:
        probs = ss.examples.asia().predict_proba(cases, "asia")
    assert (len(caught), probs["yes"].isna().tolist()) == (1, [True, False, True])


def test_an_empty_table_has_empty_answers():
    asia = ss.examples.asia()
    assert asia.predict_proba(asia.sample(0), "lung").shape == (0, 2)
    assert asia.impute(asia.sample(0)).shape == (0, 8)


def test_naive_bayes_equals_scikit_learns():
    random = np.random.default_rng(0)
    y = random.integers(0, 3, 400)
    X = (y[:, None] + random.integers(0, 3, (400, 5))) % 4
    ours = ss.BayesNetClassifier(prior=0).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(
        ours, CategoricalNB(alpha=1e-12).fit(X, y).predict_proba(X), atol=1e-9
    )


@pytest.mark.parametrize(("structure", "solves"), [("naive", False), ("tan", True)])
def test_only_an_augmented_tree_learns_exclusive_or(structure, solves):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"a": random.choice(["x", "y"], 400), "b": random.normal(size=400)})
    y = (X["a"] == "x") ^ (X["b"] > 0)
    X.loc[0, "a"], X.loc[1, "b"] = "rare", np.nan
    pipeline = make_pipeline(FunctionTransformer(), ss.BayesNetClassifier(structure, bins=4))
    assert (cross_val_score(pipeline, X, y, cv=3, error_score="raise").mean() > 0.9) == solves


@corpus.needs_data
@pytest.mark.parametrize("structure", ["naive", "tan", "learned"])
def test_votes_with_gaps_are_classified(structure):
    X = ss.read_cases(corpus.file("tables/house_votes.csv"))
    y = X.pop("Class")
    assert cross_val_score(ss.BayesNetClassifier(structure), X, y, cv=3).mean() > 0.87
