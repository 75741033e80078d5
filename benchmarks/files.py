"""Reading and writing model files beside pyAgrum, and reading tables beside pandas."""

import operator

from benchmarks.exact import load, plain_file
from benchmarks.harness import Contest, repeated

NETWORKS = ("alarm", "andes", "munin", "diabetes")
SUFFIXES = ("bif", "net", "bifxml", "xdsl", "uai")


def contests():
    for name in NETWORKS:
        peers = {"pyAgrum": repeated(agrum_reading, name, None)}
        yield Contest("load", name, repeated(our_reading, name, None), peers, operator.eq)
    for job, ours, theirs in (
        ("read", our_reading, agrum_reading),
        ("write", our_writing, agrum_writing),
    ):
        for name, suffix in ((name, suffix) for name in ("alarm", "munin") for suffix in SUFFIXES):
            peers = {"pyAgrum": repeated(theirs, name, suffix)}
            yield Contest(
                job, f"{name}.{suffix}", repeated(ours, name, suffix), peers, operator.eq, 60
            )
    for rows in (1_000, 500_000):
        peers = {
            f"pandas, {engine}": repeated(pandas_table, rows, engine) for engine in ("c", "pyarrow")
        }
        yield Contest(
            "read-cases", f"alarm, {rows:,}", repeated(our_table, rows), peers, operator.eq, 60
        )


def saved(name, suffix):
    """With no suffix, the published file."""
    if suffix is None:
        return plain_file(name)
    load(name).save(path := f"model.{suffix}")
    return path


def our_reading(name, suffix):
    import sepset as ss

    path = saved(name, suffix)
    return lambda: len(ss.load(path).variables)


def agrum_reading(name, suffix):
    import pyagrum as gum

    path = saved(name, suffix)
    return lambda: gum.loadBN(path).size()


def our_writing(name, suffix):
    model = load(name)
    return lambda: model.save(f"model.{suffix}")


def agrum_writing(name, suffix):
    import pyagrum as gum

    network = gum.loadBN(plain_file(name))
    return lambda: gum.saveBN(network, f"model.{suffix}")


def our_table(rows):
    import sepset as ss

    (alarm := load("alarm")).sample(rows, seed=0).to_csv("cases.csv", index=False)
    return lambda: ss.read_cases("cases.csv", alarm).shape


def pandas_table(rows, engine):
    import pandas as pd

    load("alarm").sample(rows, seed=0).to_csv("cases.csv", index=False)
    return lambda: pd.read_csv("cases.csv", dtype="category", engine=engine).shape
