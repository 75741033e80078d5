"""Gaussian, mixed and plated networks, against dense algebra, exact fractions and enumeration."""

import itertools
import json
import pickle
from fractions import Fraction

import corpus
import numpy as np
import pytest
from command import sepset
from scipy import stats
from scipy.special import gammaln, logsumexp
from test_scoring import gappy

import sepset as ss
from sepset import LinearGaussian as Normal


def conditioned(mean, covariance, values):
    """The moments of all scalars given those that are not NaN, and their log density."""
    seen = ~np.isnan(values)
    gain = np.linalg.solve(covariance[seen][:, seen], covariance[seen]).T
    log = (
        stats.multivariate_normal(mean[seen], covariance[seen][:, seen]).logpdf(values[seen])
        if seen.any()
        else 0
    )
    return mean + gain @ (values - mean)[seen], covariance - gain @ covariance[seen], log


def moments(slopes, intercepts, noise):
    spread = np.linalg.inv(np.eye(len(slopes)) - slopes)
    return spread @ intercepts, spread @ noise @ spread.T


class Mixed:
    """A random network of the discrete nodes a -> b -> c and Gaussian ones, with its dense form."""

    def __init__(self, seed, mixed=True, vectors=True):
        self.random = random = np.random.default_rng(seed)
        self.sizes = {"a": 2, "b": 3, "c": 2} if mixed else {}
        self.tables = [
            random.dirichlet(np.ones(2)),
            random.dirichlet(np.ones(3), 2),
            random.dirichlet(np.ones(2), 3),
        ]
        nodes = [
            ss.CPT(n, range(k), t, p)
            for (n, k), t, p in zip(self.sizes.items(), self.tables, ([], "a", "b"), strict=False)
        ]
        self.widths = random.integers(1, 4 if vectors else 2, 5)
        self.ends, self.parts = np.cumsum([0, *self.widths]), []
        for child, width in enumerate(self.widths):
            switches = [name for name in list(self.sizes)[:2] if random.random() < 0.5]
            lead = tuple(self.sizes[name] for name in switches)
            slopes = {
                p: random.normal(size=(*lead, width, self.widths[p]))
                for p in range(child)
                if random.random() < 0.5
            }
            roots, intercept = (
                random.normal(size=(*lead, width, width + 2)),
                random.normal(size=(*lead, width)),
            )
            noise = roots @ roots.mT * (np.eye(width) if (diagonal := random.random() < 0.5) else 1)
            self.parts.append((switches, slopes, intercept, noise))

            def given(array, *widths, lead=lead):
                array = array.reshape((*lead, *(w for w in widths if w > 1)))
                return ss.PerState(array) if lead else array

            variance = (
                given(noise.diagonal(0, -2, -1), width) if diagonal else given(noise, width, width)
            )
            parents = {p: given(slope, width, self.widths[p]) for p, slope in slopes.items()}
            nodes.append(
                Normal(child, parents, given(intercept, width), variance, discrete_parents=switches)
            )
        self.model = ss.GaussianNet(nodes[::-1])

    def enumerated(self, values, states):
        """Settings of the discrete nodes, and for each its log weight, means and covariance."""
        found = {}
        for setting in itertools.product(*map(range, self.sizes.values())):
            named = dict(zip(self.sizes, setting, strict=True))
            if any(named[name] != state for name, state in states.items()):
                continue
            slopes, noises = np.zeros((2, self.ends[-1], self.ends[-1]))
            intercepts = np.zeros(self.ends[-1])
            for child, (switches, coefficients, intercept, noise) in enumerate(self.parts):
                index, own = tuple(named[s] for s in switches), self.span(child)
                intercepts[own], noises[own, own] = intercept[index], noise[index]
                for parent, slope in coefficients.items():
                    slopes[own, self.span(parent)] = slope[index]
            mean, covariance, log = conditioned(*moments(slopes, intercepts, noises), values)
            for table, index in zip(
                self.tables, (setting[:1], setting[:2], setting[1:]), strict=True
            ):
                log += np.log(table[index]) if setting else 0
            found[setting] = log, mean, covariance
        return found

    def posterior(self, values, states):
        found = self.enumerated(values, states)
        logs, means, covariances = map(np.array, zip(*found.values(), strict=True))
        shares = np.exp(logs - logsumexp(logs))
        gaps = means - shares @ means
        covariance = np.tensordot(shares, covariances + gaps[:, None] * gaps[..., None], 1)
        return dict(zip(found, shares, strict=True)), shares @ means, covariance, logsumexp(logs)

    def span(self, node):
        return slice(self.ends[node], self.ends[node + 1])

    def findings(self):
        values = np.where(
            self.random.random(self.ends[-1]) < 0.4, self.random.normal(size=self.ends[-1]), np.nan
        )
        states = {
            n: int(self.random.integers(k))
            for n, k in self.sizes.items()
            if self.random.random() < 0.3
        }
        evidence = {v: values[self.span(v)].reshape(self.model.shape(v)) for v in range(5)}
        return values, states, evidence | states


