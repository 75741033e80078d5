"""Time and peak memory at a usual size and at ten times that. Each job takes the size."""

import numpy as np

from benchmarks.exact import load
from benchmarks.harness import Contest, repeated
from benchmarks.learning import cases


def contests():
    for job, usual in SIZES.items():
        for size in (usual, 10 * usual):
            subject = f"{job.__name__.replace('_', ' ')}: {size:,}"
            yield Contest("scaling", subject, repeated(prepared, job, size), {}, None, 300, bool_of)


def bool_of(answer):
    return answer is not None


def prepared(job, size):
    import sepset as ss

    return job(ss, np.random.default_rng(0), size)


def tree_built_and_queried(ss, random, size):
    parents = [int(random.integers(v)) for v in range(1, size)]
    evidence = {v: v % 2 for v in range(4, size, 5)}

    def call():
        nodes = [ss.CPT(v, (0, 1), [[0.9, 0.1], [0.2, 0.8]], [p]) for v, p in enumerate(parents, 1)]
        return ss.BayesNet([ss.CPT(0, (0, 1), [0.5, 0.5]), *nodes]).marginals(evidence=evidence)

    return call


def graph_built_and_explained(ss, _, size):
    edges = [(i, i + 1) for i in range(size - 1)]
    return lambda: ss.DAG(edges).explain(0, size - 1, [size // 2])


def nodes_saved_and_loaded(ss, random, size):
    tables = random.dirichlet([1, 1, 1], (size, 3))
    nodes = [ss.CPT(f"v{v}", ["a", "b", "c"], tables[v], [f"v{v - 1}"]) for v in range(1, size)]
    model = ss.BayesNet([ss.CPT("v0", ["a", "b", "c"], tables[0, 0]), *nodes])
    return lambda: model.save("model.bif") or ss.load("model.bif")


def noisy_image(random, size):
    rings = np.hypot(*np.indices((int(size**0.5),) * 2)) // 40 % 2 > 0
    return rings ^ (random.random(rings.shape) < 0.1)


def pixels_denoised(ss, random, size):
    image = noisy_image(random, size)
    return lambda: ss.denoise(image)


def grey_pixels_denoised(ss, random, size):
    smooth = 128 + 80 * np.sin(np.hypot(*np.indices((int(size**0.5),) * 2)) / 30)
    image = random.normal(smooth, 15).clip(0, 255).astype(np.uint8)
    return lambda: ss.denoise(image)


def pixels_propagated(ss, random, size):
    image = noisy_image(random, size)
    return lambda: ss.GridMRF.ising(image, beta=0.3).marginals(method="bp")


def rows_sampled(_, __, size):
    alarm = load("alarm")
    return lambda: alarm.sample(size, seed=0)


def rows_scored(_, __, size):
    alarm, frame = load("alarm"), cases("alarm", size, 0.3)
    return lambda: alarm.predict_proba(frame, "BP")


def rows_fitted(_, __, size):
    alarm, frame = load("alarm"), load("alarm").sample(size, seed=0)
    return lambda: alarm.refit(frame)


def rows_searched(ss, _, size):
    frame = load("alarm").sample(size, seed=0)
    return lambda: ss.learn_structure(frame)


def copies_in_a_hierarchy(ss, random, size):
    group = (
        ss.LinearGaussian("group", {"mu": 1}),
        ss.Plate("M", 10, [ss.LinearGaussian("x", {"group": 1})]),
    )
    model = ss.GaussianNet([ss.LinearGaussian("mu"), ss.Plate("N", size // 10, group)])
    seen = random.normal(size=(size // 10, 10))
    return lambda: model.marginals("group", {"x": seen})["group"].variance


def kalman_steps(ss, random, size):
    nodes = ss.LinearGaussian("x", {ss.Previous("x"): 0.9}), ss.LinearGaussian("y", {"x": 1})
    chain, seen = ss.Chain(nodes, [ss.LinearGaussian("x")]), random.normal(size=size)
    return lambda: chain.marginals("x", {"y": seen})["x"].variance


def field_means(ss, random, size):
    shape = (int(size**0.5),) * 2
    survey = np.where(random.random(shape) < 0.1, random.normal(size=shape), np.nan)
    return lambda: ss.GaussianField.grid(shape).marginals(evidence=survey).mean


def field_variances(ss, _, size):
    return lambda: ss.GaussianField.grid((int(size**0.5),) * 2, ridge=0.1).marginals().variance


SIZES = {
    tree_built_and_queried: 10_000,
    graph_built_and_explained: 100_000,
    nodes_saved_and_loaded: 10_000,
    pixels_denoised: 2_000_000,
    grey_pixels_denoised: 250_000,
    pixels_propagated: 500_000,
    rows_sampled: 1_000_000,
    rows_scored: 200_000,
    rows_fitted: 1_000_000,
    rows_searched: 1_000_000,
    copies_in_a_hierarchy: 200_000,
    kalman_steps: 100_000,
    field_means: 100_000,
    field_variances: 100_000,
}
