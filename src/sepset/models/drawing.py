"""From a model or graph and `draw`'s options to a picture."""

import math
from collections.abc import Hashable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from sepset.core.arrays import Lists
from sepset.core.errors import OptionError
from sepset.core.labels import Labels
from sepset.core.normals import element_name
from sepset.core.options import check_choice, check_count
from sepset.core.statements import Blanket, Separation
from sepset.draw.diagram import Diagram, Node
from sepset.draw.picture import GridPicture, Picture
from sepset.graph.reach import GO_UP, STOP, UP, reach, uniform_moves
from sepset.models.gaussian_findings import locate
from sepset.models.structure import Graph
from sepset.models.undirected_graph import FactorGraph, UndirectedGraph

VIEWS = ("graph", "undirected", "factor_graph", "junction_tree", "image")
_MOST_EDGES_PER_NODE = 3
_STEPS = 3  # of a chain
_COLOURS = "3b6ea5 ee963c 5aa064 c84646 8c6eb4 8c6450 e196c8 828282 bebe46 5abec8"
_PALETTE = np.frombuffer(bytes.fromhex(_COLOURS), np.uint8).reshape(-1, 3)


def picture_of(
    subject: Any,
    path: Any,
    *,
    view: str | None = None,
    evidence: Any = None,
    bars: bool = False,
    highlight: Any = None,
    parameters: Mapping[Any, Any] | None = None,
    titles: bool = False,
    layout: str = "auto",
    around: Any = None,
    most_nodes: int = 250,
) -> Picture:
    is_grid = hasattr(subject, "directions")
    view = view or ("image" if is_grid else "graph")
    check_choice("view", view, VIEWS if is_grid else VIEWS[:-1])
    check_choice("layout", layout, ("auto", "saved"))
    if view == "image":
        return _image(subject, evidence, bars)._saved(path)
    repeated = subject.variables if hasattr(subject, "unroll") else ()
    if repeated:
        if evidence is not None or bars:
            raise OptionError("to draw a chain with evidence or bars, draw its unrolled network")
        subject = subject.unroll(_STEPS)
    model = None if isinstance(subject, Graph) else subject
    own = subject if model is None else model.graph
    if (bars or titles or layout == "saved") and model is None:
        raise OptionError("bars, titles and saved positions need a model, not only its graph")
    graph = _view(subject, own, view)
    if view == "junction_tree":
        return (
            _junction_tree(
                subject, _numbers(own, highlight), own, check_count("most_nodes", most_nodes)
            )
            .picture()
            ._saved(path)
        )
    marked, central, edges, given = _highlights(graph, highlight)
    observed = given + _observed(own, evidence)
    kept = _neighbourhood(
        graph,
        _numbers(graph, around) or central + marked or observed,
        check_count("most_nodes", most_nodes),
    )
    nodes = {
        v: Node(graph.nodes[v], "variable", v in observed, v in marked, v in central) for v in kept
    }
    for v in (v for v in kept if isinstance(graph, FactorGraph) and v >= len(graph.variables)):
        nodes[v].kind = "factor"
    variables = {graph.nodes[v]: node for v, node in nodes.items() if node.kind == "variable"}
    for name, node in variables.items() if hasattr(own, "plates") and graph.directed else ():
        node.plates = tuple(f"{plate} = {own.sizes[plate]:,}" for plate in own.plates[name])
    if model is not None:
        _annotate(model, variables, evidence, bars, titles, layout == "saved", own)
    places = {v: place for place, v in enumerate(kept)}
    inside = graph._ends[np.isin(graph._ends, kept).all(1)].tolist()
    diagram = Diagram(
        list(nodes.values()),
        [(places[a], places[b]) for a, b in inside],
        graph.directed,
        {frozenset(places.get(v, -1) for v in edge) for edge in edges},
        f"{len(kept):,} of {len(graph.nodes):,} nodes" * (len(kept) < len(graph.nodes)),
    )
    for name in repeated if graph.directed else ():
        steps = (graph._names.variable(element_name(name, (step,))) for step in range(_STEPS))
        diagram.rows.append([places[v] for v in steps if v in places])
    for label, children, plates in _parameters(model, own, parameters) if graph.directed else ():
        if heads := [places[v] for v in children if v in places]:
            diagram.edges += [(len(diagram.nodes), head) for head in heads]
            diagram.nodes.append(
                Node(label, "parameter", plates=diagram.nodes[heads[0]].plates * plates)
            )
    return diagram.picture()._saved(path)