@pytest.mark.parametrize("seed", range(30))
def test_answers_equal_enumeration(seed):
    case = Mixed(seed, mixed=seed % 3 > 0)
    model, (values, states, evidence) = case.model, case.findings()
    shares, mean, covariance, log = case.posterior(values, states)
    result = pickle.loads(pickle.dumps(model.marginals(evidence=evidence)))
    assert (result.log_evidence, model.log_evidence(evidence)) == pytest.approx(
        (log, log), abs=1e-8
    )
    for node in range(5):
        own = case.span(node)
        np.testing.assert_allclose(np.ravel(result[node].mean), mean[own], atol=1e-8)
        np.testing.assert_allclose(
            np.ravel(result[node].variance), covariance[own, own].diagonal(), atol=1e-8
        )
        np.testing.assert_allclose(
            np.ravel(result[node].covariance), covariance[own, own].ravel(), atol=1e-8
        )
    np.testing.assert_allclose(model.joint(range(5), evidence).covariance, covariance, atol=1e-8)
    for setting, share in shares.items() if case.sizes else ():
        assert model.joint(["a", "b", "c"], evidence)[setting] == pytest.approx(share, abs=1e-9)
    hidden = np.ix_(*[np.isnan(values)] * 2)
    peak = max(
        log - np.linalg.slogdet(2 * np.pi * spread[hidden])[1] / 2
        for log, _, spread in case.enumerated(values, states).values()
    )
    best = model.most_probable(evidence=evidence)
    assert (best.energy, model.energy(best.assignment)) == pytest.approx((-peak, -peak), abs=1e-7)
    draws = model.sample_arrays(4000, evidence, seed)
    drawn = np.column_stack([draws[node] for node in range(5)])
    assert (
        np.abs(drawn.mean(0) - mean) <= 0.08 * np.abs(covariance.diagonal()) ** 0.5 + 1e-7
    ).all()
    rebuilt = ss.GaussianNet(model.nodes)
    assert rebuilt.log_evidence(evidence) == pytest.approx(log, abs=1e-8)


@pytest.mark.parametrize("seed", range(10))
def test_tables_of_cases_equal_single_queries(seed):
    model = Mixed(seed, mixed=seed % 3 > 0, vectors=False).model
    cases = gappy(model.sample(10, seed=seed), 0.4, seed)
    logs, filled = model.log_likelihood(cases), model.impute(cases)
    for target in model.variables[::3]:
        found = model.predict_proba(cases, target)
        for number, row in enumerate(cases.astype(object).to_dict("records")):
            seen = {name: value for name, value in row.items() if value == value}
            assert logs[number] == pytest.approx(model.log_evidence(seen))
            one = model.marginals(target, {n: v for n, v in seen.items() if n != target})[target]
            np.testing.assert_allclose(
                found.loc[number],
                one.probs if model.states(target) else [one.mean, one.variance],
                atol=1e-9,
            )
            states = {name: filled[name][number] for name in "abc" if name in filled}
            assert filled[0][number] == pytest.approx(model.marginals(0, seen | states)[0].mean)


def test_a_table_without_gaps_equals_single_queries():
    model = Mixed(0, mixed=False, vectors=False).model
    cases = model.sample(40, seed=0)[[4, 0, 2, 3]].assign(id="k")
    for row, found in zip(
        cases.to_dict("records"), model.predict_proba(cases, 2).to_numpy(), strict=True
    ):
        one = model.marginals(2, {name: row[name] for name in (0, 3, 4)})[2]
        assert found == pytest.approx([one.mean, one.variance])


