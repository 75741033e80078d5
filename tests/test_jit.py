"""Kernels interpreted and compiled, and their cache."""

import json
from pathlib import Path

import numpy as np
from command import python

SURVEY = f"""
import json, sys, warnings
sys.path.insert(0, {str(Path(__file__).parent)!r})
import numpy as np, oracle, specimens, sepset as ss
numbers = []
for seed in range(24):
    random = np.random.default_rng(seed)
    model, dense = oracle.random_network(random, oracle.STYLES[seed % 4], 8)
    likelihood = {{0: dict(enumerate(random.random(dense.sizes[0]) + 0.1))}}
    numbers += model.marginals(evidence=likelihood).probs.tolist()
    numbers += model.joint([1, 5]).probs.ravel().tolist()
    numbers += model.most_probable(evidence=likelihood).assignment.values()
    numbers += model.sample(3, likelihood if seed % 2 else None, seed).to_numpy().ravel().tolist()
warnings.simplefilter("ignore", ss.ConvergenceWarning)
for method in ("bp", "gibbs", "likelihood_weighting", "importance", "mean_field"):
    found = ss.examples.asia().marginals(None, {{"xray": "yes"}}, method=method, samples=40)
    numbers += found.probs.tolist()
for labels, methods in {{2: ("graphcut", "icm"), 3: ("expansion", "swap", "trws")}}.items():
    grid = ss.GridMRF(random.integers(0, 4, (6, 7, labels)) / 10, weights=0.1)
    for method in methods:
        numbers += grid.most_probable(method=method).assignment.ravel().tolist()
grid = ss.GridMRF(random.random((31, 30, 2)), weights=0.3)
for method in ("bp", "gibbs", "swendsen_wang"):
    numbers += grid.marginals(method=method, samples=16).probs.ravel().tolist()
cases = ss.examples.asia().sample(60, seed=0)
gappy = cases.mask(random.random(cases.shape) < 0.2)
fitted = ss.BayesNet.fit(ss.examples.asia().graph, gappy, max_iterations=3)
numbers += fitted.predict_proba(gappy, "lung").to_numpy().ravel().tolist()
numbers += (fitted.impute(gappy) == "yes").to_numpy().ravel().tolist()
numbers += fitted.sensitivity("lung", "yes", {{"xray": "yes"}})["smoke"].tolist()
for method in ("tabu", "pc", "chow_liu"):
    numbers.append(ss.structure_score(ss.learn_structure(cases, method), cases))
for method in ("likelihood", "pseudolikelihood"):
    field = ss.MarkovNet.fit("smoke - bronc - dysp", cases, method=method)
    numbers.append(round(field.report.log_likelihood, 4))
numbers.append(round(ss.GridMRF.fit(np.indices((8, 8))[0] // 3 % 2).report.beta, 4))
for make in specimens.ALL:
    numbers += specimens.facts(make())[1]
chain, symbols = specimens.chain(), {{"symbol": [0, 1, 1, 0, None, 1]}}
numbers += chain.most_probable("state", symbols).assignment["state"].tolist()
numbers += chain.sample(6, symbols, seed=0)["state"].tolist()
numbers += chain.refit(symbols, max_iterations=2).node("state").table.ravel().tolist()
points = ss.examples.unknown_mean(3).sample(20, seed=0)
numbers += points.to_numpy().ravel().tolist()
numbers.append(len(ss.learn_structure(points, continuous=True).edges))
numbers += ss.GaussianField.grid((4, 4), ridge=1).marginals().variance.ravel().tolist()
print(json.dumps(numbers))
"""
SMALLEST_KERNEL = """
import sepset as ss
print(ss.examples.z18().energy({"x1": 0, "x2": 0, "x3": 0}))
"""


def test_interpreted_and_compiled_kernels_agree():
    interpreted = python(SURVEY, SEPSET_JIT="never", PYTHONHASHSEED="1")
    compiled = python(SURVEY, SEPSET_JIT="always", PYTHONHASHSEED="2", SEPSET_THREADS="1")
    np.testing.assert_allclose(json.loads(interpreted.out), json.loads(compiled.out), atol=1e-9)


def test_a_small_query_imports_nothing_heavy():
    script = """
import sys, sepset
sepset.examples.asia().marginals()
print(sorted({"numba", "pandas", "scipy"} & set(sys.modules)))
"""
    assert python(script, SEPSET_JIT="").out == "[]\n"


def test_repeated_small_queries_switch_to_compiled_code():
    script = """
import sys, sepset
asia = sepset.examples.asia()
for _ in range(5000):
    asia.marginals()
print("numba" in sys.modules)
"""
    assert python(script, SEPSET_JIT="").out == "True\n"


def test_compiling_is_announced_once():
    assert "compiling" in python(SMALLEST_KERNEL, SEPSET_CACHE_DIR="cache").err
    assert python(SMALLEST_KERNEL, SEPSET_CACHE_DIR="cache").err == ""


def test_an_unusable_cache_folder_only_costs_time():
    Path("file").touch()
    ran = python(SMALLEST_KERNEL, SEPSET_CACHE_DIR="file/cache")
    assert float(ran.out) == 0
    assert "not writable" in ran.err
