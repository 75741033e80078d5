"""An analyst's questions, against enumeration and finite differences."""

import json

import numpy as np
import oracle
import pytest
from command import sepset
from scipy.special import xlogy

import sepset as ss


def problem(seed):
    random = np.random.default_rng(seed)
    model, dense = oracle.random_network(random, ("plain", "zeros")[seed % 2], 6)
    case = model.sample(1, seed=seed).iloc[0]
    return model, dense, {v: int(case[v]) for v in (4, 5)}


@pytest.mark.parametrize("seed", range(12))
def test_information_and_effects_equal_enumeration(seed):
    model, dense, evidence = problem(seed)
    ranking = model.next_observation(0, evidence)
    assert sorted(ranking.index) == [1, 2, 3]
    assert (np.diff(ranking["information"]) <= 1e-12).all()
    for other in ranking.index:
        p = dense.given(evidence).joint([0, other])
        entropies = [xlogy(each, each).sum() for each in (p, p.sum(0), p.sum(1))]
        assert ranking["information"][other] == pytest.approx(
            entropies[0] - sum(entropies[1:]), abs=1e-10
        )
    effects, (four, five) = (
        model.finding_effects(0, evidence, 0),
        ({v: evidence[v]} for v in (4, 5)),
    )
    change = dense.given(evidence).joint([0])[0] - dense.given(five).joint([0])[0]
    conflict = dense.given(four).log_z() + dense.given(five).log_z() - dense.given(evidence).log_z()
    assert effects.loc[4, ["effect", "conflict"]].tolist() == pytest.approx(
        [change, conflict], abs=1e-10
    )


def test_findings_that_conflict_are_flagged():
    found = ss.examples.asia().finding_effects("tub", {"lung": "yes", "xray": "no", "asia": "no"})
    assert found["conflicting"].to_dict() == {"lung": True, "xray": True, "asia": False}


@pytest.mark.parametrize("seed", range(12))
def test_derivatives_equal_finite_differences_even_at_zeros(seed):
    model, dense, evidence = problem(seed)
    found, step = model.sensitivity(0, 0, evidence), 1e-8
    scopes = [[*model.parents(v), v] for v in range(6)]
    tables = [model.table(v).to_numpy().reshape(found[v].shape) for v in range(6)]
    assert found.probability == pytest.approx(dense.given(evidence).joint([0])[0], abs=1e-12)
    for v, table in enumerate(tables):
        for *row, state in np.ndindex(table.shape) if table.shape[-1] > 1 else ():
            change = step if table[*row, state] < 0.5 else -step
            others = np.where(np.arange(table.shape[-1]) == state, 0, table[*row] + 1e-200)
            moved = table.copy()
            moved[*row] -= change * others / others.sum()
            moved[*row, state] += change
            logs = map(oracle.log, [*tables[:v], moved.clip(0), *tables[v + 1 :]])
            after = (
                oracle.Dense(dense.sizes, zip(scopes, logs, strict=True))
                .given(evidence)
                .joint([0])[0]
            )
            assert found[v][*row, state] == pytest.approx(
                (after - found.probability) / change, abs=1e-5, rel=1e-4
            )


def test_the_tornado_has_exact_posteriors():
    car = ss.examples.fuel_gauge()
    [top] = car.sensitivity("F", "empty", {"G": "empty"}).top(1, 0.5)
    changed = ss.BayesNet(
        [car.node("B"), ss.CPT("F", ["empty", "full"], [0.15, 0.85]), car.node("G")]
    )
    assert top["raised"] == pytest.approx(changed.marginals("F", {"G": "empty"})["F"]["empty"])


def test_each_question_is_a_subcommand():
    assert (
        sepset("observe", "asia", "lung", "-e", "dysp=yes").out.splitlines()[1].startswith("either")
    )
    ran = sepset("effects", "asia", "lung", "yes", "-e", "xray=yes", "--json")
    assert json.loads(ran.out)["findings"][0]["without"] == pytest.approx(0.055)
    assert (
        "P(lung=yes | smoke=yes)" in sepset("sensitivity", "asia", "lung", "yes", "-o", "t.svg").out
    )
    assert "does not answer" in sepset("sensitivity", "z18", "x1", "0").err