def _view(subject: Any, graph: Any, view: str) -> Any:
    if view == "factor_graph" and not isinstance(graph, FactorGraph):
        return (subject if hasattr(subject, "factor_graph") else graph).factor_graph()
    return graph.moral_graph() if view == "undirected" and graph.directed else graph


def _numbers(graph: Graph, names: Any) -> list[int]:
    if isinstance(names, Separation):
        names = [*names.path, *(step.node for step in names.steps)]
    is_one = (
        isinstance(names, str)
        or not hasattr(names, "__iter__")
        or graph._names.find(names) is not None
    )
    return (
        []
        if names is None
        else [locate(graph._names, name)[0] for name in ([names] if is_one else names)]
    )


def _observed(graph: Graph, evidence: Any) -> list[int]:
    if isinstance(evidence, np.ndarray):
        return np.flatnonzero(~np.isnan(evidence.astype(float)) & (evidence != -1)).tolist()
    return _numbers(graph, list(evidence) if isinstance(evidence, Mapping) else evidence)


def _highlights(
    graph: Graph, highlight: Any
) -> tuple[list[int], list[int], list[tuple[int, int]], list[int]]:
    """The nodes to outline, those to fill, the edges to mark, and the nodes that are given."""
    if isinstance(highlight, Separation):
        a, b, given = (_numbers(graph, list(names)) for names in highlight.statement)
        path = _numbers(graph, list(highlight.path))
        return _numbers(graph, highlight), a + b, list(pairwise(path)), given
    if isinstance(highlight, Blanket):
        return _numbers(graph, list(highlight.members)), _numbers(graph, [highlight.node]), [], []
    return _numbers(graph, highlight), [], [], []


def _neighbourhood(graph: Graph, centres: list[int], most: int) -> list[int]:
    """The nodes nearest the centres, or the busiest node, with few enough edges to lay out."""
    count, (tails, heads) = len(graph.nodes), graph._ends.T
    if count <= most and len(tails) <= _MOST_EDGES_PER_NODE * most:
        return list(range(count))
    around = Lists.grouping(np.append(tails, heads), np.append(heads, tails), count)
    starts = np.array(centres or [int(around.lengths().argmax())])
    nearest = (reach(around, around, uniform_moves(count, STOP, GO_UP), starts, UP).visits >> 1)[
        :most
    ]
    ranks = np.full(count, most)
    ranks[nearest] = np.arange(len(nearest))
    edges = np.bincount(np.maximum(ranks[tails], ranks[heads]), minlength=most + 1)[
        : len(nearest)
    ].cumsum()
    return sorted(nearest[edges <= _MOST_EDGES_PER_NODE * most].tolist())


