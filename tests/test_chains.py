"""Chains, against hmmlearn and their own unrolled networks."""

import numpy as np
import pytest
from hmmlearn import hmm

import sepset as ss
from sepset import LinearGaussian as Normal
from sepset import Previous


def random_hmm(seed, zeros):
    random = np.random.default_rng(seed)
    moves = random.dirichlet(np.ones(5), 5) * (np.triu(np.ones((5, 5))) if zeros else 1)
    parts = (
        random.dirichlet(np.ones(5)),
        moves / moves.sum(1, keepdims=True),
        random.dirichlet(np.ones(3), 5),
    )
    peer = hmm.CategoricalHMM(5, n_features=3, init_params="", n_iter=3, tol=0)
    peer.startprob_, peer.transmat_, peer.emissionprob_ = parts
    return ss.Chain.hmm(*parts), peer


@pytest.mark.filterwarnings("ignore::DeprecationWarning:hmmlearn")
@pytest.mark.parametrize("zeros", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_a_hidden_markov_model_matches_hmmlearn(seed, zeros):
    model, peer = random_hmm(seed, zeros)
    symbols = np.random.default_rng(seed).integers(0, 3, 3000)
    evidence, column = {"symbol": symbols}, symbols[:, None]
    np.testing.assert_allclose(
        model.marginals(evidence=evidence)["state"].probs, peer.predict_proba(column), atol=1e-9
    )
    np.testing.assert_allclose(
        model.filtered("state", evidence)["state"].probs[99],
        peer.predict_proba(column[:100])[-1],
        atol=1e-9,
    )
    assert model.log_evidence(evidence) == pytest.approx(peer.score(column))
    best = model.most_probable(evidence=evidence)
    assert (-best.energy, model.log_evidence(best.assignment)) == pytest.approx(
        [peer.decode(column)[0]] * 2
    )
    with pytest.warns(ss.ConvergenceWarning):
        fitted = model.refit(
            [{"symbol": symbols[:1000]}, {"symbol": symbols[1000:]}], prior=0, max_iterations=3
        )
    peer.fit(column, [1000, 2000])
    np.testing.assert_allclose(fitted.node("state").table, peer.transmat_, atol=1e-7)
    np.testing.assert_allclose(fitted.node("symbol").table, peer.emissionprob_, atol=1e-7)


def test_a_state_that_seems_lost_can_come_back():
    model = ss.Chain.hmm([0.3, 0.7], np.eye(2), [[1 - 1e-100, 1e-100], [1e-100, 1 - 1e-100]])
    probs = model.marginals(evidence={"symbol": [0] * 5 + [1] * 5})["state"].probs
    np.testing.assert_allclose(probs, [[0.3, 0.7]] * 10)
    with pytest.raises(ss.ImpossibleEvidenceError):
        model.marginals(evidence={"state": [0, 1]})
    assert model.log_evidence({"state": [0, 1]}) == -np.inf


def two_states(random):
    def table(*shape):
        return random.dirichlet(np.ones(shape[-1]), shape[:-1])

    roots = random.normal(size=(3, 2, 3))
    nodes = [
        ss.CPT("a", ["u", "v"], table(2, 3, 2), [Previous("a"), Previous("b")]),
        ss.CPT("b", range(3), table(2, 3, 3), ["a", Previous("b")]),
        ss.CPT("c", range(2), table(3, 2, 2), ["b", "a"]),
        Normal(
            "x",
            None,
            ss.PerState(random.normal(size=(3, 2))),
            ss.PerState(roots @ roots.mT),
            discrete_parents="b",
        ),
    ]
    return ss.Chain(nodes, [ss.CPT("a", ["u", "v"], table(2)), ss.CPT("b", range(3), table(3))])


def tracker(random):
    nodes = [
        Normal("y", {"s": [1, 0]}, variance=0.5),
        Normal("s", {Previous("s"): [[0.9, 1], [0, 0.5]]}, variance=[[0.3, 0.1], [0.1, 0.2]]),
        Normal("x", {"s": random.normal(size=(2, 2)), "y": [1, 0]}, variance=[1, 2]),
    ]
    return ss.Chain(nodes, [Normal("s", intercept=[0, 1], variance=10)])


@pytest.mark.parametrize("make", [two_states, tracker])
@pytest.mark.parametrize("seed", range(3))
def test_a_chain_equals_its_unrolled_network(make, seed):
    random = np.random.default_rng(seed)
    model = make(random)
    x = np.where(random.random((5, 2)) < 0.3, np.nan, random.normal(size=(5, 2)))
    evidence = {"x": x} | (
        {"c": [0, None, 1, 1, 0], "a": [None] * 4 + ["v"]} if make is two_states else {}
    )
    for last, result in (
        (5, model.marginals(None, evidence, length=6)),
        (2, model.filtered(None, evidence)),
    ):
        seen = {
            f"{n}[{t}]": each[t]
            for n, each in evidence.items()
            for t in range(min(last + 1, 5))
            if each[t] is not None
        }
        unrolled = model.unroll(6).marginals(evidence=seen)
        for name in model.variables:
            for t in range(6) if last == 5 else [last]:
                for part in (
                    ("probs",) if model.states(name) else ("mean", "variance", "covariance")
                ):
                    np.testing.assert_allclose(
                        getattr(result[name], part)[t],
                        getattr(unrolled[f"{name}[{t}]"], part),
                        atol=1e-9,
                    )
        if last == 5:
            assert (result.log_evidence, model.log_evidence(evidence)) == pytest.approx(
                [unrolled.log_evidence] * 2
            )
            draws = np.array([model.sample(6, evidence, n)["x[0]"] for n in range(300)])
            assert (
                np.abs(draws.mean(0) - result["x"].mean[:, 0]) <= 0.25 * result["x"].sd[:, 0] + 1e-9
            ).all()


@pytest.mark.parametrize(("make", "hidden"), [(two_states, ["b"]), (tracker, ["s[1]"])])
def test_fitting_sequences_beats_the_truth(make, hidden):
    truth = make(np.random.default_rng(0))
    sequences = [truth.sample(400, seed=n).drop(columns=hidden) for n in range(2)]
    sequences[0].loc[::7, "x[0]"] = np.nan
    model = truth.refit(sequences, tolerance=1e-4, restarts=2)
    before, after = (sum(map(each.log_evidence, sequences)) for each in (truth, model))
    assert before < after == pytest.approx(model.report.log_likelihood)
    assert len(model.report.trace) > 3


def test_mistakes_are_named():
    with pytest.raises(ss.ModelError, match="'x' has a Previous parent"):
        ss.Chain([Normal("x", {Previous("x"): 1})])
    model = random_hmm(0, False)[0]
    for evidence, cause in (
        ({"symbol": [0, 7]}, "entry 1"),
        ({"symbol": [0], "state": [0, 1]}, "equally long"),
    ):
        with pytest.raises(ss.EvidenceError, match=cause):
            model.marginals(evidence=evidence)
