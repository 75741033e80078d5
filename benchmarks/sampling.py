"""Sampling and loopy propagation, beside bnlearn, PGMax, thrml and NumPy.

bnlearn needs `Rscript` on the path. PGMax needs JAX 0.4, so it runs in the Python that
PGMAX_PYTHON names.
"""

import json
import os
import subprocess
import sys
import warnings
from functools import partial

import numpy as np

from benchmarks.exact import load, plain_file
from benchmarks.harness import Contest, Timed

CALLS = 8
SWEEPS = 50
GIBBS_SWEEPS = 960
COUPLING = 0.3  # of spins that are -1 or +1


def contests():
    def near(tolerance):
        return lambda ours, theirs: np.abs(np.subtract(ours, theirs)).mean() < tolerance

    peers = {"bnlearn": partial(bnlearn, "x <- rbn(net, 1e5)", 'mean(x$BP == "LOW")')}
    yield Contest("ancestral", "alarm, 100,000", our_samples, peers, near(0.01), digest=share_low)
    findings = 'list(BP = "LOW", HRBP = "HIGH", SAO2 = "LOW")'
    query = f'x <- cpquery(net, HYPOVOLEMIA == "TRUE", {findings}, method = "lw", n = 1e6)'
    yield Contest(
        "weighting",
        "alarm, 1,000,000",
        our_weighting,
        {"bnlearn": partial(bnlearn, query, "x")},
        near(0.01),
    )
    peers = {"PGMax": pgmax}
    yield Contest("bp", "300 x 300", partial(our_bp, 300), peers, near(1e-4), 120, target=5)
    yield Contest("bp", "1024 x 1024", partial(our_bp, 1024), {}, near(1e-4))
    yield Contest("gibbs", "300 x 300", our_gibbs, {"thrml": thrml}, near(0.05), 150)
    peers = {"NumPy checkerboard": checkerboard}
    yield Contest("gibbs", "the same", our_gibbs, peers, near(0.05), 150, target=10)


def share_low(answer):
    return answer if isinstance(answer, float) else (answer["BP"] == "LOW").mean()


def our_samples():
    alarm = load("alarm")
    for seed in range(CALLS):
        yield partial(alarm.sample, 100_000, seed=seed)


def our_weighting():
    alarm, evidence = load("alarm"), {"BP": "LOW", "HRBP": "HIGH", "SAO2": "LOW"}
    for _ in range(CALLS):
        yield lambda: alarm.marginals(
            "HYPOVOLEMIA", evidence, method="likelihood_weighting", samples=10**6
        ).probs[0]


def bnlearn(statement, answer):
    script = f"""library(bnlearn); net <- read.bif("{plain_file("alarm")}")
    for (i in 1:{CALLS}) {{ began <- Sys.time(); {statement}
        cat(as.numeric(Sys.time() - began, units = "secs"), {answer}, "\\n") }}"""
    for line in subprocess.check_output(["Rscript", "-e", script], text=True).splitlines():
        yield partial(Timed, *map(float, line.split()))


def fields(side):
    return np.random.default_rng(0).normal(0, 0.5, (side, side))


def our_grid(side):
    import sepset as ss

    return ss.GridMRF(fields(side)[..., None] * [1, -1], weights=2 * COUPLING)


def our_bp(side):
    """To convergence, with building."""
    for _ in range(CALLS):
        yield lambda: our_grid(side).marginals(method="bp").probs[..., 1]


def pgmax():
    """Its compiled sweeps alone, without building."""
    script = f"""
import json, time, jax, numpy as np
from pgmax import fgraph, fgroup, infer, vgroup
cells = vgroup.NDVarArray(num_states=2, shape=(300, 300))
graph = fgraph.FactorGraph(variable_groups=cells)
pairs = [[cells[i, j], cells[i + a, j + b]] for a, b in ((1, 0), (0, 1))
         for i in range(300 - a) for j in range(300 - b)]
table = {COUPLING} * np.array([[1.0, -1.0], [-1.0, 1.0]])
graph.add_factors(fgroup.PairwiseFactorGroup(pairs, log_potential_matrix=table))
bp = infer.build_inferer(graph.bp_state, backend="bp")
fields = np.random.default_rng(0).normal(0, 0.5, (300, 300))
start = bp.init(evidence_updates={{cells: fields[..., None] * np.array([-1, 1])}})
run = jax.jit(lambda arrays: bp.run(arrays, num_iters={SWEEPS}, damping=0.0, temperature=1.0))
for _ in range(5):
    began = time.perf_counter()
    arrays = jax.block_until_ready(run(start))
    seconds = time.perf_counter() - began
    ones = infer.get_marginals(bp.get_beliefs(arrays))[cells][..., 1]
    print(json.dumps([seconds, ones.tolist()]))
"""
    python = os.environ.get("PGMAX_PYTHON", sys.executable)
    for line in subprocess.check_output([python, "-c", script], text=True).splitlines():
        yield partial(Timed, *json.loads(line))


def our_gibbs():
    """As many site updates as the peers make, of which a sixth are burn-in."""
    model, counted = our_grid(300), round(GIBBS_SWEEPS / 1.2)
    warnings.simplefilter("ignore")  # that so few sweeps do not converge
    for _ in range(CALLS):
        yield lambda: model.marginals(method="gibbs", samples=counted).probs[..., 1]


def checkerboard():
    random, field = np.random.default_rng(0), fields(300)
    black = np.indices(field.shape).sum(0) % 2 == 0

    def call():
        padded, total = np.pad(random.choice([-1.0, 1.0], field.shape), 1), 0
        spins = padded[1:-1, 1:-1]
        for _ in range(GIBBS_SWEEPS):
            chances = random.random(field.shape)
            for colour in (black, ~black):
                around = padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:]
                up = chances * (1 + np.exp(-2 * (field + COUPLING * around))) < 1
                np.copyto(spins, 2.0 * up - 1, where=colour)
            total = total + spins
        return (total / GIBBS_SWEEPS + 1) / 2

    for _ in range(4):
        yield call


def thrml():
    """Its compiled sweeps alone, without building."""
    import jax
    from thrml import Block, SamplingSchedule, SpinNode, sample_states
    from thrml.models import IsingEBM, IsingSamplingProgram, hinton_init

    field = fields(300)
    nodes = np.array([SpinNode() for _ in range(field.size)]).reshape(field.shape)
    edges = [
        *zip(nodes[:-1].flat, nodes[1:].flat, strict=True),
        *zip(nodes[:, :-1].flat, nodes[:, 1:].flat, strict=True),
    ]
    couplings = jax.numpy.full(len(edges), COUPLING)
    model = IsingEBM(
        list(nodes.flat), edges, jax.numpy.array(field.ravel()), couplings, jax.numpy.array(1.0)
    )
    black = np.indices(field.shape).sum(0) % 2 == 0
    blocks = [Block(list(nodes[black])), Block(list(nodes[~black]))]
    program = IsingSamplingProgram(model, blocks, clamped_blocks=[])
    everyone = [Block(list(nodes.flat))]
    start = hinton_init(jax.random.key(0), model, blocks, ())
    schedule = SamplingSchedule(0, GIBBS_SWEEPS, 1)
    run = jax.jit(lambda key: sample_states(key, program, schedule, start, [], everyone)[0].mean(0))
    for seed in range(4):
        yield lambda seed=seed: np.asarray(run(jax.random.key(seed))).reshape(field.shape)
