"""d-separation beside ciflypy, pyAgrum and networkx, and the Markov properties of a table."""

import operator
from functools import partial

import numpy as np

from benchmarks.exact import load, plain_file
from benchmarks.harness import Contest

RULES = """
EDGES --> <--
SETS X, Z
START <-- AT X
OUTPUT ...

--> | <-- | current in Z
... | ... | current not in Z
"""


def contests():
    for name in ("munin", "alarm", "link"):
        peers = {peer.__name__: partial(peer, name) for peer in (ciflypy, pyAgrum, networkx)}
        yield Contest("separation", name, partial(ours, name), peers, operator.eq)
    yield Contest("markov-properties", "10 binary", our_properties, {}, operator.eq)


def questions(graph):
    random = np.random.default_rng(0)
    for _ in range(500):
        a, b, *given = (graph.nodes[i] for i in random.permutation(len(graph.nodes))[:22])
        yield a, b, given[: len(graph.nodes) // 6]


def ours(name):
    graph = load(name).graph
    for question in questions(graph):
        yield partial(graph.separated, *question)


def ciflypy(name):
    import ciflypy

    graph = load(name).graph
    number = {node: i for i, node in enumerate(graph.nodes)}
    rules = ciflypy.Ruletable(RULES, table_as_string=True)
    parsed = ciflypy.Graph({"-->": [(number[a], number[b]) for a, b in graph.edges]}, rules)
    for a, b, given in questions(graph):
        sets = {"X": [number[a]], "Z": [number[node] for node in given]}
        yield partial(lambda sets, b: b not in ciflypy.reach(parsed, sets, rules), sets, number[b])


def pyAgrum(name):
    import pyagrum

    network = pyagrum.loadBN(plain_file(name))
    for question in questions(load(name).graph):
        yield partial(network.isIndependent, *question)


def networkx(name):
    import networkx

    graph = load(name).graph
    theirs = graph.to_networkx()
    for a, b, given in questions(graph):
        yield partial(networkx.is_d_separator, theirs, a, b, set(given))


def our_properties():
    """The slowest case: global but not factorising, so that every separator is tried."""
    import sepset as ss

    cycle = np.zeros(16)
    cycle[[0, 8, 12, 14, 1, 3, 7, 15]] = 1
    joint = ss.Factor(range(10), np.multiply.outer(cycle, np.ones(64)).reshape([2] * 10))
    graph = ss.UndirectedGraph([(0, 1), (1, 2), (2, 3), (3, 0)], range(10))
    for _ in range(3):
        yield lambda: bool(ss.markov_properties(joint, graph).global_)
