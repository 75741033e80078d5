"""Subcommands as whole processes, beside the shortest script that does the job with a peer."""

import contextlib
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.exact import load, plain_file
from benchmarks.harness import Contest, repeated
from benchmarks.scaling import noisy_image

AGRUM = "import pyagrum as gum\n"
QUERY = f"""{AGRUM}network = gum.loadBN("model.bif")
engine = gum.LazyPropagation(network)
print({{name: engine.posterior(name).tolist() for name in network.names()}})"""
CONVERT = f'{AGRUM}gum.saveBN(gum.loadBN("model.bif"), "out.net")'
SAMPLE = f'{AGRUM}gum.generateSample(gum.loadBN("model.bif"), {{}}, "out.csv", with_labels=True)'
LEARN = f"""{AGRUM}gum.setNumberOfThreads(1)  # on more it can hang
gum.saveBN(gum.BNLearner("cases.csv").useSmoothingPrior().learnBN(), "out.bifxml")"""
PREDICT = f"""{AGRUM}import csv
engine = gum.LazyPropagation(gum.loadBN("model.bif"))
engine.addTarget("BP")
out = csv.writer(open("out.csv", "w"))
for row in csv.DictReader(open("cases.csv")):
    del row["BP"]
    engine.setEvidence(row)
    out.writerow(engine.posterior("BP").tolist())"""
DENOISE = """import maxflow, numpy as np
from PIL import Image
seen = np.array(Image.open("noisy.png"))
graph = maxflow.Graph[float]()
nodes = graph.add_grid_nodes(seen.shape)
graph.add_grid_edges(nodes, 2.0, maxflow.vonNeumann_structure(2, directed=True), symmetric=True)
graph.add_grid_tedges(nodes, 4.2 * ~seen, 4.2 * seen)
graph.maxflow()
Image.fromarray(graph.get_grid_segments(nodes)).save("out.png")"""
FIRST_RUNS = (
    "query model.bif",
    "sample model.bif -n 200000 -o out.csv",
    "predict model.bif cases.csv BP -o out.csv",
    "learn cases.csv -o out.json",
    "denoise noisy.png out.png",
)


def contests():
    def contest(subject, arguments, peer, script, network="alarm", rows=0, side=0, target=2):
        inputs = network, rows, side
        ours = repeated(
            process, [Path(sys.executable).with_name("sepset"), *arguments.split()], *inputs
        )
        peers = {peer: repeated(process, [sys.executable, "-c", script], *inputs)}
        return Contest("command", subject, ours, peers, lambda *_: True, 120, target=target)

    for name in ("alarm", "munin"):
        target = 0.5 if name == "alarm" else 2
        yield contest(
            f"query {name}", "query model.bif --json", "pyAgrum", QUERY, name, target=target
        )
        yield contest(
            f"convert {name}", "convert model.bif out.net", "pyAgrum", CONVERT, name, target=target
        )
    for rows in (1_000, 200_000):
        yield contest(
            f"sample {rows:,}",
            f"sample model.bif -n {rows} -o out.csv",
            "pyAgrum",
            SAMPLE.format(rows),
        )
        yield contest(
            f"learn {rows:,}", "learn cases.csv -o out.bifxml", "pyAgrum", LEARN, rows=rows
        )
    for rows in (1_000, 50_000):
        yield contest(
            f"predict {rows:,}",
            "predict model.bif cases.csv BP -o out.csv",
            "pyAgrum",
            PREDICT,
            rows=rows,
        )
    for side in (256, 4096):
        arguments = "denoise noisy.png out.png --beta 1 --eta 2.1"
        yield contest(f"denoise {side} x {side}", arguments, "PyMaxflow", DENOISE, side=side)
    for arguments in FIRST_RUNS:
        yield Contest("first-run", arguments, partial(first_runs, arguments), {}, None, 300)


def first_runs(arguments):
    """With an empty cache each time, so that what the job needs is compiled."""
    network = "munin" if arguments.startswith("query") else "alarm"
    command = [Path(sys.executable).with_name("sepset"), *arguments.split()]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for number in range(2):
            yield process(command, network, 50_000, 1024, SEPSET_CACHE_DIR=f"cache{number}")


def process(command, network, rows, side, **settings):
    from PIL import Image

    Path("model.bif").write_bytes(Path(plain_file(network)).read_bytes())
    if rows:
        load(network).sample(rows, seed=0).to_csv("cases.csv", index=False)
    if side:
        Image.fromarray(noisy_image(np.random.default_rng(0), side**2)).save("noisy.png")
    # pip writes bytecode when it installs.
    unset = "SEPSET_JIT", "PYTHONDONTWRITEBYTECODE"
    environment = {name: value for name, value in os.environ.items() if name not in unset}
    return lambda: (
        subprocess.run(
            command, env=environment | settings, capture_output=True, check=True, timeout=60
        ).returncode
    )
