"""A network with plates as checked arrays, and its unrolling into scalars."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sepset.core.arrays import NO_INTS, Floats, Ints, Lists, offsets
from sepset.core.labels import Labels
from sepset.core.store import FactorStore
from sepset.gaussian.system import VARIANCE, System
from sepset.graph.elimination import Structure
from sepset.graph.ordering import quick_order

_SINGULAR = 1e-13  # a variance that is this share of the whole is left by rounding


@dataclass(frozen=True, eq=False)
class Block:
    """A node with all its copies, which are numbered in C order over its `plates`."""

    name: Hashable
    plates: tuple[Hashable, ...]
    copies: tuple[int, ...]
    event: tuple[int, ...]
    parents: tuple[int, ...]

    @cached_property
    def count(self) -> int:
        return math.prod(self.copies)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.copies + self.event

    @property
    def width(self) -> int:
        return self.event[0] if self.event else 1


@dataclass(frozen=True, eq=False)
class GaussianBlock(Block):
    """Arrays start with an axis for copies and one for the switches' states; either may be 1."""

    switches: tuple[int, ...]
    intercept: Floats  # (..., width)
    coefficients: tuple[Floats, ...]  # (..., width, parent's width), or (..., width) by element
    variance: Floats  # (..., 1), (..., width) or (..., width, width)

    @property
    def is_correlated(self) -> bool:
        return self.variance.ndim == 4

    def matrices(self) -> list[Floats]:
        """The coefficients, with those by element as diagonal matrices if the noise mixes them."""
        spread = np.eye(self.width) if self.is_correlated else 1.0
        return [c if c.ndim == 4 else c[..., None] * spread for c in self.coefficients]


@dataclass(frozen=True, eq=False)
class DiscreteBlock(Block):
    states: Labels
    table: Floats | None  # (copies or 1, *parents' states, own); None if a Dirichlet gives it


@dataclass(frozen=True, eq=False)
class DirichletBlock(Block):
    concentration: Floats  # (copies or 1, width)


