"""The subcommands that read independence off a graph: separated and blanket."""

import json
import os
from typing import TYPE_CHECKING, Any

from sepset.cli.arguments import add_command, add_json, is_example, open_model
from sepset.cli.terminal import show

if TYPE_CHECKING:
    from sepset.models.structure import Graph


def add_commands(commands: Any) -> None:
    first, second = add_command(commands, separated), add_command(commands, blanket)
    for parser in (first, second):
        parser.add_argument(
            "source", metavar="GRAPH", help="a model, or text such as 'a -> b <- c'"
        )
        add_json(parser)
    first.add_argument("a", metavar="A", help="a node, or several with commas between")
    first.add_argument("b", metavar="B", help="likewise")
    first.add_argument(
        "-g",
        "--given",
        action="extend",
        nargs="+",
        default=[],
        metavar="NODE",
        help="the observed nodes",
    )
    second.add_argument("node", metavar="NODE")


def separated(source: str, a: str, b: str, given: list[str], as_json: bool) -> None:
    """Say whether two sets of nodes are separated, and why.

    Example: sepset separated 'B -> G <- F' B F --given G
    """
    graph = open_graph(source)
    found = graph.explain(node_names(graph, [a]), node_names(graph, [b]), node_names(graph, given))
    steps = [
        {"node": step.node, "role": step.role, "opened_by": step.opened_by} for step in found.steps
    ]
    facts = {"separated": found.separated, "path": found.path, "steps": steps, "reason": str(found)}
    show(json.dumps(facts, indent=2) if as_json else str(found))


def blanket(source: str, node: str, as_json: bool) -> None:
    """Print a node's Markov blanket.

    Example: sepset blanket asia lung
    """
    found = open_graph(source).markov_blanket(node)
    facts = {
        part: getattr(found, part)
        for part in ("node", "members", "parents", "children", "co_parents")
    }
    show(json.dumps(facts, indent=2) if as_json else str(found))


def open_graph(source: str, or_model: bool = False) -> Any:
    from sepset.formats import graph_text
    from sepset.models.dag import DAG
    from sepset.models.undirected_graph import UndirectedGraph

    if is_example(source) or os.path.exists(source) or not graph_text.looks_like_graph(source):
        return open_model(source) if or_model else open_model(source).graph
    return UndirectedGraph(source) if graph_text.is_undirected(source) else DAG(source)


def node_names(graph: "Graph", words: list[str]) -> list[str]:
    return [
        name
        for word in words
        for name in (word.split(",") if graph._names.find(word) is None else [word])
        if name
    ]
