"""One model of each kind, with awkward labels and numbers, and answers that show all of it."""

import numpy as np

import sepset as ss


def bayes():
    nodes = [
        ss.CPT(("a", 1), [True, False], [1 / 3, 2 / 3]),
        ss.CPT(7, [1.5, None, "1.5"], [[1e-60, 0.5, 0.5], [0, 1e-12, 1 - 1e-12]], [("a", 1)]),
        ss.NoisyOr('é 高 "q"', ["off", "on"], {7: {None: 0.3}, ("a", 1): {True: 0.9}}, 0.01),
    ]
    return ss.BayesNet(nodes).annotated(titles={7: "Seven\n<7>"}, positions={7: (0.1, -2)})


def markov():
    pairs = ss.Factors([["a", "b"], ["b", "c"]], energy=[[0, 1], [2, 0]], weights=[0.5, 900])
    each = ss.Factors([["a"], ["c"]], [[1, 2], [3, 4]])
    others = ss.Factor(["d"], [1, 0, 2]), ss.Factor(["b"], energy=[0, np.inf]), ss.Factor([], 3)
    return ss.MarkovNet(
        {"a": [0, 1], "b": ["x", "y"], "c": [0, 1], "d": [5, 0, 2]}, [pairs, each, *others]
    )


def grid():
    costs = np.arange(18).reshape(2, 3, 3) % 4 / 3
    weights = [0.5, np.arange(6).reshape(2, 3) / 7, 0.1, 0.2]
    return ss.GridMRF(costs, None, weights, neighbours=8, mask=[[1, 1, 0], [1, 1, 1]])


def ising():
    return ss.GridMRF.ising([[1, 0], [1, 1]], 0.1, 0.7, 1.3)


def gaussian():
    normal = ss.LinearGaussian
    return ss.GaussianNet([
        ss.Dirichlet("p", [1, 2]),
        ss.CPT("k", ["u", "v"], [0.2, 0.8]),
        normal("w", None, {"u": [0, 1], "v": [2, 3]}, [[2, 1], [1, 2]], discrete_parents="k"),
        ss.Plate("N", 2, [
            ss.Categorical("c", ["h", "t"], "p"),
            ss.Plate("M", 1, [normal("t", {"w": ss.PerCopy([[[1, 2]], [[3, 4]]])}, 0, 1e-8)]),
        ]),
    ])  # fmt: skip


def chain():
    return ss.Chain.hmm([0.1, 0.9], [[0.7, 0.3], [0.2, 0.8]], [[1, 0], [0.5, 0.5]])


def field():
    return ss.GaussianField([[2, -1], [-1, 3]], [1, 2], names=["a", ("b", 2)])


ALL = (bayes, markov, grid, ising, gaussian, chain, field)


def facts(model):
    result = model.marginals(length=3) if isinstance(model, ss.Chain) else model.marginals()
    numbers = [
        np.ravel(each.probs if hasattr(each, "probs") else [each.mean, each.variance])
        for each in result.values()
    ]
    states = [getattr(each, "states", ()) for each in result.values()]
    labels = repr((type(model), model.variables, states, model.titles, model.positions))
    return labels, np.concatenate(numbers).tolist()