class Template:
    """Scalars and discrete variables are numbered apart, block after block and copy after copy."""

    def __init__(self, blocks: list[Any], names: Labels | None = None) -> None:
        self.blocks = blocks
        self.names = names or Labels([block.name for block in blocks], "the variables")
        self.gaussians = [b for b, each in enumerate(blocks) if isinstance(each, GaussianBlock)]
        self.discretes = [b for b, each in enumerate(blocks) if isinstance(each, DiscreteBlock)]
        self.dirichlets = [b for b, each in enumerate(blocks) if isinstance(each, DirichletBlock)]
        self.cache: dict[str, Any] = {}
        self.spans = [slice(0)] * len(blocks)
        totals = []
        for kind in (self.gaussians, self.discretes):
            total = 0
            for b in kind:
                self.spans[b] = slice(total, total := total + blocks[b].count * blocks[b].width)
            totals.append(total)
        self.scalar_count, self.discrete_count = totals

    def ids(self, block: int, seen_from: int | None = None) -> Ints:
        """A row of variables for each copy of the block, or for each copy of a child."""
        own, span = self.blocks[block], self.spans[block]
        ids = np.arange(span.start, span.stop).reshape(own.count, own.width)
        if seen_from is None or own.count == self.blocks[seen_from].count:
            return ids
        return ids.repeat(self.blocks[seen_from].count // max(own.count, 1), 0)

    def above(self, block: int) -> tuple[int, ...]:
        return self.blocks[block].parents + getattr(self.blocks[block], "switches", ())

    @cached_property
    def scalars_by_name(self) -> dict[Hashable, int]:
        """The Gaussian blocks that are one number."""
        return {self.blocks[b].name: b for b in self.gaussians if not self.blocks[b].shape}

    @cached_property
    def is_noisy(self) -> bool:
        """Without switches, whether no scalar has a variance of zero, so that all is possible."""
        return bool(self.system.pool[self.system.bases + VARIANCE].all())

    @cached_property
    def sizes(self) -> Ints:
        """Of the discrete variables."""
        blocks = [self.blocks[b] for b in self.discretes]
        return np.array([len(b.states) for b in blocks], np.int64).repeat([b.count for b in blocks])

    @cached_property
    def order(self) -> Ints:
        """For eliminating the scalars: inner plates first, so that copies never meet."""
        scopes = Lists.of([[*self.blocks[b].parents, b] for b in self.gaussians])
        sizes = np.zeros(len(self.blocks), np.int64)
        sizes[self.gaussians] = 2
        depths = np.array([len(block.plates) for block in self.blocks])
        structure = Structure(scopes, np.ones(scopes.length, bool), sizes)
        order = quick_order(structure, depths.max() - depths, math.inf).order.tolist()
        return np.concatenate([NO_INTS, *(self.ids(b) for b in order)], axis=None)

    @cached_property
    def system(self) -> System:
        parts: list[list[Any]] = [[NO_INTS] for _ in range(6)]
        pools = [np.zeros(0)]
        used = 0
        for b in self.gaussians:
            pools.append(numbers := _numbers(self.blocks[b]))
            for part, piece in zip(parts, self._equations(b, numbers, used), strict=True):
                part.append(piece)
            used += numbers.size
        lengths, items, bases, counts, switches, strides = (
            np.concatenate(part, axis=None) for part in parts
        )
        return System(
            Lists(offsets(lengths), items),
            bases,
            Lists(offsets(counts), switches),
            strides,
            np.concatenate(pools, axis=None),
        )

    def members(self, b: int) -> Ints:
        """By copy and element: the terms, and then the element or, if correlated, all of them."""
        block, own = self.blocks[b], self.ids(b)
        width, terms = block.width, []
        for parent, coefficient in zip(block.parents, block.coefficients, strict=True):
            ids = self.ids(parent, b)
            by_element = coefficient.ndim == 3 and not block.is_correlated
            terms.append(ids[..., None] if by_element else ids[:, None].repeat(width, 1))
        last = own[:, None].repeat(width, 1) if block.is_correlated else own[..., None]
        return np.concatenate([*terms, last], 2)

    def _equations(self, b: int, numbers: Floats, used: int) -> tuple[Ints, ...]:
        block, own, members = self.blocks[b], self.ids(b), self.members(b)
        count, width = own.shape
        if block.is_correlated:  # an element also depends on those before it
            lengths = members.shape[2] - width + 1 + np.arange(width)
            members = members[:, np.arange(members.shape[2]) < lengths[:, None]]
        else:
            lengths = np.full(width, members.shape[2])
        copy_step, state_step, element_step = (
            np.array(numbers.shape[1:])[::-1].cumprod()[::-1]
        ).tolist()
        bases = used + element_step * np.arange(width)
        bases = bases + (copy_step if len(numbers) > 1 else 0) * np.arange(count)[:, None]
        lengths = np.tile(lengths, count) if count != 1 else lengths
        if not block.switches:
            return lengths, members, bases, np.zeros(own.size, np.int64), NO_INTS, NO_INTS
        sizes = [len(self.blocks[switch].states) for switch in block.switches]
        strides = [
            state_step * math.prod(sizes[i + 1 :]) * (numbers.shape[1] > 1)
            for i in range(len(sizes))
        ]
        switches = np.hstack([self.ids(switch, b) for switch in block.switches]).repeat(width, 0)
        return (
            lengths,
            members,
            bases,
            np.full(own.size, len(sizes)),
            switches,
            np.tile(strides, own.size),
        )

    def discrete_store(self, tables: dict[int, Floats]) -> FactorStore:
        """Factor v is the table of discrete variable v. `tables` has those that blocks lack."""
        arities, scopes, table_of, lengths = [NO_INTS], [NO_INTS], [NO_INTS], [NO_INTS]
        pool, used = [np.zeros(0)], 0
        for b in self.discretes:
            block = self.blocks[b]
            table, parents = (
                (tables[b], ()) if block.table is None else (block.table, block.parents)
            )
            scopes.append(np.hstack([self.ids(each, b) for each in (*parents, b)]))
            arities.append(np.full(block.count, len(parents) + 1))
            table_of.append(used + np.arange(block.count) * len(table) // max(block.count, 1))
            lengths.append(np.full(len(table), math.prod(table.shape[1:])))
            pool.append(table)
            used += len(table)
        return FactorStore(
            self.sizes,
            Lists(offsets(np.concatenate(arities)), np.concatenate(scopes, axis=None)),
            np.concatenate(table_of),
            offsets(np.concatenate(lengths)),
            np.concatenate(pool, axis=None),
            np.zeros(used, bool),
        )


def _numbers(block: GaussianBlock) -> Floats:
    """By copy, state, element and then number, with correlated noise made independent."""
    slopes = block.matrices()
    parts = [block.intercept[..., None], block.variance[..., None], *slopes]
    if block.is_correlated:
        unmix, variances = decorrelated(block.variance)
        parts = [unmix @ parts[0], variances[..., None], *(unmix @ each for each in slopes)]
        parts.append(np.eye(block.width) - unmix)
    lead = max(len(part) for part in parts), max(part.shape[1] for part in parts)
    numbers = np.empty((*lead, block.width, sum(part.shape[3] for part in parts)))
    column = 0
    for part in parts:
        numbers[..., column : (column := column + part.shape[3])] = part
    return numbers


def decorrelated(covariance: Floats) -> tuple[Floats, Floats]:
    """A unit lower triangle M and variances D, of which some may be 0, with M C M' = diag(D)."""
    size, rest = covariance.shape[-1], covariance.copy()
    unmix = np.broadcast_to(np.eye(size), covariance.shape).copy()
    variances = np.empty(covariance.shape[:-1])
    for i in range(size):
        is_left = rest[..., i, i] > _SINGULAR * covariance[..., i, i]
        variances[..., i] = rest[..., i, i] * is_left
        slopes = (
            rest[..., i + 1 :, i, None]
            / np.where(is_left, rest[..., i, i], np.inf)[..., None, None]
        )
        rest[..., i + 1 :, i:] -= slopes * rest[..., None, i, i:]
        unmix[..., i + 1 :, : i + 1] -= slopes * unmix[..., None, i, : i + 1]
    return unmix, variances
