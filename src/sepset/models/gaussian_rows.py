"""A Gaussian or mixed network's answers for each row of a table."""

from typing import Any

import numpy as np
import pandas as pd

from sepset.cases.coding import categorical, code_column, label_index
from sepset.cases.column import Column
from sepset.cases.table import Table
from sepset.core.arrays import Bools, Floats
from sepset.core.errors import DataError, EvidenceError, TooLargeError
from sepset.core.labels import Labels
from sepset.core.normals import element_name
from sepset.core.options import check_memory
from sepset.exact.per_case import BEST, MARGINAL
from sepset.gaussian.cases import MixedCases, guesses
from sepset.gaussian.plan import groups_of, moments_in
from sepset.gaussian.solve import FILL, MOMENTS
from sepset.gaussian.template import DiscreteBlock, Template
from sepset.models.gaussian_findings import read_numbers, read_states
from sepset.models.rows import Answered, Rows, modes

MOST_COLUMNS = 100_000
_GLANCE = 64  # rows that show a column's scale


class GaussianRows(Rows):
    """A vector or a plate has a column for each element, such as "x[0]", or one of arrays."""

    def __init__(self, template: Template, max_memory: float) -> None:
        self.template, self.max_memory = template, check_memory(max_memory)
        is_small = template.scalar_count + template.discrete_count <= MOST_COLUMNS
        self._places: list[tuple[int, int | None]] = []  # a block, and one of its variables or all
        names = []
        for b in sorted(template.gaussians + template.discretes):
            block = template.blocks[b]
            if is_small or not block.shape:
                names += [element_name(block.name, index) for index in np.ndindex(block.shape)]
                self._places += [
                    (b, v) for v in range(template.spans[b].start, template.spans[b].stop)
                ]
            if block.shape:
                names.append(block.name)
                self._places.append((b, None))
        self.names = Labels(names, "the variables")

    def read(self, table: Table, weights: Any = None, skipped: int | None = None) -> MixedCases:
        template, rows = self.template, len(table)
        values = np.full((template.scalar_count, rows), np.nan)
        states = np.full((template.discrete_count, rows), -1)
        columns = table.match(self.names)
        scalars = self._scalar_columns(columns)
        if scalars:
            values[list(scalars.values())] = table.numbers(list(scalars))
        for variable, position in columns.items():
            if position in scalars:
                continue
            (b, own), column = self._places[variable], table.columns[position]
            block = template.blocks[b]
            is_discrete = isinstance(block, DiscreteBlock)
            target = states if is_discrete else values
            if own is not None:
                states[own] = self.column(variable, column).codes
                continue
            for row, cell in enumerate(column.cells):
                try:
                    if np.ndim(cell) or not pd.isna(cell):
                        found = (
                            read_states(block.name, block.states, cell, block.shape)
                            if is_discrete
                            else read_numbers(block.name, cell, block.shape)
                        )
                        target[template.spans[b], row] = found.ravel()
                except EvidenceError as error:
                    raise DataError(f"{table.place(row)}: {error}") from None
        if skipped is not None:
            labels, own = self._single(skipped)
            (values if labels is None else states)[own] = np.nan if labels is None else -1
        return MixedCases(values.T, states.T, table.weights(weights))

    def _scalar_columns(self, columns: dict[int, int]) -> dict[int, int]:
        """The scalar that each column of single numbers holds."""
        places = ((position, *self._places[variable]) for variable, position in columns.items())
        blocks = self.template.blocks
        return {
            p: own
            for p, b, own in places
            if own is not None and not isinstance(blocks[b], DiscreteBlock)
        }

    def _single(self, variable: int) -> tuple[Labels | None, int]:
        """Its states if it is discrete, and its number."""
        b, own = self._places[variable]
        if own is None:
            block = self.template.blocks[b]
            first = element_name(block.name, (0,) * len(block.shape))
            raise EvidenceError(f"{block.name!r} has many elements; ask for one, such as {first!r}")
        return getattr(self.template.blocks[b], "states", None), own

    def column(self, variable: int, column: Column) -> Any:
        if self._places[variable][1] is None:
            return column.cells
        if (states := self._single(variable)[0]) is None:
            return column.numbers()
        code_column(column, states, codes := np.empty(len(column.cells), np.int16))
        return categorical(codes, states)

    def posteriors(self, target: int, table: Table) -> Answered:
        states, own = self._single(target)
        found = None if self.template.discretes else self._by_regression(own, table)
        if found is None:
            found = self._posteriors(states, own, self.read(table, None, target))
        labels = ("mean", "variance") if states is None else states.values
        columns = label_index(labels, self.names.values[target])
        return pd.DataFrame(found, table.frame.index, columns, copy=False), np.isnan(found[:, 0])

    def _by_regression(self, own: int, table: Table) -> Floats | None:
        """Without gaps, the mean is linear in the columns, so a few cases fix it for all."""
        template, matched = self.template, table.match(self.names)
        scalars = self._scalar_columns(matched)
        is_plain = len(scalars) == len(matched) and template.is_noisy
        scalars = {position: scalar for position, scalar in scalars.items() if scalar != own}
        if not (is_plain and 0 < len(scalars) < len(table) / 4):
            return None
        numbers = table.numbers(list(scalars))
        if np.isnan(numbers.sum()):
            return None
        lows, steps = numbers[:, 0], np.abs(numbers[:, :_GLANCE]).max(1)
        steps[steps == 0] = 1
        values = np.full((1 + len(scalars), template.scalar_count), np.nan)
        values[:, list(scalars.values())] = lows + np.eye(len(values), len(lows), -1) * steps
        nothing = np.zeros((len(values), 0), np.int64)
        probes = self._posteriors(None, own, MixedCases(values, nothing, np.ones(len(values))))
        slopes = (probes[1:, 0] - probes[0, 0]) / steps
        found = np.empty((2, len(table)))
        found[0], found[1] = slopes @ numbers + (probes[0, 0] - slopes @ lows), probes[0, 1]
        return found.T

    def _posteriors(self, states: Labels | None, own: int, cases: MixedCases) -> Floats:
        found = np.empty((len(cases.weights), 2 if states is None else len(states)))
        for each in guesses(self.template, cases, self.max_memory):
            if states is None:
                plan = each.plan(groups_of(np.array([[own]]), True))
                shares = each.weighed()[0] if self.template.discretes else None
                solved = plan.run(
                    MOMENTS,
                    each.values,
                    each.owners,
                    each.states,
                    shares,
                    plan.slots(len(each.firsts)),
                )
                means, variances = moments_in(solved.slots, 1)
                found[each.rows] = np.column_stack([means, variances[:, 0]])
            else:
                found[each.rows] = self._state_shares(each, own)
        return found

    def _state_shares(self, each: Any, own: int) -> Floats:
        shares, logs = each.weighed()
        probs = each.discrete(MARGINAL, None, own).posteriors
        if (is_set := each.states[:, own] >= 0).any():
            probs[is_set] = np.eye(probs.shape[1])[each.states[is_set, own]]
        mixed = np.add.reduceat(probs * shares[:, None], each.firsts)
        mixed[logs == -np.inf] = np.nan
        return mixed

    def predictions(self, target: int, table: Table) -> Answered:
        (frame, barred), name = self.posteriors(target, table), self.names.values[target]
        if (states := self._single(target)[0]) is None:
            return pd.Series(frame.to_numpy()[:, 0], frame.index, name=name), barred
        return modes(name, states, frame.to_numpy(), table), barred

    def summaries(self, target: int, table: Table) -> Answered:
        (frame, barred), name = self.posteriors(target, table), self.names.values[target]
        if (states := self._single(target)[0]) is None:
            frame["variance"] **= 0.5
            return frame.set_axis(label_index([name, f"sd({name})"]), axis=1), barred
        best = modes(name, states, frame.to_numpy(), table)
        return pd.concat(
            [best, frame.set_axis([f"P({name}={s})" for s in states.values], axis=1)], axis=1
        ), barred

    def completions(self, table: Table) -> Answered:
        cases, barred = self.completed(self.read(table))
        given = table.match(self.names)
        whole = {b for b, own in map(self._places.__getitem__, given) if own is None}
        columns = {}
        for variable, (b, own) in enumerate(self._places):
            if (own is None) == (b in whole):
                columns[variable] = self._cells(cases, b, own)
        return self.with_columns(table, columns), barred

    def completed(self, cases: MixedCases) -> tuple[MixedCases, Bools]:
        """The most probable discrete states, and the continuous means that go with them."""
        barred = np.zeros(len(cases.weights), bool)
        for each in guesses(self.template, cases, self.max_memory):
            best = each.discrete(BEST) if self.template.discretes else None
            shares, logs = each.weighed(best and best.log_totals)
            kept, barred[each.rows] = each.keep(shares), logs == -np.inf
            is_possible = ~barred[each.rows, None]
            if best:
                np.copyto(cases.states[each.rows], best.filled.T[kept], where=is_possible)
            means = np.zeros_like(each.values)
            each.plan().run(FILL, each.values, each.owners, each.states, None, means.reshape(-1))
            np.copyto(cases.values[each.rows], means, where=np.isnan(each.values) & is_possible)
        return cases, barred

    def _cells(self, cases: MixedCases, b: int, own: int | None) -> Any:
        block, span = self.template.blocks[b], self.template.spans[b]
        if not isinstance(block, DiscreteBlock):
            return (
                cases.values[:, own]
                if own is not None
                else list(cases.values[:, span].reshape(-1, *block.shape))
            )
        if own is not None:
            return categorical(cases.states[:, own], block.states)
        return list(block.states.taken(cases.states[:, span].reshape(-1, *block.shape)))

    def frame(self, cases: MixedCases, index: Any) -> pd.DataFrame:
        """With a column for each element."""
        if self.template.scalar_count + self.template.discrete_count > MOST_COLUMNS:
            raise TooLargeError(
                f"a frame would have over {MOST_COLUMNS:,} columns; use sample_arrays"
            )
        singles = [v for v, (_, own) in enumerate(self._places) if own is not None]
        if self.template.discretes:
            frame = pd.DataFrame({v: self._cells(cases, *self._places[v]) for v in singles}, index)
        else:
            frame = pd.DataFrame(cases.values, index, copy=False)
        frame.columns = label_index([self.names.values[v] for v in singles])
        return frame

    def log_likelihoods(self, table: Table) -> Answered:
        logs = np.empty(len(table))
        for each in guesses(self.template, self.read(table), self.max_memory):
            logs[each.rows] = each.weighed()[1]
        return pd.Series(logs, table.frame.index, name="log_likelihood"), logs == -np.inf
