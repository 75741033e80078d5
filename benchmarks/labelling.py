"""Graph cuts, expansion and ICM, from arrays to labels, beside PyMaxflow, bkgco and NumPy."""

from functools import cache, partial

import numpy as np

from benchmarks.harness import Contest

PHOTOGRAPHS = ("camera", "astronaut", "coffee", "coins")
SIDES = {"1MP": 1024, "16MP": 4096}
BINARY = [f"{kind}-{size}" for size in SIDES for kind in ("flips", "gaussian", "camera")]
CALLS = 12


def contests():
    for subject in (
        *BINARY,
        "astronaut-1MP",
        "coffee-1MP",
        "coins-1MP",
        "volume-128",
        "coins-small",
    ):
        peers = {
            "PyMaxflow": partial(timed, subject, pymaxflow_cut),
            "bkgco": partial(timed, subject, bkgco_cut),
        }
        yield contest("cut", subject, our_labels, peers, 1e-9, 2 if "small" in subject else 6)
    for subject in ("mesh", "neighbours", "random"):
        peers = {"bkgco": partial(timed, subject, bkgco_graph_cut)}
        yield contest("graph-cut", subject, our_graph_cut, peers, 1e-9, 2)
    for subject in ("stereo", "potts-1MP"):
        peers = {"bkgco": partial(timed, subject, bkgco_expansion)}
        ours = partial(our_labels, method="expansion")
        yield contest("expansion", subject, ours, peers, 1e-3, 4)
    peers = {"NumPy checkerboard": partial(timed, "flips-1MP", checkerboard)}
    yield contest("icm", "flips-1MP", partial(our_labels, method="icm"), peers, 1e-2, 10)


def contest(job, subject, solver, peers, tolerance, target):
    def agree(ours, theirs):
        return abs(ours - theirs) <= tolerance * abs(theirs)

    ours = partial(timed, subject, solver)
    return Contest(job, subject, ours, peers, agree, 120, partial(energy, subject), target)


def timed(subject, solver):
    arrays = problem(subject)
    for _ in range(CALLS):
        yield partial(solver, *arrays)


@cache
def problem(subject):
    """(unary, pairwise, weights) for a grid, or (unary, edges, weights) for a graph."""
    from skimage import color, data, transform

    random = np.random.default_rng(0)
    kind, _, size = subject.partition("-")
    shape = (SIDES.get(size, 1024),) * 2
    if kind in ("mesh", "neighbours", "random"):
        return graph_problem(kind, random)
    if kind == "stereo":
        left, right = (
            transform.rescale(view, 0.5, channel_axis=-1) for view in data.stereo_motorcycle()[:2]
        )
        shifted = [np.abs(left - np.roll(right, shift, axis=1)).sum(-1) for shift in range(32)]
        gaps = np.abs(np.arange(32)[:, None] - np.arange(32))
        return np.minimum(85 * np.stack(shifted, -1), 20).round(), 4.0 * np.minimum(gaps, 4), 1.0
    if kind == "potts":
        levels = np.digitize(transform.resize(data.camera(), shape), [0.25, 0.5, 0.7])
        seen = levels + random.normal(0, 0.8, shape)
        return (10 * (seen[..., None] - np.arange(4)) ** 2).round(), 15 * (1 - np.eye(4)), 1.0
    if kind in PHOTOGRAPHS:
        image = getattr(data, kind)()
        image = color.rgb2gray(image) if image.ndim == 3 else image / 255
        image = image if size == "small" else transform.resize(image, shape)
        steps = [np.diff(image, axis=axis) ** 2 for axis in (0, 1)]
        weights = [5 * np.exp(-step / (2 * step.mean())) for step in steps]
        return 4 * (image[..., None] - [0.2, 0.7]) ** 2, None, weights
    if kind == "volume":
        clean = data.binary_blobs(128, n_dim=3, rng=0)
    else:
        clean = transform.resize(data.horse(), shape, order=0)
    if kind == "flips":
        seen = np.where(clean ^ (random.random(shape) < 0.1), 1.0, -1.0)
        return np.stack([2.1 * seen, -2.1 * seen], -1), None, 2.0
    seen = 2.0 * clean - 1 + random.normal(0, 1.5, clean.shape)
    return (seen[..., None] - [-1, 1]) ** 2 / 4.5, None, 1.0 if kind == "volume" else 2.0


