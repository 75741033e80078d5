"""Answers about structure, in forms that print as a person would write them."""

import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sepset.core.text import shown

Names = tuple[Hashable, ...]

_MOST_REASONS = 30
_LATEX = {
    "\\": r"\textbackslash{}",
    "^": r"\^{}",
    "~": r"\~{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


def in_words(names: Sequence[Any]) -> str:
    """Such as "a, b and c"."""
    words = [shown(name) for name in names]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]])) or "nothing"


def _set(names: Names) -> str:
    return shown(names[0]) if len(names) == 1 else f"{{{', '.join(map(shown, names))}}}"


class Independence(NamedTuple):
    """The statement that `a` and `b` are independent given `given`.

    >>> print(ss.DAG("a -> b -> c").local_independences()[0])
    c ⊥ a | b
    """

    a: Names
    b: Names
    given: Names = ()

    def __str__(self) -> str:
        return f"{_set(self.a)} ⊥ {_set(self.b)}" + (f" | {_set(self.given)}" if self.given else "")


class Step(NamedTuple):
    """A node's `role` between two neighbours on a path: chain, fork, collider, or a plain link.

    `opened_by` is the observed node that opens a collider: itself, or a descendant.
    """

    node: Hashable
    role: str
    picture: str  # such as "a -> c <- b"
    opened_by: Hashable | None = None
    way_down: Names = ()


@dataclass(frozen=True, repr=False)
class Separation:
    """Whether two sets are separated, which is also its truth value, and why.

    If they are not, `path` is an open path and `steps` has its inner nodes. If they are, `steps`
    has the places at which all paths are blocked.

    >>> ss.DAG("B -> G <- F").explain("B", "F", given=["G"])
    B and F are not d-separated given G: the path B -> G <- F is open.
    G is a collider (B -> G <- F) and is observed, so it lets the path through.
    """

    statement: Independence
    separated: bool
    directed: bool
    path: Names
    picture: str
    steps: tuple[Step, ...]

    def __bool__(self) -> bool:
        return self.separated

    def __repr__(self) -> str:
        a, b, given = self.statement
        verb = "not " * (not self.separated) + "d-" * self.directed + "separated"
        claim = f"{_set(a)} and {_set(b)} are {verb} given {in_words(given)}"
        if not self.separated:
            reason = (
                f"the path {self.picture} is open"
                if self.steps
                else f"they share the edge {self.picture}"
            )
        elif self.steps:
            reason = "every path between them is blocked"
            reason += " at one of these places" * (len(self.steps) > 1)
        else:
            reason = "no path joins them"
        sentences = [self._sentence(step) for step in self.steps[:_MOST_REASONS]]
        if len(self.steps) > _MOST_REASONS:
            sentences.append(f"Likewise at {len(self.steps) - _MOST_REASONS:,} more nodes.")
        return "\n".join([f"{claim}: {reason}.", *sentences])

    def _sentence(self, step: Step) -> str:
        role = {"chain": "the middle of a chain", "link": "on the way"}.get(
            step.role, f"a {step.role}"
        )
        if step.role != "collider":
            fact = "is observed" if self.separated else "is not observed"
        elif self.separated:
            fact = "neither it nor any of its descendants is observed"
        elif len(step.way_down) > 1:
            way = " -> ".join(map(shown, step.way_down))
            fact = f"its descendant {shown(step.opened_by)} is observed ({way})"
        else:
            fact = "is observed"
        effect = "blocks the path" if self.separated else "lets the path through"
        return f"{shown(step.node)} is {role} ({step.picture}) and {fact}, so it {effect}."


@dataclass(frozen=True, repr=False)
class Verdict:
    """True or false in an `if`, with the `reason` in words, and a `counterexample` if false.

    >>> bool(ss.DAG("x <- z -> y; x -> y").check_adjustment("x", "y", given="z"))
    True
    """

    holds: bool
    reason: str
    counterexample: Any = None

    def __bool__(self) -> bool:
        return self.holds

    def __repr__(self) -> str:
        return self.reason


