"""The subcommands that show a model or pass it on: convert, draw and explore."""

from pathlib import Path
from typing import Any

from sepset.cli.arguments import (
    add_command,
    add_findings,
    add_model,
    add_output,
    open_model,
    read_findings,
)
from sepset.cli.structure import node_names, open_graph
from sepset.cli.terminal import remark, show
from sepset.core.errors import OptionError


def add_commands(commands: Any) -> None:
    parser = add_command(commands, convert)
    add_model(parser)
    parser.add_argument(
        "target",
        type=Path,
        metavar="OUT",
        help="a .json, .bif, .xml, .net, .xdsl, .uai or .fg file",
    )

    parser = add_command(commands, draw)
    add = parser.add_argument
    add("source", metavar="GRAPH", help="a model, or graph text such as 'a -> b <- c'")
    add_output(parser, "a .svg, .png, .pdf or .dot file (default: SVG on standard output)")
    add_findings(parser)
    add("--view", help="graph (default), undirected, factor_graph or junction_tree")
    add("--bars", action="store_true", help="show each node's posterior")
    add("--titles", action="store_true", help="use the file's titles in place of names")
    add("--layout", default="auto", help="auto, or saved for the file's positions")
    marks = parser.add_mutually_exclusive_group().add_argument
    marks(
        "--path", nargs=2, metavar="NODE", help="mark the open path between two, or what blocks it"
    )
    marks("--blanket", metavar="NODE", help="mark its Markov blanket")
    add(
        "--around", action="append", metavar="NODE", help="of a large model, show the nodes near it"
    )
    add("--most-nodes", type=int, default=250, metavar="N", help="(default: 250)")

    parser = add_command(commands, explore)
    add_model(parser)
    parser.add_argument("--port", type=int, default=0, help="(default: a free one)")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")


def convert(source: str, target: Path) -> None:
    """Write a model in another format.

    Example: sepset convert asia asia.xdsl
    """
    from sepset.formats import suffix_of

    model = open_model(source)
    if target.exists() and Path(source).exists() and target.samefile(source):
        raise OptionError(f"{target} is the input, whose comments and other notes would be lost")
    model.save(target)
    if suffix_of(target) in (".uai", ".fg") and not model._network.variables.is_numbered:
        remark("this format has no names, so variables and states are now numbered in order")


def draw(
    source: str,
    findings: list[str] | None,
    evidence_file: Path | None,
    path: list[str] | None,
    blanket: str | None,
    around: list[str] | None,
    output: Path | None = None,
    **options: Any,
) -> None:
    """Draw a model or a graph.

    Example: sepset draw asia -e xray=yes --bars -o asia.png
    """
    subject = open_graph(source, or_model=True)
    graph = getattr(subject, "graph", subject)
    if subject is graph:
        evidence: Any = [finding.partition("=")[0] for finding in findings or ()]
    else:
        evidence = read_findings(subject, findings, evidence_file) or None
    highlight = blanket and graph.markov_blanket(blanket)
    if path:
        ends = [node_names(graph, [end]) for end in path]
        highlight = graph.explain(*ends, list(evidence or ()))
    options |= {
        "evidence": evidence,
        "highlight": highlight,
        "around": around and node_names(graph, around),
    }
    picture = subject.draw(output, **options)
    if not output:
        show(picture.svg.encode("ascii", "xmlcharrefreplace").decode())


def explore(source: str, port: int, no_browser: bool) -> None:
    """Explore a model in the browser, from a server that only this machine can reach.

    Example: sepset explore asia
    """
    import webbrowser

    from sepset.explore.server import Explorer

    with Explorer(open_model(source), Path(source).name, port) as server:
        show(server.url)
        remark("press Ctrl-C to stop")
        if not no_browser:
            webbrowser.open(server.url)
        server.serve_forever()