def graph_problem(kind, random, count=500_000):
    """Noisy labels on scattered points, which are numbered in no useful order."""
    from scipy import spatial

    points = random.random((count, 2 if kind == "mesh" else 3))
    if kind == "mesh":
        corners = spatial.Delaunay(points).simplices
        edges = np.vstack([corners[:, :2], corners[:, 1:], corners[:, ::2]])
    elif kind == "neighbours":
        near = spatial.KDTree(points).query(points, 6)[1]
        edges = np.column_stack([near[:, 0].repeat(5), near[:, 1:].ravel()])
    else:
        edges = random.integers(count, size=(2 * count, 2))
    edges = np.unique(np.sort(edges[edges[:, 0] != edges[:, 1]]), axis=0)
    seen = np.sign(np.sin(12 * points).prod(axis=1)) + random.normal(0, 1.5, count)
    strength = 0.3 if kind == "random" else 1.5
    return (seen[:, None] - [-1, 1]) ** 2 / 4.5, edges, strength * random.random(len(edges))


def energy(subject, labels):
    unary, pairs, weights = problem(subject)
    labels = np.asarray(labels, int).reshape(unary.shape[:-1])
    total = np.take_along_axis(unary, labels[..., None], -1).sum()
    if labels.ndim == 1:
        return total + weights @ (labels[pairs[:, 0]] != labels[pairs[:, 1]])
    table = 1 - np.eye(2) if pairs is None else pairs
    for axis in range(labels.ndim):
        costs = table[np.delete(labels, -1, axis), np.delete(labels, 0, axis)]
        total += (costs * (weights if np.isscalar(weights) else weights[axis])).sum()
    return total


def our_labels(unary, pairwise, weights, method="auto"):
    import sepset as ss

    return ss.GridMRF(unary, pairwise, weights).most_probable(method=method).assignment


def our_graph_cut(unary, edges, weights):
    import sepset as ss

    nodes = np.arange(len(unary))[:, None]
    factors = [
        ss.Factors(nodes, energy=unary),
        ss.Factors(edges, energy=1 - np.eye(2), weights=weights),
    ]
    return ss.MarkovNet(np.full(len(unary), 2), factors).most_probable(method="graphcut").positions


def pymaxflow_cut(unary, _, weights):
    import maxflow

    shape = unary.shape[:-1]
    graph = maxflow.Graph[float](unary.size // 2, len(shape) * unary.size // 2)
    nodes = graph.add_grid_nodes(shape)
    if np.isscalar(weights):
        ahead = maxflow.vonNeumann_structure(len(shape), directed=True)
        graph.add_grid_edges(nodes, weights, ahead, symmetric=True)
    else:
        for axis, along in enumerate(weights):
            tails, heads = np.delete(nodes, -1, axis).ravel(), np.delete(nodes, 0, axis).ravel()
            graph.add_edges(tails, heads, along.ravel(), along.ravel())
    graph.add_grid_tedges(nodes, unary[..., 1], unary[..., 0])
    graph.maxflow()
    return graph.get_grid_segments(nodes)


def bkgco_cut(unary, _, weights):
    nodes = np.arange(unary.size // 2, dtype=np.int32).reshape(unary.shape[:-1])
    groups = []
    for axis in range(nodes.ndim):
        edges = np.stack([np.delete(nodes, -1, axis), np.delete(nodes, 0, axis)], -1).reshape(-1, 2)
        groups.append((edges, weights if np.isscalar(weights) else weights[axis].ravel()))
    return bkgco_solve(unary.reshape(-1, 2), groups)


def bkgco_graph_cut(unary, edges, weights):
    return bkgco_solve(unary, [(edges.astype(np.int32), weights)])


def bkgco_solve(unary, groups):
    import bkgco

    graph = bkgco.BKGraph(dtype=np.float64, edge_capacity=sum(len(edges) for edges, _ in groups))
    graph.add_tweights(unary)
    for edges, weights in groups:
        capacities = np.empty((len(edges), 2))
        capacities[:, 0] = capacities[:, 1] = weights
        graph.add_edges(edges, capacities)
    graph.maxflow()
    return 1 - graph.get_segments()


def bkgco_expansion(unary, pairwise, _):
    import bkgco

    with bkgco.GCO.grid(unary.shape[:2], unary.shape[2]) as solver:
        solver.set_data_cost(unary.astype(np.int32)).set_smooth_cost(pairwise.astype(np.int32))
        solver.expansion()
        return solver.get_labeling()


def checkerboard(unary, _, weight):
    gain = unary[..., 0] - unary[..., 1]
    padded = np.pad(np.where(gain > 0, 1.0, -1.0), 1)
    spins, black = padded[1:-1, 1:-1], np.indices(gain.shape).sum(0) % 2 == 0
    changed = True
    while changed:
        changed = False
        for colour in (black, ~black):
            around = padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:]
            flips = colour & ((gain + weight * around) * spins < 0)
            spins[flips] *= -1
            changed |= flips.any()
    return spins > 0
