"""One long job of each kind. Each function prepares it at a `scale`, and returns it to be run."""

import itertools

import numpy as np

import sepset as ss


def _random():
    return np.random.default_rng(0)


def _frustrated(side, labels=2):
    weights = list(_random().normal(0, 2, (2, side, side)))
    return ss.GridMRF(_random().normal(0, 0.1, (side, side, labels)), None, weights)


def _smooth(side, labels):
    return ss.GridMRF(_random().random((side, side, labels)), weights=1.5)


def _dense_network(count):
    random = _random()
    parents = [random.permutation(v)[:3].tolist() for v in range(count)]
    tables = [random.dirichlet([1, 1, 1], [3] * len(above)) for above in parents]
    return ss.BayesNet(map(ss.CPT, range(count), [range(3)] * count, tables, parents))


def _cases(model, rows, gaps):
    frame = model.sample(rows, seed=0)
    return frame.mask(_random().random(frame.shape) < gaps)


def _hidden_chain(scale):
    tables = (_random().dirichlet(np.ones(300), rows) for rows in (None, 300, 300))
    return ss.Chain.hmm(*tables), {"symbol": _random().integers(0, 300, int(200_000 * scale))}


def exact(scale):
    count = 31 if scale == 1 else 18
    pairs = ss.Factors(list(itertools.combinations(range(count), 2)), [[2, 1], [1, 2]])
    return lambda: ss.MarkovNet(np.full(count, 2), [pairs]).marginals(max_memory=3e8)


def planning(scale):
    count = int(400_000 * scale)
    ends = np.column_stack([np.arange(count).repeat(2), _random().integers(count, size=2 * count)])
    pairs = ss.Factors(ends[ends[:, 0] != ends[:, 1]], [[2, 1], [1, 2]])
    return ss.MarkovNet(np.full(count, 2), [pairs]).cost


def cut(scale):
    return _smooth(int(2000 * scale), 2).most_probable


def expansion(scale):
    return _smooth(int(1000 * scale), 8).most_probable


def message_passing(scale):
    model = _frustrated(int(1000 * scale), 4)
    return lambda: model.most_probable(method="trws")


def search(scale):
    model = _frustrated(40)
    return lambda: model.most_probable(time_limit=20 * scale)


def propagation(scale):
    model = _frustrated(int(600 * scale), 3)
    return lambda: model.marginals(method="bp")


def gibbs(scale):
    model = _frustrated(int(600 * scale))
    return lambda: model.marginals(method="gibbs", time_limit=20 * scale)


def bounds(scale):
    model = _frustrated(60)
    return lambda: model.log_partition_bounds(time_limit=20 * scale)


def weighting(scale):
    model = _dense_network(200)
    options = {"method": "likelihood_weighting", "samples": int(5e7 * scale**2)}
    return lambda: model.marginals(None, {199: 0}, **options)


def denoising(scale):
    image = _random().normal(128, 20, (int(1500 * scale),) * 2).clip(0, 255).astype(np.uint8)
    return lambda: ss.denoise(image)


def scoring(scale):
    model = _dense_network(38)
    cases = _cases(model, int(200_000 * scale**2), 0.7)
    return lambda: model.log_likelihood(cases)


def em(scale):
    model = _dense_network(30)
    cases = _cases(model, int(100_000 * scale**2), 0.5)
    return lambda: ss.BayesNet.fit(model.graph, cases, max_iterations=int(1000 * scale))


def structure(scale):
    cases = _dense_network(int(1000 * scale)).sample(int(100_000 * scale), seed=0)
    return lambda: ss.learn_structure(cases)


def bootstrap(scale):
    cases = _dense_network(int(300 * scale)).sample(int(100_000 * scale), seed=0)
    return lambda: ss.arc_confidence(cases, "pc", resamples=4)


def grid_fitting(scale):
    survey = _random().integers(-1, 3, (int(1000 * scale),) * 2)
    return lambda: ss.GridMRF.fit(survey)


def smoothing(scale):
    chain, evidence = _hidden_chain(scale**2)
    return lambda: chain.marginals("state", evidence)


def best_path(scale):
    chain, evidence = _hidden_chain(scale**2)
    return lambda: chain.most_probable("state", evidence)


def kalman(scale):
    turn = np.linalg.qr(_random().normal(size=(20, 20)))[0]
    nodes = [ss.LinearGaussian("x", {ss.Previous("x"): turn}), ss.LinearGaussian("y", {"x": turn})]
    chain = ss.Chain(nodes, [ss.LinearGaussian("x", intercept=np.zeros(20))])
    seen = _random().normal(size=(int(20_000 * scale), 20))
    return lambda: chain.marginals("x", {"y": seen})["x"].variance


def factorising(scale):
    return ss.GaussianField.grid((int(800 * scale),) * 2, ridge=0.1).log_determinant


def components(scale):
    data = _random().normal(size=(int(200_000 * scale**2), 50))
    data[_random().random(data.shape) < 0.3] = np.nan
    return lambda: ss.PPCA(5, max_iterations=int(1000 * scale)).fit(data)


ALL = [job for name, job in list(vars().items()) if callable(job) and not name.startswith("_")]
