"""libDAI's factor graphs. A table lists its nonzero entries, the first variable fastest."""

import math
from collections.abc import Iterator

import numpy as np

from sepset.core.annotations import Annotations
from sepset.core.arrays import MOST_ENTRIES, Lists
from sepset.core.network import Network
from sepset.core.store import FactorStore
from sepset.core.variables import Variables
from sepset.formats.source import Parsed, Source
from sepset.formats.uai import MOST_STATES, Numbers, potentials


def read(source: Source) -> Parsed:
    numbers, sizes, scopes, tables, room = Numbers(source), dict[int, int](), [], [], MOST_ENTRIES
    for factor in range(numbers.integer("the number of factors", 1)):
        arity = numbers.integer("the size of a scope", 0, 32)
        scope = [numbers.integer("a variable's label", 0, 10**18) for _ in range(arity)]
        if len(set(scope)) < arity:
            raise numbers.error(numbers.next - 1, "this scope names a variable twice")
        for label in scope:
            least, most = (sizes[label],) * 2 if label in sizes else (1, MOST_STATES)
            sizes[label] = numbers.integer(f"the number of states of variable {label}", least, most)
        shape = [sizes[label] for label in scope]
        if (room := room - math.prod(shape)) < 0:
            raise numbers.error(
                numbers.next - 1, f"the tables have over {MOST_ENTRIES:,} entries in all"
            )
        table = np.zeros(math.prod(shape))
        for _ in range(numbers.integer(f"the number of entries of factor {factor}", 0, len(table))):
            index = numbers.integer(f"an index in factor {factor}", 0, len(table) - 1)
            table[index] = numbers.potentials(1, f"factor {factor}")[0]
        scopes.append(scope)
        tables.append(table.reshape(shape[::-1]).T)
    numbers.finish()
    if not sizes or sum(set(sizes.values())) > MOST_STATES:
        raise numbers.error(
            0, "the variables have too many states in all" if sizes else "there is no variable"
        )
    places = {label: place for place, label in enumerate(sorted(sizes))}
    states = {size: range(size) for size in sizes.values()}
    variables = Variables(places, [states[sizes[label]] for label in places])
    lists = Lists.of([[places[label] for label in scope] for scope in scopes])
    return Parsed(
        network=Network(variables, FactorStore.of_potentials(variables.sizes, lists, tables), False)
    )


def write(network: Network, _: Annotations) -> Iterator[str]:
    """Names that are rising whole numbers are kept, and others become positions."""
    names, sizes = network.variables.names.values, network.variables.sizes.tolist()
    is_numbered = (
        all(type(name) is int and 0 <= name < 10**18 for name in names)
        and (np.diff(np.array(names)) > 0).all()
    )
    labels = names if is_numbered else range(len(names))
    scopes = network.named_scopes.as_lists()
    alone = np.flatnonzero(network.named_factors_of.lengths() == 0).tolist()
    yield f"{len(scopes) + len(alone)}\n"
    for factor, scope in enumerate([*scopes, *([variable] for variable in alone)]):
        table = potentials(network, factor) if factor < len(scopes) else np.ones(sizes[scope[0]])
        entries = [
            f"{index} {value!r}\n" for index, value in enumerate(table.T.ravel().tolist()) if value
        ]
        yield f"\n{len(scope)}\n{' '.join(str(labels[v]) for v in scope)}\n"
        yield f"{' '.join(str(sizes[v]) for v in scope)}\n{len(entries)}\n{''.join(entries)}"