def test_sampling_stands_in_where_there_are_too_many_settings():
    coins = [ss.CPT(n, [0, 1], [0.5, 0.5]) for n in range(30)]
    steps = [
        Normal(f"x{n}", {f"x{n - 1}": 1} if n else {}, {0: 0, 1: 1}, discrete_parents=[n])
        for n in range(30)
    ]
    model = ss.GaussianNet([*coins, *steps])
    with pytest.raises(ss.TooLargeError, match="method='auto'"):
        model.marginals(0, {"x29": 20})
    result = model.marginals([0, "x14"], {"x29": 20}, method="auto")
    heads = stats.binom(30, 0.5).pmf(range(31)) * stats.norm(range(31), 30**0.5).pdf(20)
    assert not result.exact
    assert result[0][1] == pytest.approx(heads @ range(31) / 30 / heads.sum(), abs=0.01)
    assert (result["x14"].mean, result.log_evidence) == pytest.approx(
        (10, np.log(heads.sum())), abs=0.03
    )
    assert model.sample(3000, {"x29": 20}, 0, method="auto")["x14"].mean() == pytest.approx(
        10, abs=0.2
    )


@corpus.needs_data
@pytest.mark.parametrize("name", corpus.names("gaussian"))
def test_published_gaussian_networks(name):
    model = ss.load(corpus.file(f"gaussian/{name}.json"))
    for case in corpus.answers(f"gaussian/{name}")["cases"]:
        result = model.marginals(evidence=case["evidence"])
        assert result.log_evidence == pytest.approx(case["log_evidence"], abs=1e-8)
        for node, expected in case["marginals"].items():
            assert {"mean": result[node].mean, "variance": result[node].variance} == pytest.approx(
                expected, abs=1e-8
            )
    findings = [f"-e{node}={value!r}" for node, value in case["evidence"].items()]
    ran = sepset("query", corpus.file(f"gaussian/{name}.json"), node, *findings, "--json")
    assert json.loads(ran.out)["marginals"][node] == pytest.approx(expected, abs=1e-8)


@corpus.needs_data
@pytest.mark.parametrize("name", ["healthcare", "sangiovese", "mehra"])
def test_published_mixed_networks_agree_with_their_samples(name):
    model = ss.load(corpus.file(f"gaussian/{name}.clg.json"))
    cases, result = model.sample(20_000, seed=0), model.marginals(method="auto")
    for node in (node for node in model.variables if not model.states(node)):
        assert abs(result[node].mean - cases[node].mean()) < 0.05 * result[node].sd
    if name == "healthcare":  # no days in hospital is a point mass, which outweighs any density
        assert model.marginals("H", {"D": 0})["H"]["none"] == 1
        assert np.exp(model.log_evidence({"D": 0})) == pytest.approx(0.315 + 0.3375 + 0.12)
        assert model.predict_proba({"D": [0, 0.001]}, "H")["none"].tolist() == [1, 0]


@pytest.mark.parametrize("seed", range(20))
def test_tiny_noise_and_wild_scales_match_exact_fractions(seed):
    random, size = np.random.default_rng(seed), 6
    scales, noises = (
        10.0 ** random.integers(-8, 9, size),
        10.0 ** random.choice([-14, -8, 0, 8], size),
    )
    slopes = np.tril(random.integers(-2, 3, (size, size)), -1) * scales[:, None] / scales
    model = ss.GaussianNet(
        [
            Normal(i, dict(enumerate(slopes[i, :i])), 0, noises[i] * scales[i] ** 2)
            for i in range(size)
        ]
    )
    spread = np.eye(size, dtype=int).astype(object)
    for i in range(size):
        spread[i] += np.array([*map(Fraction, slopes[i])]) @ spread
    covariance = spread * [*map(Fraction, noises * scales**2)] @ spread.T
    mean, evidence = np.zeros(size, object), model.sample(1, seed=seed).iloc[0][[2, 5]].to_dict()
    for node, value in evidence.items():
        gain = covariance[node] / covariance[node, node]
        mean, covariance = (
            mean + gain * (Fraction(value) - mean[node]),
            covariance - np.outer(gain, covariance[node]),
        )
    for node, found in model.marginals(evidence=evidence).items():
        assert found.variance == pytest.approx(float(covariance[node, node]), rel=1e-5, abs=0)
        assert found.mean == pytest.approx(float(mean[node]), rel=1e-9, abs=1e-3 * found.sd)


