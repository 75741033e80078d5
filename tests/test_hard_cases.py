"""Small inputs on which other libraries underflow, hang or answer wrongly."""

import math
import tracemalloc

import numpy as np
import pytest
from pytest import approx

import sepset as ss

BINARY = [0, 1]
BASE = [ss.CPT("A", BINARY, [0.3, 0.7]), ss.CPT("B", BINARY, [[0.9, 0.1], [0.2, 0.8]], ["A"])]


def symmetric(stay):
    return [[stay, 1 - stay], [1 - stay, stay]]


def chain(length, stay, start=(0.5, 0.5)):
    steps = [ss.CPT(i, BINARY, symmetric(stay), [i - 1]) for i in range(1, length)]
    return [ss.CPT(0, BINARY, start), *steps]


def many_children(ones, zeros):
    rows = [[0.4, 0.6], [0.6, 0.4]]
    children = [ss.CPT(i, BINARY, rows, ["C"]) for i in range(ones + zeros)]
    evidence = {i: int(i < ones) for i in range(ones + zeros)}
    return ss.BayesNet([ss.CPT("C", BINARY, [0.5, 0.5]), *children]), evidence


def grid(side):
    cells = np.arange(side * side).reshape(side, side)
    across = np.column_stack([cells[:, :-1].ravel(), cells[:, 1:].ravel()])
    down = np.column_stack([cells[:-1].ravel(), cells[1:].ravel()])
    edges = ss.Factors(np.vstack([across, down]), [[2, 1], [1, 2]])
    return ss.MarkovNet(dict.fromkeys(range(side * side), BINARY), [edges])


def test_textbook_fuel_gauge():
    car = ss.examples.fuel_gauge()
    assert car.marginals()["G"]["empty"] == approx(0.315)
    assert car.marginals("G", {"F": "empty"})["G"]["empty"] == approx(0.81)
    assert car.marginals(evidence={"G": "empty"})["F"]["empty"] == approx(9 / 35)
    assert car.marginals(evidence={"G": "empty", "B": "flat"})["F"]["empty"] == approx(1 / 9)


def test_textbook_partition_function():
    field = ss.examples.z18()
    assert field.log_partition() == approx(math.log(18))
    assert field.joint(field.variables).probs.ravel() * 18 == approx([1, 2, 4, 2, 2, 4, 2, 1])


def test_two_thousand_findings():
    model, evidence = many_children(1001, 999)
    assert model.marginals("C", evidence)["C"][0] == approx(9 / 13)
    model, evidence = many_children(590, 610)
    assert model.most_probable(evidence=evidence).assignment["C"] == 1


