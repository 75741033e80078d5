"""Run a structure search on continuous or mixed cases."""

import math
from collections.abc import Sequence

import numpy as np

from sepset.cases.partitions import Partitions
from sepset.core.errors import DataError, OptionError
from sepset.core.options import MAX_MEMORY
from sepset.core.random import generator, new_key
from sepset.exact.per_case import DRAW
from sepset.gaussian.cases import MixedCases, guesses, stacked_mixed
from sepset.gaussian.solve import FILL
from sepset.gaussian.template import Template
from sepset.learn.gaussian_scores import GaussianScorer
from sepset.learn.mixtures import blank_template, estimate_template
from sepset.learn.scores import Parents, Scorer
from sepset.learn.structure import ROUGHLY, Round, Search, copies_to_draw


def search_mixed(search: Search, cases: MixedCases, blank: Template) -> list[Parents]:
    """`blank` has no arcs, and its continuous nodes come first."""
    if search.score == "bdeu":
        raise OptionError("the score 'bdeu' is for discrete variables; use 'bic' or 'aic'")
    if blank.discretes and search.method != "tabu":
        raise OptionError("only the method 'tabu' takes both discrete and continuous columns")

    def scorer(complete: MixedCases) -> Scorer:
        return GaussianScorer(complete, blank.sizes, search.own_score)

    if (is_whole := cases.complete_rows()).all():
        return search.run(scorer(cases))
    if search.method not in ("tabu", "chow_liu"):
        raise DataError("continuous columns with gaps need the method 'tabu' or 'chow_liu'")
    gappy, random = cases.taken(~is_whole), generator(search.seed)
    gappy = gappy.taken(np.lexsort((*gappy.values.T, *gappy.states.T)))
    rows, weights = copies_to_draw(gappy.weights)
    copies = gappy.taken(rows)._replace(weights=weights)
    states = [getattr(block, "states", None) for block in blank.blocks]

    def fitted(families: Sequence[Parents]) -> Round:
        start = blank_template(blank.names, states, families)
        fit, _ = estimate_template(start, Partitions([cases]), 1.0, ROUGHLY, True)
        free = sum(_parameters(start, b) for b in range(len(states)))
        return (
            fit.log_likelihood,
            free,
            lambda: scorer(
                stacked_mixed([cases.taken(is_whole), _drawn(fit.model, copies, random)])
            ),
        )

    first = fitted(search.limits.least())[2]()
    return search.structural_em(search.run(first), first, fitted)


def _parameters(template: Template, b: int) -> int:
    block = template.blocks[b]
    if b in template.discretes:
        return block.table.size - block.table.size // len(block.states)
    return (len(block.parents) + 2) * math.prod(
        len(template.blocks[s].states) for s in block.switches
    )


def _drawn(template: Template, cases: MixedCases, random: "np.random.Generator") -> MixedCases:
    values, states = cases.values.copy(), cases.states.copy()
    for each in guesses(template, cases, MAX_MEMORY):
        if template.discretes:
            shares, _ = each.weighed()
            each.keep(shares / random.exponential(size=len(shares)))
            states[each.rows] = each.discrete(DRAW, key=new_key(random)).filled.T
        noise = random.standard_normal(each.values.shape)
        each.plan().run(FILL, each.values, each.owners, each.states, None, noise.reshape(-1))
        values[each.rows] = np.where(np.isnan(each.values), noise, each.values)
    return MixedCases(values, states, cases.weights)
