"""What the page asks of the model. Nodes and states are numbers, and labels are only ever text."""

import json
from functools import cached_property
from typing import Any

from rich.cells import cell_len

from sepset.core.errors import ModelError, OptionError, TooLargeError
from sepset.core.text import shown
from sepset.draw.picture import rendered
from sepset.models.bayes import BayesNet
from sepset.models.discrete import DiscreteModel
from sepset.models.locality import named_factor

MOST_NODES = 2_000
_MOST_STATES = 30_000
_MOST_ROWS = 500
_ROW, _HEAD, _BARS, _LETTER = 16, 24, 112, 6.4  # in pixels; the page has the first two as well
_BUSY_EDGES = 400


class Answers:
    """Each public method answers one path, given the query's numbers and the findings."""

    def __init__(self, model: Any, title: str) -> None:
        if not isinstance(model, DiscreteModel):
            raise ModelError(
                "the explorer shows discrete models; draw others with sepset draw --bars"
            )
        self.model, self.title = model, title
        variables = model._network.variables
        if (
            len(variables) > MOST_NODES
            or variables.code_count > _MOST_STATES
            or len(model.graph.edges) > 3 * MOST_NODES
        ):
            raise TooLargeError(
                f"the explorer shows at most {MOST_NODES:,} nodes, {3 * MOST_NODES:,} edges and "
                f"{_MOST_STATES:,} states; see a part with sepset draw --around"
            )

    @cached_property
    def layout(self) -> dict[str, Any]:
        model, graph, titles = self.model, self.model.graph, self.model.titles
        nodes: list[dict[str, Any]] = []
        for name in model.variables:
            states = list(map(shown, model.states(name)))
            names = min(22, max(map(cell_len, states))) * _LETTER + 10
            width = max(names + _BARS, min(34, cell_len(shown(name))) * _LETTER * 1.3 + 16)
            size = {"width": round(width), "height": _HEAD + _ROW * len(states) + 4}
            nodes.append(
                {"name": shown(name), "title": titles.get(name, ""), "states": states} | size
            )
        ends = graph._ends.tolist()
        lines = [
            f"n{v} [width={n['width'] / 72:.3f}, height={n['height'] / 72:.3f}];"
            for v, n in enumerate(nodes)
        ]
        lines += (f"n{a} -> n{b};" for a, b in ends)
        effort = "splines=line; nslimit=2; mclimit=0.3;" * (len(ends) > _BUSY_EDGES)
        dot = (
            f'digraph {{ {effort} overlap=vpsc; sep="+20"; start=1; nodesep=0.3; ranksep=0.6; '
            f'node [shape=box, fixedsize=true, label=""]; edge [dir=none]; {" ".join(lines)} }}'
        )
        found = json.loads(rendered(dot, "dot" if graph.directed else "neato", "json0"))
        for placed in found["objects"]:
            x, y = map(float, placed["pos"].split(","))
            node = nodes[int(placed["name"][1:])]
            node["x"], node["y"] = (
                round(x - node["width"] / 2, 1),
                round(-y - node["height"] / 2, 1),
            )
        edges = []
        for edge in found.get("edges", ()):
            points = [
                f"{x},{-float(y):.1f}"
                for x, y in (point.split(",") for point in edge.get("pos", "0,0").split())
            ]
            edges.append(
                {
                    "ends": [edge["tail"], edge["head"]],
                    "path": f"M{points[0]}C{' '.join(points[1:])}",
                }
            )
        return {"title": self.title, "directed": graph.directed, "nodes": nodes, "edges": edges}

    def network(self, numbers: dict[str, int], evidence: dict[Any, Any]) -> Any:
        return self.layout

    def marginals(self, numbers: dict[str, int], evidence: dict[Any, Any]) -> Any:
        result = self.model.marginals(evidence=evidence)
        return {"probs": result.probs.tolist(), "logEvidence": result.log_evidence}

    def explanation(self, numbers: dict[str, int], evidence: dict[Any, Any]) -> Any:
        best = self.model.most_probable(evidence=evidence)
        log_chance = -best.energy - self.model.log_partition(evidence)
        return {
            "states": best.positions[: len(self.model.variables)].tolist(),
            "logChance": log_chance,
        }

    def next(self, numbers: dict[str, int], evidence: dict[Any, Any]) -> Any:
        ranking = self.model.next_observation(self._name(numbers, "target"), evidence)[:10]
        names = self.model._network.variables.names
        return [
            {"node": names.variable(name), "share": share}
            for name, share in ranking["share"].items()
        ]

    def path(self, numbers: dict[str, int], evidence: dict[Any, Any]) -> Any:
        a, b, graph = self._name(numbers, "from"), self._name(numbers, "to"), self.model.graph
        found = graph.explain([a], [b], [name for name in evidence if name not in (a, b)])
        return {"path": list(map(graph._names.variable, found.path)), "reason": str(found)}

    def table(self, numbers: dict[str, int], evidence: dict[Any, Any]) -> Any:
        """A node's own table, or in a field the factors that it is in."""
        name, network = self._name(numbers, "node"), self.model._network
        if isinstance(self.model, BayesNet):
            frames = [self.model.table(name)]
        else:
            factors = network.named_factors_of.at(numbers["node"])[:20].tolist()
            frames = [
                named_factor(network, factor).to_pandas().to_frame("potential")
                for factor in factors
            ]
        tables = []
        for frame in frames:
            given = [name for name in frame.index.names if name is not None]
            head = frame[:_MOST_ROWS]
            rows = [
                [*map(shown, key if given else ()), *row]
                for key, row in zip(
                    head.index, head.to_numpy().clip(max=1e308).tolist(), strict=True
                )
            ]
            tables.append(
                {
                    "head": list(map(shown, [*given, *frame.columns])),
                    "rows": rows,
                    "more": len(frame) - len(head),
                }
            )
        return tables

    def findings(self, text: str) -> dict[Any, Any]:
        """From "3.0-7.1": node 3 in state 0, and node 7 in state 1."""
        found = {}
        for node, _, state in (pair.partition(".") for pair in text.split("-") if pair):
            name = self._name({"node": whole(node)}, "node")
            if whole(state) >= len(states := self.model.states(name)):
                raise OptionError(f"{name!r} has no state number {state}")
            found[name] = states[int(state)]
        return found

    def _name(self, numbers: dict[str, int], key: str) -> Any:
        if numbers.get(key, MOST_NODES) >= len(self.model.variables):
            raise OptionError(f"{key} must be the number of a node")
        return self.model.variables[numbers[key]]


def whole(text: str) -> int:
    if not (text.isdecimal() and len(text) < 10):
        raise OptionError(f"{text[:20]!r} is not a number of a node or state")
    return int(text)
