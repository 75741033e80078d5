"""Parameters from cases, against closed forms and plain optimisation."""

import itertools
import os
import pickle
import signal

import corpus
import dask.dataframe as dd
import numpy as np
import oracle
import pandas as pd
import pytest
from dask.distributed import Client, LocalCluster
from test_scoring import gappy

import sepset as ss
from sepset.core import progress

ASIA = ss.examples.asia()


def assert_same_tables(first, second, tolerance=1e-9):
    for name in first.variables:
        np.testing.assert_allclose(first.node(name).table, second.node(name).table, atol=tolerance)


@pytest.mark.parametrize("prior", [0, 1, 10])
def test_complete_cases_give_counts_plus_the_prior(prior):
    cases = ASIA.sample(3000, seed=0)
    counts = (
        cases.value_counts(["bronc", "either", "dysp"]).sort_index().to_numpy().reshape(2, 2, 2)
    )
    model = ss.BayesNet.fit(ASIA.graph, cases, prior=prior)
    assert set(model.parents("dysp")) == {"bronc", "either"}
    expected = (counts + prior / 8) / (counts + prior / 8).sum(-1, keepdims=True)
    order = [["bronc", "either"].index(parent) for parent in model.parents("dysp")]
    np.testing.assert_allclose(model.node("dysp").table, expected.transpose(*order, 2))
    assert model.report.log_likelihood == pytest.approx(model.log_likelihood(cases).sum())


def test_counts_equal_repeated_rows():
    cases = gappy(ASIA.sample(2000, seed=0), 0.1)
    counted = cases.value_counts(dropna=False).reset_index()
    assert_same_tables(ASIA.refit(cases), ASIA.refit(counted, weights="count"), 1e-6)
    with pytest.raises(ss.DataError, match="row 0, column 'count': a weight"):
        ASIA.refit(counted.assign(count=-1), weights="count")


def test_a_parent_state_that_never_shows_gets_a_proper_row():
    cases = {"a": [0, 0, 1], "b": [0, 1, 1]}
    model = ss.BayesNet.fit("a -> b", cases, prior=0, states={"a": [0, 1, 2]})
    np.testing.assert_array_equal(model.node("b").table, [[0.5, 0.5], [0, 1], [0.5, 0.5]])
    assert model.report.unseen == {"b": [{"a": 2}]}
    assert pickle.loads(pickle.dumps(model)).report == model.report


@pytest.mark.parametrize("seed", range(12))
def test_em_ends_where_an_enumerated_step_stays(seed):
    random = np.random.default_rng(seed)
    truth, dense = oracle.random_network(random, "plain", 5, noisy=0)
    cases = gappy(truth.sample(60, seed=seed), 0.35, seed)
    model = truth.refit(cases, prior=2, tolerance=1e-14)
    scopes = [[*model.parents(v), v] for v in range(5)]
    tables = [model.node(v).table for v in range(5)]
    fitted = oracle.Dense(dense.sizes, zip(scopes, map(np.log, tables), strict=True))
    rows = [
        fitted.given(row.dropna().astype(int).to_dict())
        for _, row in cases.astype(float).iterrows()
    ]
    for scope, table in zip(scopes, tables, strict=True):
        counts = sum(row.joint(scope) for row in rows) + 2 / table.size
        np.testing.assert_allclose(table, counts / counts.sum(-1, keepdims=True), atol=1e-5)
    assert model.report.log_likelihood == pytest.approx(sum(row.log_z() for row in rows))
    assert (np.diff(model.report.trace) >= 0).all()


@corpus.needs_data
def test_em_uses_every_row():
    alarm = ss.load(corpus.file("networks/alarm.bif"))
    cases, held_out = gappy(alarm.sample(5000, seed=0), 0.1), alarm.sample(5000, seed=1)
    model = alarm.refit(cases)
    assert (model.report.rows, model.report.complete_rows < 150) == (5000, True)
    assert alarm.log_likelihood(held_out).mean() - model.log_likelihood(held_out).mean() < 0.1


def test_a_hidden_class_is_found():
    rows = [[0.9, 0.1], [0.2, 0.8]]
    truth = ss.BayesNet(
        [ss.CPT("H", [0, 1], [0.3, 0.7]), *(ss.CPT(x, [0, 1], rows, ["H"]) for x in "abcd")]
    )
    cases = truth.sample(20_000, seed=0).drop(columns="H")
    with pytest.raises(ss.DataError, match=r"no column for 'H'.*hidden="):
        ss.BayesNet.fit(truth.graph, cases)
    model = ss.BayesNet.fit(truth.graph, cases, hidden={"H": 2})
    np.testing.assert_allclose(np.sort(model.node("H").table), [0.3, 0.7], atol=0.02)
    assert_same_tables(
        model, ss.BayesNet.fit(truth.graph, cases.iloc[::-1, ::-1], hidden={"H": 2}), 1e-6
    )
    assert_same_tables(truth.refit(cases), truth, 0.02)
    with pytest.warns(ss.ConvergenceWarning):
        assert not truth.refit(cases, max_iterations=1).report.converged


def test_a_noisy_node_stays_noisy():
    causes = [ss.CPT(name, [0, 1], [0.6, 0.4]) for name in "abc"]

    def network(strengths, leak):
        effect = ss.NoisyOr("y", [0, 1], dict(zip("abc", strengths, strict=True)), leak)
        return ss.BayesNet([*causes, effect])

    cases = network([0.2, 0.5, 0.9], 0.1).sample(40_000, seed=0)
    node = network([0.5] * 3, 0.5).refit(cases).node("y")
    found = [*(node.causes[name][1, 1] for name in "abc"), node.leak[1]]
    np.testing.assert_allclose(found, [0.2, 0.5, 0.9, 0.1], atol=0.02)


