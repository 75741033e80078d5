"""An analyst's questions, beside pyAgrum."""

from functools import partial

import numpy as np

from benchmarks.exact import load, plain_file
from benchmarks.harness import Contest

CALLS = 20
TARGET, STATE, FINDINGS = "HYPOVOLEMIA", "TRUE", {"BP": "LOW", "HRBP": "HIGH", "SAO2": "LOW"}


def contests():
    near = partial(np.allclose, atol=2e-3)
    yield Contest(
        "sensitivity", "alarm", our_derivatives, {"pyAgrum": agrum_derivatives}, near, target=100
    )
    yield Contest("observe", "alarm", our_ranking, {"pyAgrum": agrum_ranking}, near)


def our_derivatives():
    alarm = load("alarm")

    def call():
        found = alarm.sensitivity(TARGET, STATE, FINDINGS)
        return np.sort(np.concatenate(list(found.values()), axis=None))[-20:]

    yield from [call] * CALLS


def agrum_network():
    import pyagrum as gum

    return gum, gum.loadBN(str(plain_file("alarm")))


def agrum_derivatives():
    """One finite difference for each entry, with the rest of its row shrunk in proportion."""
    gum, network = agrum_network()

    def posterior():
        return gum.getPosterior(network, target=TARGET, evs=FINDINGS)[{TARGET: STATE}]

    def call():
        base, slopes = posterior(), []
        for node in network.nodes():
            table = network.cpt(node).toarray()
            for *row, state in np.ndindex(table.shape):
                step = 1e-7 if table[*row, state] < 0.5 else -1e-7
                others = np.where(np.arange(table.shape[-1]) == state, 0, table[*row] + 1e-200)
                moved = table.copy()
                moved[*row] -= step * others / others.sum()
                moved[*row, state] += step
                network.cpt(node).fillWith(moved.ravel().tolist())
                slopes.append((posterior() - base) / step)
            network.cpt(node).fillWith(table.ravel().tolist())
        return np.sort(slopes)[-20:]

    yield from [call] * 4


def our_ranking():
    alarm = load("alarm")
    yield from [lambda: alarm.next_observation(TARGET, FINDINGS)["information"].max()] * CALLS


def agrum_ranking():
    gum, network = agrum_network()

    def call():
        engine, found = gum.LazyPropagation(network), []
        engine.setEvidence(FINDINGS)
        for name in network.names() - {TARGET, *FINDINGS}:
            engine.eraseAllJointTargets()
            engine.addJointTarget({TARGET, name})
            joint = engine.jointPosterior({TARGET, name}).toarray() + 1e-300
            found.append((joint * np.log(joint / np.outer(joint.sum(1), joint.sum(0)))).sum())
        return max(found)

    yield from [call] * 5
