"""Pictures and notebook forms."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import specimens
from command import sepset
from PIL import Image

import sepset as ss

HOSTILE = [
    "<script>alert(1)</script>",
    '"];x[image="/x',
    "\\N \\",
    "&lt;b&gt; &nope;",
    "$x$",
    "a]]>",
]


def hostile():
    nodes = [ss.CPT(name, HOSTILE, np.eye(6), HOSTILE[:1]) for name in HOSTILE[1:]]
    return ss.BayesNet([ss.CPT(HOSTILE[0], HOSTILE, np.full(6, 1 / 6)), *nodes])


def parts(svg, tag):
    return list(ElementTree.fromstring(svg).iter(f"{{http://www.w3.org/2000/svg}}{tag}"))


def words(picture):
    return [
        (each.text or "").replace("\u200b", "").replace("\xa0", " ")
        for each in parts(picture.svg, "text")
    ]


@pytest.mark.parametrize(
    "options", [{}, {"bars": True}, {"view": "factor_graph"}, {"view": "undirected"}]
)
def test_names_stay_text(options):
    picture = hostile().draw(**options)
    assert set(HOSTILE) <= set(words(picture))
    assert not parts(picture.svg, "script") + parts(picture.svg, "image")


def test_names_stay_text_in_other_forms():
    model = hostile()
    pictures = model.draw(view="junction_tree"), model.sensitivity(HOSTILE[1], HOSTILE[0]).draw()
    assert all(HOSTILE[0] in " ".join(words(picture)) for picture in pictures)
    results = (
        model.marginals(),
        model.marginals()[HOSTILE[0]],
        model.joint(HOSTILE[:1]),
        model.most_probable(),
    )
    for result in (*results, model.table(HOSTILE[0])):
        assert "&lt;script&gt;" in result._repr_html_() and "<script>" not in result._repr_html_()


@pytest.mark.parametrize("make", specimens.ALL)
def test_every_kind_of_model_draws_in_every_format(make):
    picture = make().draw("m.png")
    assert len(np.unique(Image.open("m.png").convert("L"))) > 1 or make is specimens.ising
    picture.save("m.pdf")
    assert Path("m.pdf").read_bytes().startswith(b"%PDF")
    assert parts(make()._repr_svg_(), "text") or parts(picture.svg, "image")


def test_the_textbook_notation():
    picture = ss.examples.unknown_mean(7).draw(evidence={"x": np.zeros(7)})
    assert {"N = 7", "σ² = 1", "μ"} <= set(words(picture))
    assert sorted(shape.get("fill") for shape in parts(picture.svg, "ellipse")) == [
        "#c9ced6",
        "white",
    ]
    graph = ss.DAG("a -> b -> c; a -> d")
    marked = graph.draw(highlight=graph.explain("a", "c")).dot
    assert [
        line.split(" [")[0].strip()
        for line in marked.splitlines()
        if "->" in line and "color" in line
    ] == ["n0 -> n1", "n1 -> n2"]


def test_a_large_model_shows_a_neighbourhood():
    edges = np.column_stack([np.arange(49_999), np.arange(1, 50_000)])
    chain = ss.MarkovNet(np.full(50_000, 2), [ss.Factors(edges, np.ones((2, 2)))])
    assert set(words(chain.draw(around=700, most_nodes=3))) == {
        "699",
        "700",
        "701",
        "3 of 50,000 nodes",
    }


def test_the_command_draws_models_and_graphs():
    assert "0.257" in sepset("draw", "fuel_gauge", "-e", "G=empty", "--bars").out
    assert sepset("draw", "a -> b <- c", "g.dot", "--path", "a", "c", "-e", "b").status == 0
    assert "penwidth=2.6" in Path("g.dot").read_text()
    assert "must end in" in sepset("draw", "asia", "a.bmp").err
