"""Gaussian networks, plates, chains and PPCA, beside pgmpy, NumPy, hmmlearn and scikit-learn."""

from functools import partial

import numpy as np

from benchmarks.harness import DATA, Contest

CALLS = 12
NETWORKS = ("ecoli70", "magic-irri", "arth150")
STEPS = 1_000_000


def contests():
    near = partial(np.allclose, rtol=1e-3, atol=1e-4)
    for job in ("query", "fit", "predict"):
        for name in NETWORKS:
            pair = partial(ours, job, name), {"pgmpy": partial(pgmpy, job, name)}
            yield Contest(
                f"gaussian-{job}", name, *pair, near, 60, target=2 if job == "predict" else 10
            )
    for count in (10_000, 1_000_000):
        pair = partial(our_regression, count), {"lstsq": partial(least_squares, count)}
        yield Contest(
            "regression", f"{count:,} x 4", *pair, near, target=0.5 if count == 1_000_000 else 2
        )
    for job in ("smoothing", "best-path"):
        for size in (4, 64):
            peers = {
                f"hmmlearn, {kind}": partial(hmmlearn, job, size, kind)
                for kind in ("scaling", "log")[: 1 + (size < 9)]
            }
            yield Contest(
                job, f"{size} states", partial(our_chain, job, size), peers, near, 200, thinned
            )
    for shape in ((100_000, 50, 5), (5_000, 2_000, 10), (200, 5_000, 5), (300, 10, 2)):
        pair = partial(our_ppca, *shape), {"scikit-learn": partial(pca, *shape)}
        yield Contest(
            "ppca",
            "{:,} x {:,}, {}".format(*shape),
            *pair,
            partial(np.allclose, rtol=0.01),
            60,
            target=1,
        )


def thinned(answer):
    return answer[::1000].copy()


def problem(job, name):
    """A model, and for each call its data: all columns to fit, else a fifth of them."""
    import sepset as ss

    model = ss.load(DATA / "gaussian" / f"{name}.json")
    cases, random = model.sample(1 if job == "query" else 10_000, seed=0), np.random.default_rng(0)
    names = sorted(model.variables)
    chosen = [random.choice(names[1:], len(names) // 5, False) for _ in range(10 * CALLS)]
    return model, names[0], [cases if job == "fit" else cases[each] for each in chosen]


def ours(job, name):
    model, target, tables = problem(job, name)
    for cases in tables:
        if job == "query":
            evidence = cases.iloc[0].to_dict()
            yield lambda evidence=evidence: model.marginals(evidence=evidence)[target].mean
        elif job == "fit":
            yield lambda cases=cases: float(model.fit(model.graph, cases).node(target).intercept)
        else:
            yield lambda cases=cases: model.predict(cases, target).to_numpy()


def pgmpy(job, name):
    from pgmpy.models import LinearGaussianBayesianNetwork

    _, target, tables = problem(job, name)
    model = LinearGaussianBayesianNetwork.load(str(DATA / "gaussian" / f"{name}.json"))

    def call(cases):
        if job == "fit":
            return model.fit(cases).get_cpds(target).beta[0]
        names, means, _ = model.predict_probability(cases)
        return means[:, names.index(target)]

    for cases in tables:
        yield partial(call, cases)


def points(count):
    random = np.random.default_rng(0)
    features = np.vander(random.random(count), 4)
    return features, features @ [1, -2, 0.5, 3] + random.normal(0, 0.1, count)


def our_regression(count):
    """With building the model."""
    import sepset as ss

    features, t = points(count)

    def call():
        model = ss.GaussianNet(
            [
                ss.LinearGaussian("w", intercept=np.zeros(4), variance=1e6),
                ss.Plate(
                    "N", count, [ss.LinearGaussian("t", {"w": ss.PerCopy(features)}, variance=0.01)]
                ),
            ]
        )
        return model.marginals(evidence={"t": t})["w"].mean

    yield from [call] * CALLS


def least_squares(count):
    features, t = points(count)
    yield from [lambda: np.linalg.lstsq(features, t)[0]] * CALLS


def hidden_chain(size):
    random = np.random.default_rng(0)
    tables = (random.dirichlet(np.ones(k), n) for k, n in ((size, None), (size, size), (16, size)))
    return tuple(tables), random.integers(0, 16, STEPS)


def our_chain(job, size):
    import sepset as ss

    tables, symbols = hidden_chain(size)
    model, evidence = ss.Chain.hmm(*tables), {"symbol": symbols}
    for _ in range(CALLS):
        if job == "smoothing":
            yield lambda: model.marginals("state", evidence)["state"].probs
        else:
            yield lambda: np.array([-model.most_probable("state", evidence).energy])


def hmmlearn(job, size, implementation):
    from hmmlearn.hmm import CategoricalHMM

    tables, symbols = hidden_chain(size)
    model = CategoricalHMM(size, implementation=implementation)
    model.startprob_, model.transmat_, model.emissionprob_ = tables
    for _ in range(3):
        if job == "smoothing":
            yield lambda: model.predict_proba(symbols[:, None])
        else:
            yield lambda: np.array(model.decode(symbols[:, None])[:1])


def low_rank(rows, size, count):
    random = np.random.default_rng(0)
    return random.normal(size=(rows, count)) @ random.normal(size=(count, size)) + random.normal(
        3, 1, (rows, size)
    )


def our_ppca(*shape):
    import sepset as ss

    data = low_rank(*shape)
    yield from [lambda: ss.PPCA(shape[2]).fit(data).explained_variance_] * CALLS


def pca(*shape):
    from sklearn.decomposition import PCA

    data = low_rank(*shape)
    yield from [lambda: PCA(shape[2]).fit(data).explained_variance_] * CALLS
