"""Real networks and competition instances, against their reference answers."""

import corpus
import numpy as np
import pytest

import sepset as ss

pytestmark = corpus.needs_data

TOO_WIDE = {"2bitcomp_5.cnf", "linkage_11", "map_Grids_19", "map_wcsp_15", "pdb1i24"}


@pytest.mark.parametrize("name", corpus.names("networks"))
def test_networks(name):
    model = ss.load(corpus.file(f"networks/{name}.bif"))
    for case in corpus.answers(f"networks/{name}")["cases"]:
        result = model.marginals(evidence=case["evidence"])
        for variable, expected in case["marginals"].items():
            assert dict(result[variable]) == pytest.approx(expected, abs=1e-9)
        alone = model.marginals(variable, case["evidence"])
        assert dict(alone[variable]) == pytest.approx(expected, abs=1e-9)
        assert result.log_evidence == pytest.approx(case["log_evidence"], abs=1e-8)
        assert alone.log_evidence == pytest.approx(case["log_evidence"], abs=1e-8)
        best = model.most_probable(evidence=case["evidence"])
        assert best.energy == pytest.approx(-case["map_log_prob"], abs=1e-6)
        assert model.energy(best.assignment) == pytest.approx(best.energy, abs=1e-8)


@pytest.mark.parametrize("name", [n for n in corpus.names("uai") if n not in TOO_WIDE])
def test_competition_instances(name):
    model = ss.load(corpus.file(f"uai/{name}.uai"))
    expected = corpus.answers(f"uai/{name}")
    findings = corpus.file(f"uai/{name}.uai.evid")
    evidence = model.load_evidence(findings) if findings.exists() else {}
    assert evidence == {int(variable): state for variable, state in expected["evidence"].items()}

    if expected["log_z"] is not None:
        assert model.log_partition(evidence) == pytest.approx(expected["log_z"], abs=1e-8)
    else:
        assert model.log_partition(evidence) == pytest.approx(expected["official_log_z"], rel=1e-5)
    result = model.marginals(evidence=evidence)
    if expected["marginals"]:
        for variable, probs in expected["marginals"].items():
            np.testing.assert_allclose(result[int(variable)].probs, probs, atol=1e-9)
    else:
        published = np.array(corpus.file(f"uai/{name}.uai.MAR").read_text().split()[2:], float)
        ours = np.concatenate([[len(each), *each.probs] for each in result.values()])
        np.testing.assert_allclose(ours, published, atol=1e-6)
    best = model.most_probable(evidence=evidence)
    assert model.energy(best.assignment) == pytest.approx(best.energy, abs=1e-8)
    assert best.energy <= -expected["map_log_score"] + 1e-5


def test_marginal_map_is_at_least_the_published_one():
    model = ss.load(corpus.file("uai/map_Segmentation_12.uai"))
    query = corpus.file("uai/map_Segmentation_12.uai.query").read_text().split()[1:]
    best = model.most_probable(query)
    published = corpus.answers("uai/map_Segmentation_12")["published"]["mmap_log_score"]
    assert model.log_partition(best.assignment) == pytest.approx(-best.energy)
    assert -best.energy >= published - 1e-9


def test_both_forms_of_evidence_file():
    model = ss.load(corpus.file("uai/Pedigree_11.uai"))
    newer = model.load_evidence(corpus.file("uai/Pedigree_11.uai.evid"))
    assert len(newer) == 37
    assert model.load_evidence(corpus.file("uai/Pedigree_11.2010.evid")) == newer


def test_a_real_network_in_a_quarter_of_its_memory():
    model = ss.load(corpus.file("networks/barley.bif"))
    case = corpus.answers("networks/barley")["cases"][1]
    memory = model.cost(evidence=case["evidence"]).bytes / 4
    result = model.marginals(evidence=case["evidence"], max_memory=memory)
    for variable, expected in case["marginals"].items():
        assert dict(result[variable]) == pytest.approx(expected, abs=1e-9)


def test_booleans_select_the_states_that_spell_them():
    alarm = ss.load(corpus.file("networks/alarm.bif"))
    as_text = alarm.marginals(evidence={"HISTORY": "TRUE", "LVFAILURE": "FALSE"}).probs
    as_booleans = alarm.marginals(evidence={"HISTORY": np.True_, "LVFAILURE": False}).probs
    np.testing.assert_array_equal(as_text, as_booleans)
    assert alarm.most_probable().energy == pytest.approx(4.06651390997, abs=1e-7)


@pytest.mark.parametrize("name", sorted(TOO_WIDE))
def test_wide_instances_get_an_assignment_and_bounds(name):
    model = ss.load(corpus.file(f"uai/{name}.uai"))
    expected, budget = corpus.answers(f"uai/{name}"), {"max_memory": 1e7, "time_limit": 1}
    best = model.most_probable(method="auto", **budget)
    assert best.lower_bound <= -expected["map_log_score"] + 1e-6
    assert model.energy(best.assignment) == pytest.approx(best.energy)
    bounds = model.log_partition_bounds(**budget)
    assert -np.inf < bounds.lower <= (expected["official_log_z"] or bounds.lower) <= bounds.upper
