"""What surrounds a query: building, tiny calls, converting, printing, and questions about graphs.

Each job is a function of a network's name that returns our call and the peers' calls.
"""

import numpy as np

from benchmarks.exact import load, plain_file
from benchmarks.harness import Contest, repeated

SIZES = ("asia", "hepar2", "munin3")
KEPT = []  # pyAgrum's results point into their engine and network


def contests():
    for job in JOBS:
        for name in SIZES:
            peers = {peer: repeated(call_of, job, name, peer) for peer in job.peers}
            ours = repeated(call_of, job, name, "sepset")
            yield Contest(job.__name__.replace("_", "-"), name, ours, peers, agree, 60)


def agree(ours, theirs):
    return np.allclose(ours, theirs, atol=1e-4)


def call_of(job, name, contender):
    import pyagrum as gum

    return job(load(name), gum.loadBN(plain_file(name)))[contender]


def beside(*peers):
    def mark(job):
        job.peers = peers
        return job

    return mark


def findings(model, count=3):
    return model.sample(1, seed=0).iloc[0, -count:].to_dict()


@beside("pyAgrum")
def build(model, _):
    import pyagrum as gum

    import sepset as ss

    parts = [(node.name, node.states, node.table, node.parents) for node in model.nodes]

    def theirs():
        network = gum.BayesNet()
        for name, states, _, _ in parts:
            network.add(gum.LabelizedVariable(name, "", states))
        for name, _, table, parents in parts:
            for parent in reversed(parents):
                network.addArc(parent, name)
            network.cpt(name).fillWith(table.ravel().tolist())
        return network.size()

    return {
        "sepset": lambda: len(ss.BayesNet([ss.CPT(*each) for each in parts]).variables),
        "pyAgrum": theirs,
    }


@beside("pyAgrum")
def one_number(model, network):
    import pyagrum as gum

    name, seen, engine = model.variables[0], findings(model), gum.LazyPropagation(network)
    state = model.states(name)[0]
    engine.addTarget(name)

    def theirs():
        engine.setEvidence(seen)
        return engine.posterior(name)[0]

    return {"sepset": lambda: model.marginals(name, seen)[name][state], "pyAgrum": theirs}


@beside("pyAgrum")
def joint(model, network):
    import pyagrum as gum

    pair, seen = [model.variables[0], model.variables[len(model.variables) // 2]], findings(model)

    def theirs():
        engine = gum.LazyPropagation(network)
        engine.addJointTarget(set(pair))
        engine.setEvidence(seen)
        return engine.jointPosterior(set(pair)).max()

    return {"sepset": lambda: model.joint(pair, seen).probs.max(), "pyAgrum": theirs}


@beside("pyAgrum")
def evidence(model, network):
    import pyagrum as gum

    seen, engine = findings(model), gum.LazyPropagation(network)

    def theirs():
        engine.setEvidence(seen)
        return engine.evidenceProbability()

    return {"sepset": lambda: np.exp(model.log_evidence(seen)), "pyAgrum": theirs}


def posteriors(model, network):
    import pyagrum as gum

    engine = gum.LazyPropagation(network)
    KEPT.append((network, engine))
    return model.marginals(), [engine.posterior(name) for name in model.variables]


@beside("pyAgrum")
def to_pandas(model, network):
    import pandas as pd

    result, tensors = posteriors(model, network)
    return {
        "sepset": lambda: len(result.to_pandas()),
        "pyAgrum": lambda: len(pd.concat([each.topandas() for each in tensors])),
    }


@beside("pyAgrum")
def to_dicts(model, network):
    result, tensors = posteriors(model, network)
    return {
        "sepset": lambda: len({name: dict(each) for name, each in result.items()}),
        "pyAgrum": lambda: len(
            {
                t.variable(0).name(): dict(zip(t.variable(0).labels(), t.tolist(), strict=True))
                for t in tensors
            }
        ),
    }


@beside("pyAgrum")
def printing(model, network):
    result, tensors = posteriors(model, network)
    return {
        "sepset": lambda: bool(result.to_text()),
        "pyAgrum": lambda: bool("".join(map(str, tensors))),
    }


@beside("pyAgrum")
def ten_samples(model, network):
    import pyagrum as gum

    return {
        "sepset": lambda: len(model.sample(10)),
        "pyAgrum": lambda: len(gum.generateSample(network, 10)[0]),
    }


@beside("networkx")
def build_graph(model, _):
    import networkx as nx

    import sepset as ss

    edges = list(model.graph.edges)

    def theirs():
        graph = nx.DiGraph(edges)
        return nx.is_directed_acyclic_graph(graph) and len(graph)

    return {"sepset": lambda: len(ss.DAG(edges).nodes), "networkx": theirs}


@beside("pyAgrum")
def blanket(model, network):
    import pyagrum as gum

    graph, name = model.graph, model.variables[3]
    return {
        "sepset": lambda: len(graph.markov_blanket(name)),
        "pyAgrum": lambda: gum.MarkovBlanket(network, name).size() - 1,
    }


@beside("pyAgrum")
def cpdag(model, network):
    import pyagrum as gum

    return {
        "sepset": lambda: len(model.graph.cpdag().arcs),
        "pyAgrum": lambda: gum.EssentialGraph(network).sizeArcs(),
    }


@beside("pyAgrum")
def junction_tree(model, network):
    import pyagrum as gum

    return {
        "sepset": lambda: bool(model.junction_tree()),
        "pyAgrum": lambda: bool(gum.JunctionTreeGenerator().junctionTree(network).size()),
    }


@beside("scikit-learn")
def naive_bayes(model, _):
    from sklearn.naive_bayes import CategoricalNB

    import sepset as ss

    codes = model.sample(20_000, seed=0).apply(lambda column: column.cat.codes).to_numpy()
    X, y = np.minimum(codes[:, 1:200], 9), codes[:, 0]
    return {
        "sepset": lambda: ss.BayesNetClassifier().fit(X, y).predict_proba(X).shape,
        "scikit-learn": lambda: CategoricalNB().fit(X, y).predict_proba(X).shape,
    }


JOBS = [job for job in list(vars().values()) if hasattr(job, "peers")]
