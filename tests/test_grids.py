"""Grid models and the labelling solvers, against enumeration."""

import itertools
import pickle
import tracemalloc

import numpy as np
import pytest
from oracle import Dense, random_field
from pytest import approx

import sepset as ss
from sepset.core import field as field_module
from sepset.cuts import choice, maxflow

INF = np.inf
GEOMETRIES = [((7,), 2), ((3, 3), 4), ((2, 4), 8), ((3, 2), 8), ((4, 1), 8), ((2, 2, 2), 6)]


def energies_of(unary, table, weights, directions, mask=None):
    """Every labelling's energy, with one axis per cell inside the mask."""
    shape = unary.shape[:-1]
    cells = [cell for cell in np.ndindex(shape) if mask is None or mask[cell]]
    terms = [([i], -unary[cell]) for i, cell in enumerate(cells)]
    for direction, weight in zip(directions, weights, strict=True):
        for i, cell in enumerate(cells):
            other = tuple(np.add(cell, direction).tolist())
            if other in cells and (w := weight[cell]):
                costs = [[w * cost if cost else 0 for cost in row] for row in table]
                terms.append(([i, cells.index(other)], -np.array(costs)))
    return -Dense([unary.shape[-1]] * len(cells), terms).logs


def random_grid(random, labels, make_table, signed=False, hard=False):
    shape, neighbours = GEOMETRIES[random.integers(len(GEOMETRIES))]
    unary = random.normal(0, 1, (*shape, labels)).round(random.choice([0, 8]))
    table = make_table(random)
    weights = random.random((neighbours // 2, *shape)).round(random.choice([1, 8])) - signed / 2
    if hard:
        unary[random.random(unary.shape) < 0.1] = INF
        if table.min() >= 0 and not signed:
            weights[random.random(weights.shape) < 0.15] = INF
    mask = random.random(shape) < 0.8 if random.random() < 0.3 else None
    if mask is not None:
        mask.flat[0] = True
    model = ss.GridMRF(unary, table, list(weights), neighbours=neighbours, mask=mask)
    return model, energies_of(unary, table, weights, model.directions, mask)


def state_of(result):
    return tuple(result.assignment[result.assignment >= 0])


def submodular(random):
    a, b, c = random.normal(0, 1, 3)
    return np.array([[a, b], [c, b + c - a - random.random()]]) * (random.random() < 0.5) + (
        1 - np.eye(2)
    )


def truncated(random):
    return np.minimum(np.abs(np.arange(3)[:, None] - np.arange(3)), random.choice([1, 1.5, 2]))


@pytest.fixture(params=["one strip", "many strips"])
def strips(request, monkeypatch):
    if request.param == "many strips":
        monkeypatch.setattr(maxflow, "_LIST_LENGTH", 2)
        monkeypatch.setattr(choice, "_STEPS_PER_SLICE", 3)
        monkeypatch.setenv("SEPSET_THREADS", "1")
        monkeypatch.setattr(
            field_module.Field, "strips", lambda f: [f.size * i // 4 for i in range(5)]
        )


@pytest.mark.parametrize("hard", [False, True])
def test_cuts_find_the_optimum_of_submodular_grids(hard, strips):
    for seed in range(150):
        model, energies = random_grid(np.random.default_rng(seed), 2, submodular, hard=hard)
        if energies.min() == INF:
            with pytest.raises(ss.ImpossibleEvidenceError):
                model.most_probable()
            continue
        found = model.most_probable(method="graphcut")
        assert found.optimal
        assert found.energy == approx(energies.min()) == approx(energies[state_of(found)])
        best = np.argwhere(energies < energies.min() + 1e-9)
        assert state_of(found) == tuple(best.min(axis=0))  # ties go to label 0


@pytest.mark.parametrize("hard", [False, True])
def test_roof_duality_bounds_and_proves_labels(hard):
    proved = 0
    for seed in range(150):
        random = np.random.default_rng(seed)
        model, energies = random_grid(random, 2, lambda r: 3 * r.normal(0, 1, (2, 2)), True, hard)
        if energies.min() == INF:
            continue
        found = model.most_probable(method="graphcut")
        assert found.lower_bound <= energies.min() + 1e-9
        assert found.energy == approx(energies[state_of(found)])
        certain = found.certain[found.assignment >= 0]
        held = tuple(s if c else slice(None) for s, c in zip(state_of(found), certain, strict=True))
        assert energies[held].min() == approx(energies.min())
        assert model.most_probable().energy == approx(energies.min())
        proved += found.optimal
    assert proved > 50


def moves_of(method, state):
    """For each move, the labels that each cell may take."""
    if method == "expansion":
        return [[{s, label} for s in state] for label in range(3)]
    if method == "swap":
        return [[{*pair} if s in pair else {s} for s in state] for pair in [(0, 1), (0, 2), (1, 2)]]
    return [[{0, 1, 2} if i == j else {s} for j, s in enumerate(state)] for i in range(len(state))]


@pytest.mark.parametrize("hard", [False, True])
@pytest.mark.parametrize("method", ["expansion", "swap", "icm"])
def test_no_move_improves_the_result(method, hard, strips):
    solved = 0
    for seed in range(80):
        random = np.random.default_rng(seed)
        model, energies = random_grid(random, 3, truncated, hard=hard)
        try:
            found = model.most_probable(method=method, start=random.integers(3, size=model.shape))
        except (ss.ImpossibleEvidenceError, ss.ModelError):
            assert hard
            continue
        solved += 1
        assert found.energy == approx(energies[state_of(found)])
        assert found.lower_bound <= energies.min() + 1e-9
        assert all(b <= a + 1e-9 for a, b in itertools.pairwise(found.energies))
        for move in moves_of(method, state_of(found)):
            assert energies[np.ix_(*map(sorted, move))].min() >= found.energy - 1e-9
    assert solved > 50


def test_reused_flows_give_the_same_expansions():
    random = np.random.default_rng(0)
    gaps = np.minimum(np.abs(np.arange(6)[:, None] - np.arange(6)), 2.5)
    model = ss.GridMRF(3 * random.random((130, 110, 6)), gaps, list(random.random((2, 130, 110))))
    reused, afresh = (model.most_probable(method="expansion", max_memory=m) for m in (1e9, 1))
    assert len(reused.energies) > 3
    np.testing.assert_array_equal(reused.assignment, afresh.assignment)


def test_steps_solve_convex_energies():
    levels = np.arange(4)
    for seed in range(20):
        random = np.random.default_rng(seed)
        unary = (3 * random.random((2, 3, 1)) - levels) ** 2
        gaps, weights = np.abs(levels[:, None] - levels), random.random((2, 2, 3))
        model = ss.GridMRF(unary, gaps, list(weights))
        best = energies_of(unary, gaps, weights, model.directions).min()
        assert model.most_probable(method="steps").energy == approx(best)


@pytest.mark.parametrize("table", [truncated, lambda r: r.normal(0, 1, (3, 3))])
def test_message_passing_brackets_the_optimum(table):
    for seed in range(80):
        model, energies = random_grid(
            np.random.default_rng(seed), 3, table, seed % 2, seed % 3 == 0
        )
        if energies.min() < INF and seed % 6:
            found = model.most_probable(method="trws")
            assert found.lower_bound - 1e-9 <= energies.min() <= found.energy + 1e-9
            assert found.energy == approx(energies[state_of(found)])
            assert found.optimal or len(model.shape) > 1  # it is exact on chains


def test_small_grids_answer_exact_questions():
    for seed in range(30):
        random = np.random.default_rng(seed)
        model, energies = random_grid(random, 3, lambda r: r.normal(0, 1, (3, 3)), True)
        first = model.variables[0]
        dense = Dense(energies.shape, [(range(energies.ndim), -energies)]).given({0: 2})
        seen = np.full(model.shape, -1)
        seen[first] = 2
        probs = model.marginals(evidence=seen).probs
        assert probs.shape == (*model.shape, 3)
        assert probs[probs.sum(-1) > 0].ravel() == approx(dense.marginals())
        assert model.log_partition({first: 2}) == approx(dense.log_z())
        for method in ("exact", "auto"):
            best = model.most_probable(evidence=seen, method=method)
            assert model.energy(best.assignment) == approx(-dense.logs.max()) == approx(best.energy)
        assert pickle.loads(pickle.dumps(model)).energy(best.assignment) == approx(best.energy)


def random_pairwise(random, most_states, style):
    count = random.integers(2, 8)
    sizes = random.integers(1, most_states + 1, count)
    sizes[0] = most_states
    scopes = [random.permutation(count)[: random.integers(0, 3)].tolist() for _ in range(3 * count)]
    tables = [random.normal(0, 1, sizes[scope]) for scope in scopes]
    if style == "hard":
        tables = [np.where(random.random(t.shape) < 0.06 * t.ndim, INF, t) for t in tables]
    factors = [ss.Factor(scope, energy=table) for scope, table in zip(scopes, tables, strict=True)]
    dense = Dense(sizes, [(scope, -table) for scope, table in zip(scopes, tables, strict=True)])
    return ss.MarkovNet(sizes, factors), dense


@pytest.mark.parametrize("style", ["soft", "hard"])
@pytest.mark.parametrize(
    ("method", "states"), [("graphcut", 2), ("trws", 3), ("icm", 3), ("auto", 3)]
)
def test_solvers_on_any_graph(method, states, style):
    solved = 0
    for seed in range(120):
        model, dense = random_pairwise(np.random.default_rng(seed), states, style)
        evidence = {0: dict(enumerate(np.arange(states) + 0.5))} if seed % 2 else {1: 0}
        energies = -dense.given(evidence).logs
        try:
            found = model.most_probable(evidence=evidence, method=method, max_memory=2000)
        except ss.ImpossibleEvidenceError:
            assert energies.min() == INF
            continue
        except ss.ModelError:
            assert style == "hard"
            continue
        solved += 1
        assert found.energy == approx(energies[tuple(found.assignment.values())])
        assert found.lower_bound <= energies.min() + 1e-9
        assert not found.optimal or found.energy == approx(energies.min())
    assert solved > 40


def test_weighted_edges_are_their_products():
    random = np.random.default_rng(0)
    edges, weights = np.array(list(itertools.combinations(range(6), 2))), random.random(15)
    weights[:2] = 0, 1
    unary = ss.Factors(np.arange(6)[:, None], energy=random.normal(0, 3, (6, 3)))
    potts = 1 - np.eye(3)
    apart = ss.MarkovNet(np.full(6, 3), [unary, ss.Factors(edges, energy=potts, weights=weights)])
    whole = ss.MarkovNet(
        np.full(6, 3), [unary, ss.Factors(edges, energy=weights[:, None, None] * potts)]
    )
    for method in ("expansion", "swap", "trws", "exact"):
        assert apart.most_probable(method=method).energy == approx(
            whole.most_probable(method=method).energy
        )
    assert pickle.loads(pickle.dumps(apart)).marginals().probs == approx(whole.marginals().probs)


def test_icm_on_larger_factors_ends_in_a_local_optimum():
    for seed in range(40):
        model, dense = random_field(np.random.default_rng(seed), "plain", 8, 16)
        found = model.most_probable(evidence={0: 1}, method="icm")
        state = tuple(found.assignment.values())
        assert state[0] == 1
        assert found.energy == approx(-dense.logs[state])
        for v in range(1, 8):
            assert dense.logs[(*state[:v], slice(None), *state[v + 1 :])].max() == approx(
                -found.energy
            )


def scipys_cut(unary, weights):
    """The flow of whole-number costs, and the fewest cells that a best labelling gives label 1."""
    from scipy import sparse

    cells = np.arange(unary.size // 2).reshape(unary.shape[:2])
    source, sink = cells.size, cells.size + 1
    arcs = [(source + 0 * cells, cells, unary[..., 0]), (cells, sink + 0 * cells, unary[..., 1])]
    for tails, heads, w in (
        (cells[:-1], cells[1:], weights[0]),
        (cells[:, :-1], cells[:, 1:], weights[1]),
    ):
        arcs += [(tails, heads, w), (heads, tails, w)]
    tails, heads, capacities = (
        np.concatenate(part, axis=None).astype(np.int32) for part in zip(*arcs, strict=True)
    )
    graph = sparse.csr_array((capacities, (tails, heads)), shape=(sink + 1, sink + 1))
    found = sparse.csgraph.maximum_flow(graph, source, sink)
    reached = sparse.csgraph.breadth_first_order(graph > found.flow, source)[0]
    return found.flow_value, np.isin(cells, reached)


def test_a_large_cut_equals_scipys_on_any_thread_count(monkeypatch):
    random, side = np.random.default_rng(0), 640
    unary = random.integers(0, 20, (side, side, 2))
    weights = [random.integers(0, 9, shape) for shape in ((side - 1, side), (side, side - 1))]
    flow, labels = scipys_cut(unary, weights)
    for threads in "21":
        monkeypatch.setenv("SEPSET_THREADS", threads)
        found = ss.GridMRF(unary / 7, weights=[w / 7 for w in weights]).most_probable()
        assert 7 * found.energy == approx(flow, rel=1e-12)
        np.testing.assert_array_equal(found.assignment, labels)


@pytest.mark.parametrize("as_graph", [False, True])
def test_flows_that_travel_far_equal_scipys(strips, as_graph):
    """Weak, smooth data terms under strong edges, some of which are all but unbreakable."""
    for seed in range(12):
        random = np.random.default_rng(seed)
        rows, columns = np.indices((48, 60)) / random.uniform(3, 12)
        wave = 3 * np.sin(rows) * np.cos(columns) + random.normal(0, seed % 3, rows.shape)
        unary = np.stack([wave, -wave], -1).round().clip(0) * (
            random.random((48, 60, 1)) > seed / 13
        )
        unary[random.random(unary.shape) < 0.003 * (seed % 2)] = 10**6
        choices = [0, 1, 9, 10, 25, 10**6 if seed % 4 > 1 else 30]
        weights = [random.choice(choices, shape) for shape in ((47, 60), (48, 59))]
        model = ss.GridMRF(unary / 7, weights=[w / 7 for w in weights])
        if as_graph:
            model = ss.MarkovNet._of(model._network)
        flow, labels = scipys_cut(unary, weights)
        found = model.most_probable(method="graphcut")
        assert 7 * found.energy == approx(flow, rel=1e-12)
        np.testing.assert_array_equal(found.positions.ravel(), labels.ravel())


@pytest.mark.parametrize(
    ("shuffles_edges", "seen"), [(False, {(5, 5): 1}), (True, {(0, 0): 1, (0, 1): 0})]
)
def test_a_large_graph_in_a_scrambled_order_gets_the_grids_labels(shuffles_edges, seen):
    random, side = np.random.default_rng(0), 320
    unary, names = random.random((side, side, 2)), random.permutation(side**2).reshape(side, side)
    pairs = (names[:-1], names[1:]), (names[:, :-1], names[:, 1:])
    edges = np.vstack([np.stack(pair, -1).reshape(-1, 2) for pair in pairs])
    edges = random.permutation(edges) if shuffles_edges else edges
    factors = (
        ss.Factors(names.reshape(-1, 1), energy=unary.reshape(-1, 2)),
        ss.Factors(edges, energy=0.2 * (1 - np.eye(2))),
    )
    found = ss.MarkovNet(np.full(side**2, 2), factors).most_probable(
        None, {int(names[cell]): label for cell, label in seen.items()}, method="graphcut"
    )
    expected = ss.GridMRF(unary, weights=0.2).most_probable(None, seen)
    np.testing.assert_array_equal(found.positions[names], expected.assignment)
    assert found.energy == approx(expected.energy)


def test_a_cut_takes_at_most_80_bytes_a_pixel():
    random = np.random.default_rng(0)
    unary, weights = random.random((1024, 1024, 2)), list(random.random((2, 1024, 1024)) / 4)
    ss.GridMRF(unary, weights=weights).most_probable()
    tracemalloc.start()
    ss.GridMRF(unary, weights=weights).most_probable()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak <= 80 * 1024**2


@pytest.mark.parametrize(
    ("unary", "weights", "table", "energy"),
    [
        ([(-3, 5), (3, -4)], 2, None, -5),
        ([(0, INF), (3, 0), (INF, 0)], [INF, 2], None, 5),
        ([(0, 1), (0, 2)], -5, None, -4),
        ([[(0, 1, 2)] * 3], 5, np.eye(3), 1),
    ],
)
def test_hard_cases(unary, weights, table, energy):
    found = ss.GridMRF(unary, table, weights).most_probable()
    assert (found.energy, found.optimal) == (energy, True)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: ss.GridMRF([(0, 1), (0, 2)], weights=np.nan), "weights has nan"),
        (lambda: ss.GridMRF([(0, np.nan)]), r"unary has nan at \[0, 1\]"),
        (lambda: ss.GridMRF([(0, INF), (INF, 0)], weights=INF).most_probable(), "infinite energy"),
        (
            lambda: ss.GridMRF([(0, 1), (0, 2)], weights=-5).most_probable(method="expansion"),
            "metric",
        ),
        (
            lambda: ss.GridMRF(np.zeros((3, 3)), np.eye(3)).most_probable(method="swap"),
            "semi-metric",
        ),
        (lambda: ss.GridMRF(np.zeros((3, 3))).most_probable(method="steps"), "convex"),
        (lambda: ss.GridMRF(np.zeros((3, 3))).most_probable(method="graphcut"), "two labels"),
        (lambda: ss.examples.asia().most_probable(method="trws"), "a factor on 3"),
        (
            lambda: ss.GridMRF(np.zeros((3, 3, 2)), weights=np.ones((3, 3))),
            "for each of the directions",
        ),
        (
            lambda: ss.GridMRF(np.zeros((2, 2, 2)), weights=np.ones((2, 2))),
            "for each of the directions",
        ),
        (
            lambda: ss.GridMRF(np.zeros((3, 3, 2)), weights=[np.ones((3, 2)), 1]),
            r"\(2, 3\) or \(3, 3\)",
        ),
        (lambda: ss.GridMRF(np.zeros((3, 3, 2)), neighbours=6), "4 or 8"),
        (lambda: ss.GridMRF(np.zeros((2, 2))).most_probable(evidence=[0, 2]), r"2 at \(1,\)"),
        (lambda: ss.GridMRF(np.zeros((2, 2))).most_probable(evidence={5: 0}), "not a cell"),
        (lambda: ss.GridMRF(np.zeros((2, 2))).energy([1, -1]), "every cell"),
        (lambda: ss.GridMRF.ising([0, 1, 2]), "two values"),
        (lambda: ss.GridMRF(np.zeros((1000, 1000, 2))).log_partition(), "needs over width"),
    ],
)
def test_refusals(attempt, message):
    with pytest.raises(ss.SepsetError, match=message):
        attempt()


@pytest.mark.parametrize(("scale", "offset"), [(1e-20, 0), (1, 1e9)])
def test_a_local_optimum_is_not_called_optimal_at_any_scale(scale, offset):
    unary = np.random.default_rng(0).random((30, 30, 3)) * scale + offset
    assert not ss.GridMRF(unary, weights=scale).most_probable(method="icm").optimal


def test_expansion_ends_where_rounding_could_make_it_cycle():
    unary = np.random.default_rng(0).integers(0, 4, (60, 60, 5)) * 0.1 + 1e6 / 3
    assert ss.GridMRF(unary, weights=0.1).most_probable(method="expansion", time_limit=60).converged


@pytest.mark.parametrize(
    ("method", "labels"), [("graphcut", 2), ("expansion", 3), ("trws", 3), ("icm", 3)]
)
def test_a_time_limit_gives_the_best_so_far(method, labels):
    model = ss.GridMRF(np.random.default_rng(0).random((200, 200, labels)))
    found = model.most_probable(method=method, evidence={(5, 5): 1}, time_limit=0)
    assert not found.converged
    assert not found.optimal
    assert found.assignment[5, 5] == 1
    assert found.energy == approx(model.energy(found.assignment))


@pytest.mark.parametrize("spell", [lambda y: y > 0, lambda y: y, lambda y: (y + 1) // 2 * 255])
def test_the_ising_energy_is_the_textbooks(spell):
    random = np.random.default_rng(0)
    x, y = random.choice([-1, 1], (2, 5, 6))
    pairs = (x[1:] * x[:-1]).sum() + (x[:, 1:] * x[:, :-1]).sum()
    model = ss.GridMRF.ising(np.asfortranarray(spell(y)), h=0.3, beta=1.2, eta=2.1)
    assert model.energy(x > 0) == approx(0.3 * x.sum() - 1.2 * pairs - 2.1 * (x * y).sum())


@pytest.mark.parametrize("method", ["exact", "bp", "mean_field", "gibbs"])
def test_findings_in_place_of_variables_are_refused(method):
    grid = ss.GridMRF(np.zeros((1, 2, 2)))
    with pytest.raises(ss.EvidenceError, match="pass findings as evidence"):
        grid.marginals({(0, 0): 1}, method=method)
    with pytest.raises(ss.EvidenceError, match="at least one variable"):
        grid.marginals([], method=method)