def test_zero_variance_is_an_exact_equation():
    model = ss.GaussianNet(
        [
            Normal("a"),
            Normal("b"),
            Normal("sum", {"a": 0.1, "b": 0.1}, 0, 0),
            Normal("thrice", {"a": 0.3, "b": 0.3}, 0, 0),
        ]
    )
    for evidence in ({"sum": 0.2}, {"sum": 0.2, "thrice": 0.6}):
        found = model.marginals(evidence=evidence)
        assert (found["a"].mean, found["a"].variance, found["thrice"].variance) == pytest.approx(
            (1, 0.5, 0)
        )
    assert model.log_evidence({"sum": 0.2, "thrice": 0.7}) == -np.inf
    with pytest.raises(ss.ImpossibleEvidenceError, match="'sum', 'thrice'"):
        model.marginals("a", {"sum": 0.2, "thrice": 0.7})
    twins = ss.GaussianNet([Normal("x", variance=np.ones((2, 2)))]).marginals(evidence={"x[0]": 3})
    assert (twins["x"].mean.tolist(), twins["x"].variance.tolist()) == ([3, 3], [0, 0])


@pytest.mark.parametrize(
    "nodes",
    [
        [Normal("x", variance=[[1, 2], [2, 1]])],
        [Normal("x", variance=-1)],
        [Normal("x", intercept=np.nan)],
        [Normal("x", intercept=[0, 0], variance=[1, 1, 1])],
        [Normal("w", intercept=[0, 0]), Normal("x", {"w": [1, 2, 3]})],
        [ss.Plate("N", 3, [Normal("x", intercept=ss.PerCopy([1, 2]))])],
        [Normal("x", intercept=ss.PerCopy([1, 2]))],
        [ss.Plate("N", 3, [Normal("w")]), Normal("x", {"w": 1})],
        [Normal("w"), ss.CPT("x", [0, 1], [0.5, 0.5], ["w"])],
        [ss.CPT("d", [0, 1], [0.5, 0.5]), Normal("x", None, {0: 1}, discrete_parents="d")],
    ],
)
def test_a_bad_node_is_refused_by_name(nodes):
    with pytest.raises(ss.ModelError, match="'x'"):
        ss.GaussianNet(nodes)


@pytest.mark.parametrize(("count", "sd"), [(10, 0.3), (10, 1e-4), (30_000, 1e-4)])
def test_polynomial_regression_matches_its_closed_form(count, sd):
    random = np.random.default_rng(0)
    features = np.vander(random.random(count + 2), 4)
    t = features @ [1, -2, 0.5, 3] + random.normal(0, sd, count + 2)
    t[-2:] = np.nan
    model = ss.GaussianNet(
        [
            Normal("w", intercept=np.zeros(4), variance=1 / 0.01),
            ss.Plate("N", len(t), [Normal("t", {"w": ss.PerCopy(features)}, variance=sd**2)]),
        ]
    )
    rows, targets = (
        np.vstack([features[:-2] / sd, 0.1 * np.eye(4)]),
        np.append(t[:-2] / sd, np.zeros(4)),
    )
    mean, squares, _, lengths = np.linalg.lstsq(rows, targets)
    covariance = np.linalg.pinv(rows) @ np.linalg.pinv(rows).T
    log = -(count * np.log(2 * np.pi * sd**2) + squares[0]) / 2 - np.log(lengths / 0.1).sum()
    for variables in ("w", None):
        result = model.marginals(variables, {"t": t})
        np.testing.assert_allclose(result["w"].mean, mean, rtol=1e-9)
        np.testing.assert_allclose(result["w"].covariance, covariance, rtol=1e-8)
        assert result.log_evidence == pytest.approx(log, rel=1e-9)
    np.testing.assert_allclose(
        result["t"].variance[-2:],
        np.diag(features[-2:] @ covariance @ features[-2:].T) + sd**2,
        rtol=1e-8,
    )