def ring(random):
    states, pairs = dict.fromkeys("abcd", (0, 1, 2)), ["ab", "bc", "cd", "da"]
    table = random.normal(0, 0.7, (3, 3))
    return ss.MarkovNet(states, [ss.Factors(list(map(list, pairs)), energy=table)])


def test_a_field_of_greatest_likelihood_matches_the_marginals_of_its_cliques():
    cases = ring(np.random.default_rng(0)).sample(3000, seed=0)
    model = ss.MarkovNet.fit("a - b - c - d - a", cases, prior=0)
    for pair in map(list, ("ab", "bc", "cd", "ad")):
        shares = cases.value_counts(pair, normalize=True).sort_index()
        np.testing.assert_allclose(model.joint(pair).probs.ravel(), shares, atol=1e-6)
    assert model.report.log_likelihood == pytest.approx(model.log_likelihood(cases).sum())


@pytest.mark.parametrize("method", ["likelihood", "pseudolikelihood"])
@pytest.mark.parametrize("gaps", [0, 0.2])
def test_tied_tables_stay_tied_and_are_recovered(method, gaps):
    truth = ring(np.random.default_rng(1))
    cases = gappy(truth.sample(20_000, seed=0), gaps)
    scopes = [factor.scope for factor in truth.factors]
    for model in (
        truth.refit(cases, method=method),
        ss.MarkovNet.fit(scopes, cases, tied=[scopes], method=method),
    ):
        assert model.summary()["table_entries"] == 9
        np.testing.assert_allclose(model.joint(list("abcd")), truth.joint(list("abcd")), atol=0.005)


def test_pseudolikelihood_is_the_product_of_the_conditionals():
    truth = ring(np.random.default_rng(2))
    cases = truth.sample(50, seed=0)
    model = truth.refit(cases, method="pseudolikelihood")
    total = sum(
        np.log(model.given_blanket(name, row)[row[name]])
        for row in cases.to_dict("records")
        for name in row
    )
    assert model.report.log_likelihood == pytest.approx(total)


def test_a_wide_field_falls_back_on_pseudolikelihood():
    cases = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (200, 40)))
    model = ss.MarkovNet.fit(list(itertools.combinations(range(40), 2)), cases, tied=True)
    assert model.report.method == "pseudolikelihood"


def potts_sample(count, beta, side=200):
    """By a checkerboard Gibbs sampler that shares nothing with the library."""
    random = np.random.default_rng(count)
    labels, black = (
        random.integers(0, count, (side, side)),
        np.indices((side, side)).sum(0) % 2 == 0,
    )
    for sweep in range(300):
        hot = np.pad(np.eye(count, dtype=np.int8)[labels], ((1, 1), (1, 1), (0, 0)))
        alike = hot[:-2, 1:-1] + hot[2:, 1:-1] + hot[1:-1, :-2] + hot[1:-1, 2:]
        drawn = (2 * beta * alike + random.gumbel(size=alike.shape)).argmax(-1)
        labels = np.where(black == sweep % 2, drawn, labels)
    return labels


@pytest.mark.parametrize("count", [2, 3])
def test_a_grid_gives_its_coupling_when_complete_surveyed_or_noisy(count):
    labels, random = potts_sample(count, 0.35), np.random.default_rng(0)
    assert ss.GridMRF.fit(labels).report.beta == pytest.approx(0.35, abs=0.01)
    survey = np.where(random.random(labels.shape) < 0.3, labels, -1)
    assert ss.GridMRF.fit(survey).report.beta == pytest.approx(0.35, abs=0.02)
    wrong = (labels + random.integers(1, count, labels.shape)) % count
    noisy = np.where(random.random(labels.shape) < 0.1, wrong, labels)
    assert ss.GridMRF.fit(noisy, noise=0.1).report.beta == pytest.approx(0.35, abs=0.02)
    report = ss.GridMRF.fit(noisy, noise=True).report
    assert (report.beta, report.noise) == pytest.approx((0.35, 0.1), abs=0.03)


def test_spins_are_not_taken_for_gaps():
    with pytest.raises(ss.DataError, match="ambiguous"):
        ss.GridMRF.fit([[1, -1], [-1, 1]])


def test_a_cluster_gives_the_same_results_and_survives_a_lost_worker():
    cases = gappy(ASIA.sample(3000, seed=0), 0.2).astype("str")
    spread = dd.from_pandas(cases, npartitions=5)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        found = ASIA.predict_proba(spread, "lung").compute()
        pd.testing.assert_frame_equal(
            found, ASIA.predict_proba(cases, "lung"), check_column_type=False
        )
        np.testing.assert_allclose(
            ASIA.log_likelihood(spread).compute(), ASIA.log_likelihood(cases)
        )
        assert ASIA.impute(spread).compute().astype(str).equals(ASIA.impute(cases).astype(str))
        victims = list(client.run(os.getpid).values())[:1]

        def kill_midway(stage, fraction):
            if stage == "EM" and fraction > 0.03 and victims:
                os.kill(victims.pop(), signal.SIGKILL)

        with progress.listening(kill_midway):
            model = ss.BayesNet.fit(ASIA.graph, spread)
        assert not victims
        assert_same_tables(model, ss.BayesNet.fit(ASIA.graph, cases), 1e-7)
        assert ss.learn_structure(spread, "pc") == ss.learn_structure(cases, "pc")
