"""Fitting Gaussian and mixed networks, and learning their structure."""

import numpy as np
import pandas as pd
import pytest
from test_gaussians import Mixed
from test_scoring import gappy

import sepset as ss
from sepset import LinearGaussian as Normal


@pytest.mark.parametrize("noise", [1, 1e-9])
def test_fitting_is_least_squares_for_each_state(noise):
    random = np.random.default_rng(0)
    cases = pd.DataFrame(
        {
            "g": random.choice(["u", "v"], 500),
            "a": random.normal(1e4, 1, 500),
            "b": random.normal(0, 1e-6, 500),
        }
    )
    cases["y"] = (
        np.where(cases["g"] == "u", 2, -1) * (cases["a"] - 1e4)
        + 1e6 * cases["b"]
        + random.normal(0, noise, 500)
    )
    model = ss.GaussianNet.fit("g, a, b -> y", cases)
    for state, (_, rows) in enumerate(cases.groupby("g")):
        design = np.column_stack([rows["a"] - 1e4, 1e6 * rows["b"], np.ones(len(rows))])
        slopes, squares = np.linalg.lstsq(design, rows["y"])[:2]
        assert model.node("y").coefficients["a"].values[state] == pytest.approx(slopes[0])
        assert model.node("y").variance.values[state] == pytest.approx(
            squares[0] / len(rows), rel=1e-3, abs=0
        )
    assert model.report.log_likelihood == pytest.approx(model.log_likelihood(cases).sum())


@pytest.mark.parametrize("seed", range(6))
def test_em_with_gaps_beats_the_truth_and_never_falls(seed):
    truth = Mixed(seed, mixed=seed % 2).model
    cases = gappy(truth.sample(1500, seed=seed), 0.1, seed)
    model = truth.refit(cases, tolerance=1e-5)
    gain = model.log_likelihood(cases).sum() - truth.log_likelihood(cases).sum()
    assert 0 < gain < 300
    assert model.report.log_likelihood == pytest.approx(model.log_likelihood(cases).sum())
    assert len(model.report.trace) > 3


def test_hidden_nodes_of_both_kinds_are_fitted():
    random = np.random.default_rng(0)
    x = np.where(random.random(3000) < 0.3, random.normal(5, 1, 3000), random.normal(0, 0.5, 3000))
    mixture = ss.GaussianNet.fit("z -> x", {"x": x}, hidden={"z": 2})
    np.testing.assert_allclose(np.sort(mixture.node("x").intercept.values), [0, 5], atol=0.1)
    cases = pd.DataFrame(random.normal(size=(3000, 1)) * [1, 2, -1] + random.normal(size=(3000, 3)))
    factor = ss.GaussianNet.fit([("f", n) for n in range(3)], cases, hidden={"f": "continuous"})
    np.testing.assert_allclose(factor.joint([0, 1, 2]).covariance, cases.cov(ddof=0), atol=0.01)


@pytest.mark.parametrize(("method", "gaps"), [("tabu", 0), ("pc", 0), ("tabu", 0.1)])
def test_a_gaussian_structure_is_recovered(method, gaps):
    truth = ss.GaussianNet(
        [
            Normal("a"),
            Normal("b"),
            Normal("c", {"a": 1, "b": -1}),
            Normal("d", {"c": 0.7}),
            Normal("e", {"a": 1}),
        ]
    )
    cases = gappy(truth.sample(3000, seed=0), gaps)
    assert ss.learn_structure(cases, method, alpha=0.01).equivalent(truth.graph)
    if not gaps:
        assert ss.learn_structure(cases, "neighbourhoods") == truth.graph.moral_graph()
        fit = ss.GaussianNet.fit(truth.graph, cases).report.log_likelihood
        assert ss.structure_score(truth.graph, cases) == pytest.approx(fit - 14 * np.log(3000) / 2)


@pytest.mark.parametrize("gaps", [0, 0.1])
def test_a_mixed_structure_is_recovered(gaps):
    truth = ss.GaussianNet([
        ss.CPT("g", ["u", "v"], [0.4, 0.6]),
        ss.CPT("h", ["u", "v"], [[0.8, 0.2], [0.3, 0.7]], ["g"]),
        Normal("x", None, {"u": 0, "v": 2}, discrete_parents="g"),
        Normal("y", {"x": {"u": 1, "v": -1}}, discrete_parents="h"),
    ])  # fmt: skip
    cases = gappy(truth.sample(2000, seed=0), gaps)
    with pytest.raises(ss.DataError, match="continuous=True"):
        ss.learn_structure(cases)
    assert ss.learn_structure(cases, continuous=True).equivalent(truth.graph)
