"""Exact inference on the bnlearn networks, beside pyAgrum, compiled-knowledge and pytoulbar2."""

import gzip
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np

from benchmarks.harness import DATA, Contest

NETWORKS = (
    "alarm",
    "hepar2",
    "win95pts",
    "andes",
    "pathfinder",
    "water",
    "barley",
    "diabetes",
    "munin",
)
OTHER_NETWORKS = ("asia", "child", "munin1", "munin3", "link")
COMPILABLE = ("alarm", "hepar2", "win95pts", "andes", "pathfinder", "water", "asia", "child")
CASES = 200


def contests():
    for job in ("marginals", "no-evidence", "five-leaves", "one-target", "first-query"):
        for name in NETWORKS + (OTHER_NETWORKS if job == "marginals" else ()):
            peers = {
                f"pyAgrum, {engine} on {threads}": partial(agrum, name, job, engine, threads)
                for engine in ("LazyPropagation", "ShaferShenoyInference")
                for threads in (1, 2)
            }
            if job == "marginals" and name in COMPILABLE:
                # The peer's default compiler gives alarm a total probability of zero.
                for compiler in ("VE_MIN_FILL", "FE_BEST_JOINTREE")[: 1 if name == "alarm" else 2]:
                    peers[f"compiled-knowledge, {compiler}"] = partial(
                        compiled_knowledge, name, compiler
                    )
            yield Contest(job, name, partial(ours, name, job), peers, close, digest=flat)
    for name in NETWORKS:
        peers = {"pytoulbar2": partial(toulbar2, name)}
        yield Contest("most-probable", name, partial(our_best, name), peers, same_energy)


def flat(answer):
    return np.concatenate(answer, axis=None)


def close(ours, theirs):
    return np.allclose(ours, theirs, rtol=0, atol=1e-5)  # pyAgrum reads tables as float32


def same_energy(ours, theirs):
    return abs(ours - theirs) < 1e-3


@cache
def scratch():
    return tempfile.TemporaryDirectory()


def plain_file(name):
    """The network's BIF file, unzipped, since pyAgrum cannot read gzip."""
    path = next((DATA / "networks").glob(f"{name}.bif*"))
    if path.suffix != ".gz":
        return str(path)
    plain = Path(scratch().name, path.stem)
    plain.write_bytes(gzip.decompress(path.read_bytes()))
    return str(plain)


def load(name):
    import sepset as ss

    return ss.load(plain_file(name))


def cases(model, job):
    """Seeded (targets, evidence), with the evidence taken from a forward sample."""
    random = np.random.default_rng(0)
    nodes = {node.name: node for node in model.nodes}
    drawn = {}

    def draw(name):
        if name not in drawn:
            rows = nodes[name].table[tuple(draw(parent) for parent in nodes[name].parents)]
            below = rows.cumsum(-1) < random.random((CASES, 1)) * (1 - 1e-9)
            drawn[name] = below.sum(-1)
        return drawn[name]

    names = list(nodes)
    parents = {parent for node in nodes.values() for parent in node.parents}
    pool = [name for name in names if name not in parents] if job == "five-leaves" else names
    count = {"no-evidence": 0, "five-leaves": min(5, len(pool))}.get(job, round(len(names) / 5))
    found = []
    for case in range(CASES):
        order = [pool[index] for index in random.permutation(len(pool))]
        evidence = {name: nodes[name].states[draw(name)[case]] for name in order[:count]}
        found.append(([order[count]] if job == "one-target" else None, evidence))
    return found


def ours(name, job):
    import pickle

    model = load(name)
    fresh = pickle.dumps(model)  # as loaded, with nothing worked out yet
    for targets, evidence in cases(model, job):
        if job == "first-query":
            model = pickle.loads(fresh)
        yield lambda m=model, t=targets, e=evidence: [m.marginals(t, e).probs]


def agrum(name, job, engine, threads):
    import pyagrum as gum

    gum.setNumberOfThreads(threads)
    model, network = load(name), gum.loadBN(plain_file(name))
    make = getattr(gum, engine)
    kept = None if job in ("no-evidence", "first-query") else make(network)

    def call(targets, evidence):
        inference = kept or make(network)
        inference.setEvidence(evidence)
        if targets:
            inference.setTargets(set(targets))
        inference.makeInference()
        return [inference.posterior(name).as_nparray() for name in targets or model.variables]

    for targets, evidence in cases(model, job):
        positions = {name: model.states(name).index(state) for name, state in evidence.items()}
        yield partial(call, targets, positions)


def compiled_knowledge(name, compiler):
    from ck.pgm import PGM
    from ck.pgm_circuit.marginals_program import MarginalsProgram
    from ck.pgm_circuit.program_with_slotmap import ProgramWithSlotmap
    from ck.pgm_compiler import NamedPGMCompiler

    model, pgm = load(name), PGM()
    variables = {name: pgm.new_rv(name, model.states(name)) for name in model.variables}
    for node in model.nodes:
        factor = pgm.new_factor(*(variables[name] for name in (node.name, *node.parents)))
        factor.set_dense().set_flat(*np.moveaxis(node.table, -1, 0).ravel().tolist())
    program = MarginalsProgram(NamedPGMCompiler[compiler](pgm))

    def call(condition):
        # One division for all variables is quicker than the peer's own normalising, one by one.
        program.set_condition(*condition)
        results = ProgramWithSlotmap.compute(program)
        return [results[:-1] / results[-1]]

    for _, evidence in cases(model, "marginals"):
        yield partial(call, [variables[name](state) for name, state in evidence.items()])


def our_best(name):
    model = load(name)
    for _, evidence in cases(model, "marginals"):
        yield lambda e=evidence: model.most_probable(evidence=e).energy


def toulbar2(name):
    import pytoulbar2

    model, path = load(name), str(Path(scratch().name, "model.uai"))
    model.save(path)

    def call(problem, evidence):
        for variable, state in evidence.items():
            problem.Assign(model.variables.index(variable), model.states(variable).index(state))
        return problem.Solve()[0]

    for _, evidence in cases(model, "marginals")[:20]:
        problem = pytoulbar2.CFN(resolution=7, verbose=-1)
        problem.Read(path)  # solving uses a problem up; reading it again is not timed
        yield partial(lambda p, e: Scored(model, call(p, e)), problem, evidence)


class Scored:
    """A peer's assignment, which becomes its energy when the harness sends it on."""

    def __init__(self, model, positions):
        self.model, self.positions = model, positions

    def __reduce__(self):
        names = self.model.variables
        states = [self.model.states(n)[p] for n, p in zip(names, self.positions, strict=True)]
        return float, (self.model.energy(dict(zip(names, states, strict=True))),)