def _annotate(
    model: Any,
    nodes: dict[Hashable, Node],
    evidence: Any,
    bars: bool,
    titles: bool,
    is_saved: bool,
    graph: Any,
) -> None:
    for name, result in model.marginals(list(nodes), evidence).items() if bars else ():
        if isinstance(result, Mapping):
            probs = result.probs.reshape(-1, len(result)).mean(0)  # type: ignore[attr-defined]
            nodes[name].bars = list(zip(result, probs.tolist(), strict=True))
        elif np.ndim(result.mean) == 0:
            nodes[name].note = f"{result.mean:.4g} ± {result.sd:.3g}"
    for name, title in model.titles.items() if titles else ():
        if name in nodes:
            nodes[name].label = " ".join(title.split())
    if is_saved:
        positions = model.positions
        if missing := [name for name in nodes if name not in positions]:
            raise OptionError(f"the model has no saved position for {missing[0]!r}")
        points = np.array([positions[name] for name in nodes])
        # Tools differ on which way y runs, so arrows are made to point mostly down.
        fall = sum(
            np.sign(positions[b][1] - positions[a][1])
            for a, b in graph.edges
            if a in nodes and b in nodes
        )
        points = (
            (points - points.min(0))
            * [1, -1 if fall >= 0 else 1]
            * (1.2 * math.sqrt(len(nodes)) / (np.ptp(points, 0).max() or 1))
        )
        for node, (x, y) in zip(nodes.values(), points.tolist(), strict=True):
            node.position = x, y


def _parameters(
    model: Any, graph: Any, given: Mapping[Any, Any] | None
) -> list[tuple[Any, list[int], bool]]:
    """Each dot's label, its children, and whether it is in their plates.

    By default a model with plates shows its Gaussian nodes' variances, and their inputs by copy.
    """
    if given is not None:
        return [(label, _numbers(graph, names), False) for label, names in given.items()]
    dots = []
    for b, block in enumerate(model._template.blocks if model and hasattr(graph, "plates") else ()):
        if hasattr(block, "variance"):
            value = f" = {block.variance.item():.3g}" if block.variance.size == 1 else ""
            dots.append((f"σ²{value}", [b], len(block.variance) > 1))
            if max(map(len, (block.intercept, *block.coefficients))) > 1:
                dots.append(("inputs", [b], True))
    return dots


def _junction_tree(subject: Any, marked: list[int], graph: Graph, most: int) -> Diagram:
    tree = (subject if hasattr(subject, "junction_tree") else graph).junction_tree()
    names, count = set(graph._named(marked)), len(tree.cliques)
    ends = np.array(tree.edges, np.int64).reshape(-1, 2)
    whole = UndirectedGraph._of(Labels(range(count), "the cliques"), ends)
    kept = _neighbourhood(
        whole, [i for i, clique in enumerate(tree.cliques) if names.intersection(clique)], most
    )
    places = {clique: place for place, clique in enumerate(kept)}
    nodes = [
        Node(
            ", ".join(map(str, tree.cliques[i])),
            "clique",
            marked=bool(names.intersection(tree.cliques[i])),
        )
        for i in kept
    ]
    edges: list[tuple[int, int]] = []
    for (a, b), shared in zip(tree.edges, tree.separators, strict=True):
        if a in places and b in places and shared:
            edges += (len(nodes), places[a]), (places[b], len(nodes))
            nodes.append(Node(", ".join(map(str, shared)), "separator"))
    return Diagram(
        nodes,
        edges,
        False,
        caption=f"{len(kept):,} of {count:,} cliques" * (len(kept) < count),
        ranked=True,
    )


def _image(grid: Any, evidence: Any, expected: bool) -> Picture:
    """The most probable labels, or their posterior mix. A volume shows its middle slice."""
    count = grid.summary()["labels"]
    is_ordered = count == 2 or count > len(_PALETTE)
    colours = np.linspace(0, 255, count)[:, None].repeat(3, 1) if is_ordered else _PALETTE[:count]
    if expected:
        probs = grid.marginals(evidence=evidence).probs
        pixels = np.where(probs.any(-1, keepdims=True), probs @ colours, [255, 235, 235])
    else:
        pixels = np.vstack([colours, [255, 235, 235]]).astype(np.uint8)[
            grid.most_probable(evidence=evidence).assignment
        ]
    pixels = (
        pixels[len(pixels) // 2]
        if pixels.ndim == 4
        else pixels[None]
        if pixels.ndim == 2
        else pixels
    )
    return GridPicture(pixels.round().astype(np.uint8))
