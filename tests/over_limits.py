"""Go past each stated limit, under caps on memory and time, and print what happens as JSON."""

import gzip
import json
import resource
import signal
import zipfile
from pathlib import Path

import numpy as np
import xlsxwriter
from PIL import Image

import sepset as ss
from sepset.explore.answers import Answers
from sepset.formats.images import read_image

SPARE_BYTES, SECONDS = 2 * 2**30, 30
COIN = [0, 1], [0.5, 0.5]


def load(name, text):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return ss.load(name)


def read(text):
    Path("cases.csv").write_text(text)
    return ss.read_cases("cases.csv")


def family(parents, states):
    labels = ", ".join(f"s{i}" for i in range(states))
    declared = (
        f"variable v{i} {{ type discrete [{states}] {{ {labels} }}; }}" for i in range(parents + 1)
    )
    above = ", ".join(f"v{i + 1}" for i in range(parents))
    return load("m.bif", f"{' '.join(declared)} probability (v0 | {above}) {{ default 1; }}")


def large_image():
    Image.new("1", (13_000, 13_000)).save("large.png")
    read_image(Path("large.png"))


def workbook(last_row, last_column):
    with xlsxwriter.Workbook("cases.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "a")
        sheet.write(last_row, last_column, "b")
    return "cases.xlsx"


def swollen_workbook():
    with zipfile.ZipFile(workbook(1, 0), "a") as archive:
        archive.writestr("padding", "")
        archive.getinfo("padding").file_size = 2_100_000_000
    ss.read_cases("cases.xlsx")


def nested_plates():
    node = ss.LinearGaussian("x")
    for depth in range(17):
        node = ss.Plate(depth, 1, [node])
    ss.GaussianNet([node])


def many_switches():
    steps = [
        ss.LinearGaussian(i, {i - 1: 1} if i else {}, {0: 0, 1: 1}, discrete_parents=[f"s{i}"])
        for i in range(30)
    ]
    ss.GaussianNet([*steps, *(ss.CPT(f"s{i}", *COIN) for i in range(30))]).marginals(0, {29: 1})


def wide_chain():
    later = [ss.CPT(i, [0, 1], np.eye(2), [ss.Previous(i)]) for i in range(13)]
    ss.Chain(later, [ss.CPT(i, *COIN) for i in range(13)]).marginals(length=2)


def many_separators():
    cycle = np.zeros(16)
    cycle[[0, 8, 12, 14, 1, 3, 7, 15]] = 1
    joint = ss.Factor(range(16), np.multiply.outer(cycle, np.ones(2**12)).reshape([2] * 16))
    ss.markov_properties(joint, ss.UndirectedGraph([(0, 1), (1, 2), (2, 3), (3, 0)], range(16)))


def coins(count):
    return ss.BayesNet([ss.CPT(i, *COIN) for i in range(count)])


def noisy_or(causes):
    effect = ss.NoisyOr("y", [0, 1], dict.fromkeys(range(causes), 0.1))
    return ss.BayesNet([*coins(causes).nodes, effect])


def lattice(side):
    return ss.GridMRF(np.zeros((side, side, 2)))


# Each attempt, under what its refusal must say.
ATTEMPTS = {
    "max_memory is 4 GB": lambda: lattice(40).marginals(method="exact"),
    "an exact answer on this grid": lambda: lattice(1000).marginals(method="exact"),
    "joint table of 40": lambda: coins(40).joint(range(40)),
    "sample_batches": lambda: coins(40).sample(10**9),
    "2,147,483,647 cells": lambda: ss.GridMRF(np.broadcast_to(0.0, (50_000, 50_000, 2))),
    "4,194,304 cells": lambda: ss.minimal_graph(coins(23)),
    "separators": many_separators,
    "500 MB": lambda: load("m.bif.gz", gzip.compress(b" " * 10**7) * 1000),
    "31 parents": lambda: family(32, 1),
    "134,217,728 entries": lambda: family(9, 10),
    "noisy node": lambda: noisy_or(40).save("m.bif"),
    "1,000,000": lambda: load("m.uai", "MARKOV 1 1000001 0"),
    "32 deep": lambda: load("m.net", "{" * 10**6),
    "64 deep": lambda: load("m.xml", "<a>" * 10**7),
    "entity": lambda: load("m.xml", '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>'),
    "nested too deeply": lambda: load("m.json", "[" * 10**6),
    "pixels": large_image,
    "1,024": lambda: ss.denoise(np.arange(2000).reshape(40, 50), kind="labels"),
    "at most 63": lambda: ss.GridMRF.fit(np.arange(100).reshape(10, 10)),
    "32,767": lambda: ss.BayesNet.fit("a", {"a": np.arange(40_000)}, keep="a"),
    "5,000 columns": lambda: ss.learn_structure({f"c{i}": ["a", "b"] for i in range(5001)}),
    "100,000 columns": lambda: read(
        ",".join(f"c{i}" for i in range(100_001)) + "\n" + "1," * 100_000 + "1"
    ),
    "4,194,304 characters": lambda: read("a,b\n" + "1,2\n" * 10**5 + "x" * 2 * 10**7),
    "1,000 bins": lambda: ss.BayesNet.fit("a", {"a": np.arange(5000) / 7}, bins=1001),
    "100,000,000": lambda: ss.read_cases(workbook(10**6, 10**4)),
    "2 GB": swollen_workbook,
    "16": nested_plates,
    "134,217,728": lambda: ss.examples.unknown_mean(10**10),
    "settings": many_switches,
    "4,096": wide_chain,
    "factors of this precision": lambda: ss.GaussianField.grid(
        (70,) * 3, ridge=1
    ).log_determinant(),
    "2,000": lambda: Answers(coins(2001), ""),
}


def outcome(attempt):
    signal.alarm(SECONDS)
    try:
        attempt()
    except ss.SepsetError as error:
        return {"refusal": str(error)}
    except (Exception, KeyboardInterrupt) as error:
        return {"fault": repr(error)}
    return {"fault": "it was not refused"}


if __name__ == "__main__":
    ss.learn_structure(ss.examples.asia().sample(10))  # so that libraries do not count to the cap
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + SPARE_BYTES,) * 2)
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    print(json.dumps({words: outcome(attempt) for words, attempt in ATTEMPTS.items()}))