def test_nested_plates_with_hidden_nodes_equal_their_unrolling():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(2, 3, 4))
    y[0, 1] = np.nan
    model = ss.GaussianNet([
        Normal("mu", variance=9),
        ss.Plate("G", 3, [
            Normal("m", {"mu": 1}, variance=ss.PerCopy([1, 2, 3])),
            ss.Plate("N", 4, [Normal("z", {"m": ss.PerCopy(x)}), Normal("y", {"z": 2, "mu": 1})]),
        ]),
    ])  # fmt: skip
    slopes = np.zeros((28, 28))
    slopes[1:4, 0] = slopes[16:, 0] = 1
    slopes[range(4, 16), np.arange(12) // 4 + 1], slopes[range(16, 28), range(4, 16)] = x.ravel(), 2
    prior = moments(slopes, np.zeros(28), np.diag([9, 1, 2, 3, *[1] * 24]))
    mean, covariance, log = conditioned(*prior, np.append(np.full(16, np.nan), y))
    result = model.marginals(evidence={"y": y})
    assert (result["z"].mean.shape, result.log_evidence) == ((3, 4), pytest.approx(log))
    np.testing.assert_allclose(np.hstack([np.ravel(each.mean) for each in result.values()]), mean)
    np.testing.assert_allclose(
        model.joint(["m[0]", "z[2,3]"], {"y": y}).covariance, covariance[np.ix_([1, 15], [1, 15])]
    )
    graph = model.graph
    assert not graph.separated("y[0,0]", "y[0,1]", "mu")
    assert graph.separated("y[0]", ("y", 1, 1), "mu")
    assert graph.separated("y[0,0]", "y[0,1]", ["mu", "m[0]"])
    assert not graph.separated("m[0]", "m[1]")


def test_discrete_nodes_in_a_plate():
    x = np.array([-1.0, 0.2, 3.0])
    model = ss.BayesNet([
        ss.CPT("kind", ["even", "skew"], [0.5, 0.5]),
        ss.Plate("N", 3, [
            ss.CPT("z", ["a", "b"], [[0.5, 0.5], [0.1, 0.9]], ["kind"]),
            Normal("x", intercept={"a": 0, "b": 2}, discrete_parents="z"),
        ]),
    ])  # fmt: skip
    joint = np.array([[0.5, 0.5], [0.1, 0.9]])[:, None] * stats.norm([0, 2]).pdf(x[:, None])
    kinds = joint.sum(2).prod(1) / joint.sum(2).prod(1).sum()
    result = model.marginals(evidence={"x": x})
    np.testing.assert_allclose(result["kind"].probs, kinds)
    np.testing.assert_allclose(
        result["z"].probs, np.tensordot(kinds, joint / joint.sum(2, keepdims=True), 1)
    )
    assert model.most_probable(evidence={"x": x}).assignment["z"].tolist() == ["a", "a", "b"]


def test_dirichlet_counts():
    model = ss.GaussianNet(
        [ss.Dirichlet("p", [1, 2, 3]), ss.Plate("N", 5, [ss.Categorical("x", list("abc"), "p")])]
    )
    evidence = {"x": ["a", "a", "c", "a", None]}
    result = model.marginals(evidence=evidence)
    assert result["p"].concentration.tolist() == [4, 2, 4]
    np.testing.assert_allclose(result["p"].covariance, stats.dirichlet([4, 2, 4]).cov())
    np.testing.assert_allclose(result["x"].probs[-1], [0.4, 0.2, 0.4])
    assert result.log_evidence == pytest.approx(
        gammaln([4, 2, 4, 6]).sum() - gammaln([1, 2, 3, 10]).sum()
    )
    np.testing.assert_allclose(
        model.sample_arrays(5000, evidence, 0)["p"].mean(0), [0.4, 0.2, 0.4], atol=0.01
    )
    with pytest.raises(ss.ModelError, match="depend on each other"):
        model.joint(["x[0]", "x[1]"])


def test_the_causes_of_an_image_are_recovered():
    model = ss.examples.scene(8, noise=0.2)
    drawn = {name: each[0] for name, each in model.sample_arrays(1, seed=3).items()}
    result = model.marginals(evidence={"image": drawn.pop("image")})
    assert all(result[name][state] > 0.95 for name, state in drawn.items())


def test_an_intervention_cuts_the_arcs_into_a_node():
    model = ss.GaussianNet([Normal("z"), Normal("x", {"z": 1}), Normal("y", {"x": 2, "z": 3})])
    found = model.do({"x": 1}).marginals()
    assert (found["z"].mean, found["y"].mean, found["y"].variance) == pytest.approx((0, 2, 10))
