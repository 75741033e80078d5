"""One differential test: random models through every engine that applies, against enumeration."""

import numpy as np
import pandas as pd
import pytest
from oracle import Dense, random_field, random_network
from pytest import approx

import sepset as ss

SAMPLERS = ("gibbs", "importance")
DRAWS = 2500


def network(random):
    return *random_network(random, "zeros", 7, random.choice([0, 0.4])), {"likelihood_weighting"}


def field(random):
    return *random_field(random, "plain", 7), set()


def pairwise(random, edges, labels):
    """Potts costs, which every labelling solver takes."""
    unary, weights = random.normal(size=(6, labels)), random.uniform(0.1, 1, len(edges))
    potts = 1 - np.eye(labels)
    logs = [([v], -costs) for v, costs in enumerate(unary)]
    logs += [(edge, -weight * potts) for edge, weight in zip(edges, weights, strict=True)]
    factors = (
        ss.Factors(np.arange(6)[:, None], energy=unary),
        ss.Factors(edges, energy=potts, weights=weights),
    )
    solvers = {"icm", "expansion", "swap", "trws", "swendsen_wang"} | (
        {"graphcut", "steps"} if labels == 2 else set()
    )
    return (
        ss.MarkovNet(np.full(6, labels), factors),
        Dense([labels] * 6, logs),
        solvers,
        unary,
        weights,
    )


def tree(random):
    model, dense, solvers, *_ = pairwise(random, [[random.integers(v), v] for v in range(1, 6)], 3)
    return model, dense, solvers | {"tree"}


def grid(random):
    edges = [[0, 3], [1, 4], [2, 5], [0, 1], [1, 2], [3, 4], [4, 5]]
    _, dense, solvers, unary, weights = pairwise(random, edges, random.integers(2, 4))
    by_direction = [weights[:3].reshape(1, 3), weights[3:].reshape(2, 2)]
    return ss.GridMRF(unary.reshape(2, 3, -1), None, by_direction), dense, solvers


@pytest.mark.filterwarnings("ignore::sepset.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("make", [network, field, tree, grid])
def test_every_engine_agrees_with_enumeration(make, seed):
    random = np.random.default_rng(seed)
    model, whole, extras = make(random)
    names, count = model.variables, len(whole.sizes)
    case = np.unravel_index(
        random.choice(whole.logs.size, p=whole.joint(list(range(count))).ravel()), whole.sizes
    )
    seen = {int(v): int(case[v]) for v in random.choice(np.arange(1, count), 2, replace=False)}
    dense, evidence = whole.given(seen), {names[v]: state for v, state in seen.items()}
    marginals, log_z, least = dense.marginals(), dense.log_z(), -dense.logs.max()
    log_evidence = log_z - whole.log_z()

    def probs(method, **options):
        return model.marginals(None, evidence, method=method, **options).probs.ravel()

    # Sums.
    for method in ("exact", "auto", *["bp"] * ("tree" in extras)):
        assert probs(method) == approx(marginals, abs=1e-5 if method == "bp" else 1e-10), method
    for method in (*SAMPLERS, *sorted(extras & {"likelihood_weighting", "swendsen_wang"})):
        assert probs(method, samples=8000) == approx(marginals, abs=0.04), method
    assert model.log_evidence(evidence) == approx(log_evidence, abs=1e-9)
    bounds = model.log_partition_bounds(evidence, max_memory=100)
    assert bounds.lower - 1e-9 <= log_z <= bounds.upper + 1e-9
    naive = model.marginals(None, evidence, method="mean_field")
    assert naive.diagnostics["lower_bound"] <= log_z + 1e-9

    # Maxima. Each solver's energy is that of its assignment, and its claims are true.
    solvers = extras - {"likelihood_weighting", "swendsen_wang", "tree"}
    has_noisy_nodes = any(isinstance(node, ss.NoisyMax) for node in getattr(model, "nodes", ()))
    for method in ("exact", "auto", *["bp"] * (not has_noisy_nodes), *sorted(solvers)):
        found = model.most_probable(None, evidence, method=method)
        assert found.energy == approx(-dense.logs[tuple(found.positions.ravel())], abs=1e-9), method
        assert found.lower_bound <= least + 1e-9, method
        if found.optimal or method in ("exact", "auto", "graphcut"):
            assert found.energy == approx(least, abs=1e-9), method

    # Samples.
    for method in ("exact", "gibbs"):
        draws = np.asarray(model.sample(DRAWS, evidence, seed, method=method), int)
        columns = draws.reshape(DRAWS, count).T
        shares = [np.bincount(columns[v], None, size) / DRAWS for v, size in enumerate(whole.sizes)]
        assert np.concatenate(shares) == approx(marginals, abs=0.04), method

    # Tables of cases.
    rows = pd.DataFrame([list(evidence.values())], columns=pd.Index(evidence, tupleize_cols=False))
    assert model.predict_proba(rows, names[0]).iloc[0].tolist() == approx(dense.joint([0]))
    assert model.log_likelihood(rows).item() == approx(log_evidence, abs=1e-9)
    filled = model.impute(rows)
    assert -dense.logs[tuple(filled[name].item() for name in names)] == approx(least, abs=1e-9)

    # The engine for mixed networks, and a trip through a file.
    if make is network:
        tables = (
            model.table(v).to_numpy().reshape([whole.sizes[u] for u in (*model.parents(v), v)])
            for v in names
        )
        mixed = ss.GaussianNet(
            [
                ss.CPT(v, model.states(v), t, model.parents(v))
                for v, t in zip(names, tables, strict=True)
            ]
        )
        found = mixed.marginals(evidence=evidence)
        assert np.concatenate([each.probs for each in found.values()]) == approx(
            marginals, abs=1e-10
        )
    model.save("model.uai")
    assert ss.load("model.uai").marginals(None, seen).probs == approx(marginals, abs=1e-10)
