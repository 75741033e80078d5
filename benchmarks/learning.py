"""Scoring and learning from tables, beside pyAgrum and R's bnlearn (`Rscript` on the path).

Every contender starts from the table in memory, but for pyAgrum's EM, which is timed without
reading its file.
"""

import subprocess
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.exact import load, plain_file
from benchmarks.harness import Contest, Timed

CALLS = 6
SCORED = {
    "alarm": (10_000, "HYPOVOLEMIA"),
    "andes": (1_000, "GOAL_57"),
    "munin": (200, "R_MEDD2_AMPR_EW"),
}


def contests():
    for name, (rows, _) in SCORED.items():
        peers = {"pyAgrum": partial(agrum_loop, name)}
        agree = partial(np.allclose, atol=1e-5)
        yield Contest(
            "predict",
            f"{name}, {rows:,}",
            partial(our_posteriors, name),
            peers,
            agree,
            200,
            target=50 if name == "alarm" else 5,
        )
    for name, rows in (("alarm", 100_000), ("andes", 20_000), ("hepar2", 5_000)):
        peers = {"bnlearn": partial(bnlearn, name, rows, "hc(d)", "score(x, d)")}
        ours = partial(our_search, name, rows)
        yield Contest(
            "search",
            f"{name}, {rows:,}",
            ours,
            peers,
            lambda a, b: a > b - 0.01,
            200,
            target=20 if rows > 5000 else 2,
        )
    for name, rows in (("alarm", 100_000), ("win95pts", 20_000)):
        peers = {"bnlearn": partial(bnlearn, name, rows, "pc.stable(d)", "narcs(x)")}
        ours = partial(our_pc, name, rows)
        yield Contest(
            "pc", f"{name}, {rows:,}", ours, peers, lambda a, b: abs(a - b) <= 3, 200, target=10
        )
    yield Contest(
        "em-step",
        "alarm, 5,000",
        our_step,
        {"pyAgrum": agrum_step},
        lambda *_: True,
        200,
        target=200,
    )
    for kind in ("category", "str"):
        peers = {
            "bnlearn": partial(bnlearn, "alarm", 100_000, "bn.fit(g, d)", "logLik(x, d)", kind)
        }
        yield Contest("fit", f"alarm, 100,000, {kind}", partial(our_fit, kind), peers, np.isclose)


def cases(name, rows, gaps=0.0):
    frame = load(name).sample(rows, seed=0).apply(lambda c: c.cat.remove_unused_categories())
    return frame.mask(np.random.default_rng(0).random(frame.shape) < gaps)


def scored_cases(name):
    rows, target = SCORED[name]
    return cases(name, rows, 0.3).drop(columns=target), target


def our_posteriors(name):
    model, (frame, target) = load(name), scored_cases(name)
    for _ in range(CALLS):
        yield lambda: model.predict_proba(frame, target).to_numpy()


def agrum_loop(name):
    import pyagrum as gum

    frame, target = scored_cases(name)
    engine = gum.LazyPropagation(gum.loadBN(str(plain_file(name))))
    engine.setNumberOfThreads(1)
    engine.addTarget(target)

    def call():
        found = []
        for row in frame.to_dict("records"):
            engine.setEvidence({k: v for k, v in row.items() if isinstance(v, str)})
            found.append(engine.posterior(target).tolist())
        return found

    yield from (call, call)


def timed(job, answer):
    started = time.perf_counter()
    result = job()
    return Timed(time.perf_counter() - started, answer(result))


def our_search(name, rows):
    import sepset as ss

    frame = cases(name, rows)
    for _ in range(CALLS):
        yield partial(
            timed, partial(ss.learn_structure, frame), partial(ss.structure_score, cases=frame)
        )


def our_pc(name, rows):
    import sepset as ss

    frame = cases(name, rows)
    for _ in range(CALLS):
        yield lambda: len(ss.learn_structure(frame, "pc").edges)


def our_fit(kind):
    import sepset as ss

    graph, frame = load("alarm").graph, cases("alarm", 100_000).astype(kind)
    for _ in range(20):
        yield lambda: ss.BayesNet.fit(graph, frame, prior=0).report.log_likelihood


def our_step():
    """A whole fit that stops after one step: reading, the start, and two E-steps."""
    alarm, frame = load("alarm"), cases("alarm", 5000, 0.1)
    warnings.simplefilter("ignore")
    for _ in range(CALLS):
        yield lambda: alarm.refit(frame, max_iterations=1).report.converged


def agrum_step():
    import pyagrum as gum

    network = gum.loadBN(str(plain_file("alarm")))
    with tempfile.TemporaryDirectory() as folder:
        cases("alarm", 5000, 0.1).to_csv(path := f"{folder}/cases.csv", index=False, na_rep="?")
        for _ in range(2):
            learner = gum.BNLearner(path, network, ["?"])
            learner.useEMWithRateCriterion(1e-4)
            learner.EMsetMaxIter(1)
            learner.useSmoothingPrior(0.01)
            yield lambda learner=learner: learner.learnParameters(network.dag()).size()


def bnlearn(name, rows, job, answer, kind="category"):
    """With text columns, the time includes making the factors that bnlearn needs."""
    with tempfile.TemporaryDirectory() as folder:
        cases(name, rows).to_csv(path := Path(folder, "cases.csv"), index=False)
        script = f"""suppressMessages(library(bnlearn)); options(warn = -1)
        g <- bn.net(read.bif("{plain_file(name)}"))
        text <- read.csv("{path}", colClasses = "character", check.names = FALSE)
        d <- as.data.frame(lapply(text, factor), check.names = FALSE)
        for (i in 1:{12 if "fit" in job else 2}) {{ began <- Sys.time()
            if ("{kind}" == "str") d <- as.data.frame(lapply(text, factor), check.names = FALSE)
            x <- {job}; took <- as.numeric(Sys.time() - began, units = "secs")
            cat(took, sprintf("%.4f", {answer}), "\\n") }}"""
        lines = subprocess.check_output(["Rscript", "-e", script], text=True).splitlines()
    for line in lines:
        yield partial(Timed, *map(float, line.split()))
