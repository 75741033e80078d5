"""Structure from cases: scores against formulas and bnlearn's figures, searches against truth."""

import itertools

import corpus
import networkx as nx
import numpy as np
import oracle
import pandas as pd
import pytest
from scipy.special import gammaln, xlogy
from test_scoring import gappy

import sepset as ss


def family_score(cases, child, parents, score):
    sizes = [len(cases[name].cat.categories) for name in (*parents, child)]
    counts = np.zeros(sizes)
    np.add.at(counts, tuple(cases[name].cat.codes for name in (*parents, child)), cases["w"])
    counts = counts.reshape(-1, sizes[-1])
    totals = counts.sum(1)
    if score == "bdeu":
        row, cell = 1 / len(counts), 1 / counts.size
        return (gammaln(row) - gammaln(row + totals)).sum() + (
            gammaln(cell + counts) - gammaln(cell)
        ).sum()
    penalty = np.log(totals.sum()) / 2 * len(counts) * (sizes[-1] - 1)
    return xlogy(counts, counts).sum() - xlogy(totals, totals).sum() - penalty


@pytest.mark.parametrize("score", ["bic", "bdeu"])
@pytest.mark.parametrize("seed", range(8))
def test_the_search_finds_the_best_of_all_graphs_on_four_nodes(seed, score):
    random = np.random.default_rng(seed)
    model, _ = oracle.random_network(random, "zeros", 4)
    cases = model.sample(2000, seed=seed).assign(w=random.random(2000) if seed % 2 else 1.0)
    known = {
        (child, parents): family_score(cases, child, parents, score)
        for child in range(4)
        for size in range(4)
        for parents in itertools.combinations(set(range(4)) - {child}, size)
    }
    best = max(
        sum(
            max(
                value
                for (v, parents), value in known.items()
                if v == child and set(parents) <= set(order[:place])
            )
            for place, child in enumerate(order)
        )
        for order in itertools.permutations(range(4))
    )
    graph = ss.learn_structure(cases, score=score, weights="w")
    found = sum(known[v, tuple(sorted(graph.parents(v)))] for v in range(4))
    assert found == pytest.approx(best)
    assert ss.structure_score(graph, cases, score, weights="w") == pytest.approx(found)


@corpus.needs_data
def test_scores_and_tables_equal_bnlearns():
    """The figures are those of bnlearn 5.1's score and bn.fit."""
    graph = ss.DAG(
        "[Smoking][P. Work|Smoking][Pressure|Smoking][M. Work|Smoking:P. "
        "Work:Pressure][Proteins|Smoking:M. Work][Family|M. Work]"
    )
    path = corpus.file("tables/coronary.csv")
    scores = [ss.structure_score(graph, path, score) for score in ("log_likelihood", "bic", "bdeu")]
    assert scores == pytest.approx([-6649.5892239223, -6721.0108336440, -6730.7393707757], abs=1e-5)
    for prior, expected in ((0, 0.8814159292), (1, 0.8812472357)):
        model = ss.BayesNet.fit(graph, path, prior=prior)
        assert model.marginals("Family", {"M. Work": "no"})["Family"]["neg"] == pytest.approx(
            expected, abs=1e-9
        )
    assert ss.structure_score(ss.learn_structure(path), path) >= scores[1] - 1e-6


@pytest.fixture(scope="module")
def alarm():
    model = ss.load(corpus.file("networks/alarm.bif"))
    return model, model.sample(20_000, seed=0)


@corpus.needs_data
@pytest.mark.parametrize(
    ("method", "gaps", "most"), [("tabu", 0, 8), ("pc", 0, 14), ("tabu", 0.1, 12), ("pc", 0.1, 18)]
)
def test_alarm_is_nearly_recovered_whatever_the_order(alarm, method, gaps, most):
    model, cases = alarm[0], gappy(alarm[1], gaps)
    graph = ss.learn_structure(cases, method)
    assert graph.distance(model.graph) <= most
    assert ss.learn_structure(cases.iloc[::-1, ::-1], method) == graph
    if method == "tabu" and not gaps:
        assert ss.structure_score(graph, cases) >= ss.structure_score(model.graph, cases)


@pytest.mark.parametrize("method", ["tabu", "pc", "chow_liu"])
@pytest.mark.parametrize("seed", range(10))
def test_required_and_forbidden_arcs_and_the_limit_hold(seed, method):
    random = np.random.default_rng(seed)
    model, _ = oracle.random_network(random, "zeros", 8)
    order = random.permutation(8).tolist()
    required = [(order[0], order[3]), (order[3], order[5])]
    forbidden = [
        e
        for e in itertools.permutations(range(8), 2)
        if random.random() < 0.3 and e not in required
    ]
    cases = gappy(model.sample(1500, seed=seed), 0.1 * (seed % 2))
    graph = ss.learn_structure(cases, method, required=required, forbidden=forbidden, max_parents=2)
    assert set(required) <= set(graph.edges) - set(forbidden)
    assert not set(graph.edges) & set(forbidden)
    assert max(len(graph.parents(v)) for v in range(8)) <= 2


def test_limits_that_contradict_are_refused():
    cases = ss.examples.fuel_gauge().sample(10, seed=0)
    for options in ({"required": "B -> G -> B"}, {"required": "B -> G", "forbidden": "B -> G"}):
        with pytest.raises(ss.ModelError):
            ss.learn_structure(cases, **options)


def test_chow_liu_is_the_heaviest_tree_of_mutual_informations():
    model, _ = oracle.random_network(np.random.default_rng(3), "plain", 8)
    cases, whole = model.sample(3000, seed=0), nx.Graph()
    for a, b in itertools.combinations(range(8), 2):
        p = pd.crosstab(cases[a], cases[b], normalize=True).to_numpy()
        whole.add_edge(a, b, weight=xlogy(p, p / np.outer(p.sum(1), p.sum(0))).sum())
    tree = ss.learn_structure(cases, "chow_liu")
    assert tree.skeleton() == ss.UndirectedGraph(nx.maximum_spanning_tree(whole))
    assert not tree.v_structures()


@pytest.mark.parametrize("gaps", [0, 0.1])
def test_neighbourhoods_recover_a_lattice(gaps):
    lattice = nx.grid_2d_graph(4, 4)
    factors = [ss.Factor(edge, energy=0.7 * (1 - np.eye(2))) for edge in lattice.edges]
    field = ss.MarkovNet(dict.fromkeys(lattice, (0, 1)), factors)
    assert (
        ss.learn_structure(gappy(field.sample(6000, seed=0), gaps), "neighbourhoods") == field.graph
    )


def test_confidence_tells_a_real_arc_from_chance():
    cases = ss.examples.sprinkler().sample(2000, seed=0)
    cases["coin"] = np.random.default_rng(0).integers(0, 2, 2000)
    found = ss.arc_confidence(cases, resamples=30)
    has_coin = (found["parent"] == "coin") | (found["child"] == "coin")
    assert (found["strength"][has_coin] < 0.5).all()
    assert found.set_index(["parent", "child"]).loc["rain", "wet"].tolist() == [1, 1]
    assert found.equals(ss.arc_confidence(cases.iloc[::-1, ::-1], resamples=30))