class Blanket(frozenset[Hashable]):
    """A Markov blanket: a set, whose members are also told apart by their relation to `node`.

    >>> ss.DAG("a -> x -> c <- b").markov_blanket("x")
    The Markov blanket of x is a, c and b.
    parents: a
    children: c
    co-parents: b
    """

    node: Hashable
    members: Names  # in the graph's order
    parents: Names = ()
    children: Names = ()
    co_parents: Names = ()  # the children's other parents, even those that are in a role above

    def __repr__(self) -> str:
        roles = {"parents": self.parents, "children": self.children, "co-parents": self.co_parents}
        lines = [
            f"{role}: {', '.join(map(shown, names))}" for role, names in roles.items() if names
        ]
        whole = in_words(self.members) if self else "empty"
        return "\n".join([f"The Markov blanket of {shown(self.node)} is {whole}.", *lines])


@dataclass(frozen=True, repr=False)
class JunctionTree:
    """Maximal `cliques`, joined into one tree by `edges`, which are pairs of their positions.

    >>> ss.DAG("a -> b -> c").junction_tree()
    JunctionTree: width 1
    {a, b} - {b} - {b, c}
    """

    cliques: tuple[Names, ...]
    edges: tuple[tuple[int, int], ...]

    @property
    def separators(self) -> tuple[Names, ...]:
        """What the two cliques of each edge share.

        >>> ss.UndirectedGraph("a - b - c").junction_tree().separators
        (('b',),)
        """
        pairs = ((self.cliques[i], set(self.cliques[j])) for i, j in self.edges)
        return tuple(tuple(name for name in first if name in second) for first, second in pairs)

    @property
    def width(self) -> int:
        """The size of the largest clique, less one.

        >>> ss.UndirectedGraph("a - b - c").junction_tree().width
        1
        """
        return max(map(len, self.cliques), default=0) - 1

    def __repr__(self) -> str:
        def braced(*groups: Names) -> str:
            return " - ".join(f"{{{', '.join(map(shown, names))}}}" for names in groups)

        rows = zip(self.edges[:_MOST_REASONS], self.separators, strict=False)
        lines = [braced(self.cliques[i], shared, self.cliques[j]) for (i, j), shared in rows]
        more = [f"... and {len(self.edges) - len(lines):,} more edges"] * (
            len(self.edges) > len(lines)
        )
        return "\n".join(
            [f"JunctionTree: width {self.width}", *(lines or [braced(*self.cliques)]), *more]
        )


class Factorization(str):
    r"""A product of factors as text. `latex` has it for typesetting, as a notebook shows it.

    >>> product = ss.DAG("x1 -> x2").factorization()
    >>> print(product, product.latex, sep="; ")
    p(x1) p(x2|x1); p(x_{1})\, p(x_{2} \mid x_{1})
    """

    latex: str

    @classmethod
    def _of_families(cls, families: Iterable[Sequence[Hashable]]) -> "Factorization":
        """From each node's parents followed by itself."""
        terms = [(family[-1], family[:-1]) for family in families]
        product = cls(
            " ".join(
                f"p({shown(v)}{'|' * bool(above)}{','.join(map(shown, above))})"
                for v, above in terms
            )
        )
        product.latex = r"\, ".join(
            "p({})".format(r" \mid ".join(filter(None, [_latex([v]), _latex(above)])))
            for v, above in terms
        )
        return product

    @classmethod
    def _of_scopes(cls, scopes: Iterable[Sequence[Hashable]]) -> "Factorization":
        terms = list(enumerate(scopes, 1))
        product = cls(
            " ".join(["(1/Z)", *(f"f{i}({','.join(map(shown, scope))})" for i, scope in terms)])
        )
        product.latex = r"\, ".join(
            [r"\frac{1}{Z}", *(f"f_{{{i}}}({_latex(scope)})" for i, scope in terms)]
        )
        return product

    def _repr_latex_(self) -> str:
        return f"${self.latex}$"


def _latex(names: Sequence[Hashable]) -> str:
    def one(name: str) -> str:
        if found := re.fullmatch(r"([A-Za-z])_?([0-9]*)", name):
            return f"{found[1]}_{{{found[2]}}}" if found[2] else name.replace("_", r"\_")
        escaped = "".join(_LATEX.get(c) or "\\" * (c in "#$%&_{}") + c for c in name)
        return rf"\text{{{escaped}}}"

    return ", ".join(one(shown(name)) for name in names)
