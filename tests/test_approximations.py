"""Samplers, approximate marginals and bounds, against exact answers."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from command import sepset
from oracle import Dense, random_evidence, random_field, random_network
from pytest import approx
from scipy import stats

import sepset as ss

quietly = pytest.mark.filterwarnings("ignore::sepset.ConvergenceWarning")


def possible_cases(make, style, seeds, count=5):
    for seed in range(seeds):
        random = np.random.default_rng(seed)
        model, dense = make(random, style, count)
        evidence = random_evidence(random, dense.sizes, style) if seed % 2 else {}
        if dense.given(evidence).log_z() > -np.inf:
            yield model, evidence, dense.given(evidence)


def ising(side, coupling, seed=0, labels=2, **options):
    random = np.random.default_rng(seed)
    weights = coupling * random.uniform(0.5, 1, (2, side, side))
    return ss.GridMRF(random.normal(0, 0.5, (side, side, labels)), weights=list(weights), **options)


def fit(frame, dense):
    """The p-value of the samples under the exact joint, with rare cells pooled."""
    probs = dense.joint(list(range(len(dense.sizes)))).ravel()
    cells = np.ravel_multi_index([frame[name].cat.codes for name in frame], dense.sizes)
    seen, expected = np.bincount(cells, minlength=len(probs)), len(frame) * probs
    assert not seen[probs == 0].any()
    common = expected > 5
    rest = [(seen[~common].sum(), expected[~common].sum())] * bool(expected[~common].sum() > 5)
    counts = np.array([*zip(seen[common], expected[common], strict=True), *rest])
    statistic = ((counts[:, 0] - counts[:, 1]) ** 2 / counts[:, 1]).sum()
    return stats.chi2.sf(statistic, len(counts) - 1) if len(counts) > 1 else 0.5


@pytest.mark.parametrize("style", ["plain", "zeros", "wild"])
@pytest.mark.parametrize("make", [random_field, random_network])
def test_exact_samples_fit(make, style):
    values = [
        fit(m.sample(4000, e, seed=1), dense) for m, e, dense in possible_cases(make, style, 40)
    ]
    assert min(values) > 1e-4
    assert np.mean(values) > 0.3


def test_samples_fit_when_the_tree_needs_conditioning_and_from_chains():
    model, dense = random_field(np.random.default_rng(0), "plain", 9, 50, most_states=2)
    assert fit(model.sample(20_000, seed=0, max_memory=model.cost().bytes // 3), dense) > 1e-3
    frame = model.sample(2000, seed=0, method="auto", max_memory=100)
    assert frame.attrs["method"] == "gibbs"
    assert fit(frame, dense) > 1e-4
    with pytest.raises(ss.TooLargeError, match="Markov chains"):
        model.sample(10, max_memory=100)


@pytest.mark.parametrize("evidence", [None, {"xray": "yes"}])
def test_a_seed_gives_the_same_rows_in_any_batches_on_any_threads(evidence, monkeypatch):
    asia = ss.examples.asia()
    whole = asia.sample(5000, evidence, seed=3)
    monkeypatch.setenv("SEPSET_THREADS", "1")
    pd.testing.assert_frame_equal(
        pd.concat(asia.sample_batches(5000, evidence, 3, rows=777)), whole
    )
    assert list(whole["smoke"].cat.categories) == ["yes", "no"]
    assert asia.sample(0).shape == (0, 8)


def test_impossible_evidence_is_refused_by_every_method():
    asia, evidence = ss.examples.asia(), {"lung": "yes", "either": "no"}
    with pytest.raises(ss.ImpossibleEvidenceError, match="lung=yes and either=no"):
        asia.sample(1, evidence)
    for method in ("auto", "bp", "gibbs", "likelihood_weighting", "importance", "mean_field"):
        with pytest.raises(ss.ImpossibleEvidenceError):
            asia.marginals(evidence=evidence, method=method)
    assert asia.log_partition_bounds(evidence).upper == -np.inf


def test_belief_propagation_is_exact_on_trees():
    for seed in range(30):
        random = np.random.default_rng(seed)
        sizes = random.integers(1, 4, 7)
        scopes = [[int(random.integers(v)), v, v + 1] for v in (1, 3, 5)] + [[0], [4]]
        tables = [
            random.random(sizes[scope]) * (random.random(sizes[scope]) > 0.1) for scope in scopes
        ]
        model = ss.MarkovNet(sizes, map(ss.Factor, scopes, tables))
        with np.errstate(divide="ignore"):
            dense = Dense(sizes, zip(scopes, map(np.log, tables), strict=True)).given({2: 0})
        if dense.log_z() > -np.inf:
            result = model.marginals(evidence={2: 0}, method="bp")
            assert (result.converged, result.exact) == (True, False)
            assert result.probs == approx(dense.marginals(), abs=1e-9)
            assert result.diagnostics["bethe_log_z"] == approx(dense.log_z())
            assert model.most_probable(evidence={2: 0}, method="bp").energy == approx(
                -dense.logs.max()
            )


@pytest.mark.parametrize(
    ("shape", "neighbours"), [((9,), 2), ((5, 6), 4), ((4, 2), 8), ((5, 4), 8), ((3, 3, 3), 6)]
)
def test_propagation_on_binary_grids_equals_that_on_their_factors(shape, neighbours):
    random = np.random.default_rng(0)
    mask, seen = random.random(shape) < 0.9, np.where(random.random(shape) < 0.1, 1, -1)
    weights = list(random.normal(0, 0.3, (neighbours // 2, *shape)))
    model = ss.GridMRF(
        random.random((*shape, 2)), random.random((2, 2)), weights, neighbours=neighbours, mask=mask
    )
    grid = model.marginals(evidence=seen, method="bp")
    general = ss.MarkovNet._of(model._network).marginals(
        evidence=model._cells.findings(seen), method="bp"
    )
    assert grid.probs[mask].ravel() == approx(general.probs, abs=1e-5)
    assert grid.diagnostics["bethe_log_z"] == approx(general.diagnostics["bethe_log_z"], abs=1e-4)


@pytest.mark.parametrize("neighbours", [4, 8])
def test_gibbs_on_a_long_binary_grid(neighbours):
    random = np.random.default_rng(0)
    weights = list(random.normal(0.3, 0.3, (neighbours // 2, 500, 6)))
    model = ss.GridMRF(
        random.random((500, 6, 2)), random.random((2, 2)), weights, neighbours=neighbours
    )
    seen = np.where(random.random((500, 6)) < 0.1, 0, -1)
    exact, result = (model.marginals(evidence=seen, method=method) for method in ("exact", "gibbs"))
    assert result.converged
    covered = np.abs(result.probs - exact.probs) <= 1.96 * result.standard_errors
    assert 0.93 < covered[seen < 0].mean() < 0.97
    assert model.sample(200, seen, seed=0, method="gibbs").mean(0) == approx(
        exact.probs[..., 1], abs=0.2
    )


@quietly
@pytest.mark.parametrize(
    ("method", "options"),
    [("importance", {"max_memory": 1000, "samples": 3000}), ("swendsen_wang", {"samples": 800}),
     ("gibbs", {"max_memory": 1000, "samples": 160}), ("likelihood_weighting", {"samples": 3000})],
)  # fmt: skip
def test_95_percent_intervals_cover(method, options):
    covered = []
    for seed in range(10):
        model, evidence = ising(5, 1.0, seed), {(0, 0): 1}
        if method == "likelihood_weighting":
            model, evidence = (
                random_network(np.random.default_rng(seed), "plain", 12)[0],
                {0: 1, 1: 0},
            )
        exact = model.marginals(evidence=evidence, method="exact").probs
        result = model.marginals(evidence=evidence, method=method, seed=seed, **options)
        sampled = result.standard_errors > 1e-9
        covered += list((np.abs(result.probs - exact) <= 1.96 * result.standard_errors)[sampled])
    assert len(covered) > 200
    assert 0.87 < np.mean(covered) < 0.995


def test_deterministic_tables_do_not_freeze_gibbs():
    xor = np.eye(2)[[[0, 1], [1, 0]]]
    coins = [ss.CPT("A", [0, 1], [0.7, 0.3]), ss.CPT("B", [0, 1], [0.5, 0.5])]
    model = ss.BayesNet([*coins, ss.CPT("C", [0, 1], xor, ["A", "B"])])
    assert model.marginals(evidence={"C": 1}, method="gibbs", samples=200)["A"][1] == approx(0.3)


def test_stuck_chains_say_so_and_cluster_moves_mend_them():
    model = ss.GridMRF(np.zeros((60, 60, 2)), weights=3)
    with pytest.warns(ss.ConvergenceWarning, match="r hat"):
        stuck = model.marginals(method="gibbs", samples=800)
    assert not stuck.converged
    assert "NOT CONVERGED" in repr(stuck)
    mixed = model.marginals(method="swendsen_wang", samples=400)
    assert mixed.probs == approx(0.5)
    with pytest.raises(ss.ModelError, match="Potts"):
        ss.GridMRF(np.zeros((3, 3, 2)), weights=-1).marginals(method="swendsen_wang")


@pytest.mark.parametrize("style", ["plain", "zeros", "wild"])
def test_bounds_bracket_the_truth(style, monkeypatch):
    monkeypatch.setattr("sepset.methods.general.USUAL_SECONDS", 0.002)
    checked = 0
    for seed in range(24):
        model, dense = random_field(
            np.random.default_rng(seed), style, 10, 40 if style == "plain" else 14
        )
        if (log_z := dense.given({0: 1}).log_z()) > -np.inf:
            bounds = model.log_partition_bounds({0: 1}, max_memory=50)
            assert -np.inf < bounds.lower <= log_z + 1e-8 <= bounds.upper + 2e-8 < np.inf
            assert bounds.lower <= bounds.estimate <= bounds.upper
            checked += not bounds.exact
    assert checked > 3


def test_bounds_close_in_as_memory_grows():
    model = ising(14, 2.0)
    found = [model.log_partition_bounds(max_memory=memory) for memory in (1e3, 1e5, 1e9)]
    gaps = [bounds.upper - bounds.lower for bounds in found]
    assert gaps[0] > gaps[1] > gaps[2] == 0
    assert found[1].estimate == approx(found[2].estimate, abs=0.1)
    naive = model.marginals(method="mean_field", max_memory=1e3)
    assert naive.diagnostics["lower_bound"] <= found[2].estimate


def test_auto_is_exact_when_that_fits_and_near_when_not():
    model = ising(14, 1.0)
    exact = model.marginals(method="exact", seed=1)
    assert model.marginals().exact
    near = model.marginals(max_memory=2e4)
    assert (exact.exact, near.exact, near.converged) == (True, False, True)
    assert np.abs(near.probs - exact.probs).mean() < 0.01


def test_the_search_finds_the_optimum_of_a_frustrated_field():
    random = np.random.default_rng(0)
    triples = np.array(list(itertools.combinations(range(20), 3)))[random.permutation(1140)[:80]]
    model = ss.MarkovNet(
        np.full(20, 2), [ss.Factors(triples, energy=random.normal(0, 1, (80, 2, 2, 2)))]
    )
    found, best = model.most_probable(method="auto", max_memory=3000), model.most_probable()
    assert found.method == "search"
    assert (
        found.lower_bound
        <= best.energy
        == approx(found.energy)
        == approx(model.energy(found.assignment))
    )


def test_the_invasive_plant():
    survey = np.full((80, 80), -1)
    survey[20, 18:23], survey[60, 58:63] = 1, 0
    result = ss.GridMRF(np.zeros((80, 80, 2)), weights=0.6).marginals(evidence=survey)
    present = result.probs[..., 1]
    assert (present[20, 20], present[60, 60]) == (1, 0)
    assert present[21, 20] > present[23, 20] > present[40, 40] > present[63, 60] > present[61, 60]
    assert result[21, 20][1] == present[21, 20]


def test_the_sample_command():
    ss.BayesNet([ss.CPT("=x", ["=1+1", "-5", "a,b"], [0.2, 0.3, 0.5])]).save("m.bif")
    for name in ("out.csv", "out.parquet"):
        assert sepset("sample", "m.bif", name, "-n", 500, "--seed", 1).status == 0
    expected = ss.load("m.bif").sample(500, seed=1)["=x"]
    assert pd.read_parquet("out.parquet")["=x"].tolist() == expected.tolist()
    assert pd.read_csv("out.csv")["'=x"].tolist() == [
        "'=1+1" if s == "=1+1" else s for s in expected
    ]
    assert ".csv, .tsv or .parquet" in sepset("sample", "asia", "out.txt").err


def test_commands_say_when_they_approximate():
    ising(12, 0.5).save("m.uai")
    for task in ("PR", "MAR"):
        exact, near = (
            sepset("solve", "m.uai", task, "--max-memory", size) for size in ("1GB", "2kB")
        )
        assert (exact.err, bool(near.err)) == ("", True)
        numbers = [np.array(ran.out.split()[1:], float) for ran in (exact, near)]
        assert numbers[1] == approx(numbers[0], abs=0.03)
    result = json.loads(sepset("query", "asia", "--method", "bp", "--json").out)
    assert (result["exact"], result["converged"]) == (False, True)


def test_auto_answers_for_some_variables_of_a_wide_model():
    model, dense = random_field(np.random.default_rng(1), "plain", 11, 70, most_states=2)
    found = model.most_probable([0, 1, 2], method="auto", max_memory=200)
    scores = dense.log_sums([0, 1, 2])
    assert found.lower_bound <= -scores.max()
    assert found.energy == approx(-scores[tuple(found.assignment.values())], abs=0.1)


def test_the_denoiser_writes_probabilities():
    clean = np.hypot(*(np.indices((80, 80)) - 40)) < 25
    np.save("in.npy", clean ^ (np.random.default_rng(0).random(clean.shape) < 0.1))
    assert sepset("denoise", "in.npy", "out.png", "--probabilities", "chances.npy").status == 0
    assert np.abs(np.load("chances.npy") - clean).mean() < 0.03