def test_long_observed_chain():
    evidence = {i: i // 2 % 2 for i in range(5000)}
    assert ss.BayesNet(chain(5000, 0.9)).log_evidence(evidence) == approx(-6018.2545837, abs=1e-6)


def test_long_hidden_chain():
    copies = [ss.CPT(f"y{i}", BINARY, symmetric(0.8), [i]) for i in range(5000)]
    evidence = {f"y{i}": i // 2 % 2 for i in range(5000)}
    result = ss.BayesNet(chain(5000, 0.9) + copies).marginals(evidence=evidence)
    assert result[4999][0] == approx(0.1728698380717, abs=1e-12)


def test_likelihoods_that_cancel_beyond_the_range_of_doubles():
    rows = [[0.5, 0.5], [1 - 0.5e-100, 0.5e-100]]
    seen = [ss.CPT(f"y{i}", BINARY, rows if i < 5 else rows[::-1], [i]) for i in range(10)]
    model = ss.BayesNet(chain(10, 1, (0.3, 0.7)) + seen)
    result = model.marginals(evidence={f"y{i}": 1 for i in range(10)})
    assert result[9].probs == approx([0.3, 0.7])


def test_partition_function_beyond_the_range_of_doubles():
    edges = ss.Factors([(i, i + 1) for i in range(1999)], [[2000, 1000], [1000, 2000]])
    field = ss.MarkovNet(dict.fromkeys(range(2000), BINARY), [edges, ss.Factor([0], [1, 3])])
    assert field.marginals()[0].probs == approx([0.25, 0.75])
    assert field.log_partition() == approx(math.log(4) + 1999 * math.log(3000))


def test_conflicting_findings_are_named_even_when_screened_off():
    either = ss.CPT("C", BINARY, [[[1, 0], [0, 1]], [[0, 1], [0, 1]]], ["A", "B"])
    coins = [ss.CPT(name, BINARY, [0.5, 0.5]) for name in "ABE"]
    model = ss.BayesNet([*coins, either, ss.CPT("D", BINARY, symmetric(0.8), ["C"])])
    evidence = {"A": 0, "E": 1, "B": 0, "C": 1}
    assert model.log_evidence(evidence) == -math.inf
    for question in (model.marginals, model.most_probable, model.joint):
        with pytest.raises(ss.ImpossibleEvidenceError, match="A=0, B=0 and C=1 cannot hold"):
            question("D", evidence)
    with pytest.raises(ss.ImpossibleEvidenceError, match="A=0, B=0 and C=1 cannot hold"):
        model.sample(5, evidence)


def test_a_state_of_probability_zero():
    three = [0, 1, 2]
    model = ss.BayesNet(
        [
            ss.CPT("A", three, [0.5, 0.5, 0]),
            ss.CPT("B", three, np.eye(3), ["A"]),
            ss.CPT("C", three, np.eye(3), ["B"]),
            ss.CPT("D", BINARY, [[0.9, 0.1], [0.2, 0.8], [0.5, 0.5]], ["C"]),
        ]
    )
    assert model.marginals(evidence={"D": 1})["A"].probs == approx([1 / 9, 8 / 9, 0])


@pytest.mark.parametrize(
    "others",
    [
        [
            ss.CPT(0, BINARY, [0.5, 0.5]),
            ss.CPT(1, BINARY, symmetric(0.7), [0]),
            ss.CPT(2, ["x"], [1]),
        ],
        [ss.CPT("only", ["so"], [[[1], [1]], [[1], [1]]], ["A", "B"])],
    ],
)
def test_unconnected_and_one_state_variables(others):
    result = ss.BayesNet(BASE + others).marginals(evidence={"B": 1})
    assert result["A"].probs == approx([3 / 59, 56 / 59])
    assert result["B"].probs.tolist() == [0, 1]


def test_a_variable_in_no_factor_and_a_factor_given_twice():
    field = ss.MarkovNet({"A": BINARY, "free": [0, 1, 2]}, [ss.Factor(["A"], [1, 3])] * 2)
    assert field.marginals().probs == approx([0.1, 0.9, 1 / 3, 1 / 3, 1 / 3])
    assert field.log_partition() == approx(math.log(30))


def test_chain_of_ten_thousand():
    model = ss.BayesNet(chain(10_000, 1 - 1e-4))
    assert model.marginals(9999, {0: 0})[9999][1] == approx(0.4323323588, abs=1e-9)
    assert model.joint([9999, 0]).probs[1, 0] == approx(0.4323323588 / 2, abs=1e-9)


def test_noisy_or_of_forty_causes():
    causes = [ss.CPT(i, BINARY, [0.9, 0.1]) for i in range(40)]
    model = ss.BayesNet([*causes, ss.NoisyOr("y", ["off", "on"], dict.fromkeys(range(40), 0.2))])
    assert model.marginals()["y"]["off"] == approx(0.98**40)
    assert model.cost().cells < 1000
    best = model.most_probable(evidence={"y": "on"})
    assert sum(best.assignment[cause] for cause in range(40)) == 1
    assert math.exp(-best.energy) == approx(0.1 * 0.9**39 * 0.2)
    assert model.energy(best.assignment) == approx(best.energy)


def test_a_wide_grid_is_refused_before_allocating():
    field = grid(40)
    field.cost()  # compile first, which allocates
    tracemalloc.start()
    with pytest.raises(ss.TooLargeError, match=r"needs [\d.]+ [TP]B \(width 40\).* 4 GB"):
        field.marginals()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6


def test_cost_is_the_memory_used():
    field = grid(16)
    cost = field.cost()
    field.marginals()
    tracemalloc.start()
    field.marginals(max_memory=cost.bytes)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert cost.width == 16
    assert cost.bytes <= peak < 1.05 * cost.bytes


def test_a_partition_function_keeps_only_the_messages_in_use():
    field = grid(17)
    first = field.joint([0]).probs[0]
    small = field.cost().bytes / 8
    assert field.log_partition({0: 0}, max_memory=small) == approx(
        field.log_partition() + math.log(first)
    )


def test_the_three_senses_of_most_probable_differ():
    joint = np.array([[0.30, 0, 0], [0, 0.32, 0], [0.14, 0.10, 0.14]])
    c = np.full((3, 3, 2), 0.5)
    c[0, 0] = 0.9, 0.1
    factors = [ss.Factor(["A", "B"], joint), ss.Factor(["A", "B", "C"], c)]
    model = ss.MarkovNet({"A": range(3), "B": range(3), "C": BINARY}, factors)
    assert model.most_probable().assignment == {"A": 0, "B": 0, "C": 0}
    assert model.most_probable(["A", "B"]).assignment == {"A": 1, "B": 1}
    assert [model.marginals()[name].probs.argmax() for name in "AB"] == [2, 0]


def test_rounding_does_not_decide_ties():
    for tables in ([[0.1, 0.3], [0.3, 0.7], [0.7, 0.1]], [[0.3, 0.1], [0.7, 0.3], [0.1, 0.7]]):
        field = ss.MarkovNet({"x": ["first", "second"]}, [ss.Factor(["x"], t) for t in tables])
        assert field.most_probable().assignment == {"x": "first"}
