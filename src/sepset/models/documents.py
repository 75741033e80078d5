"""What every model has as a document: titles and positions, a file and a picture."""

import math
from collections.abc import Hashable, Mapping
from copy import copy
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

from sepset.core.annotations import Annotations
from sepset.core.errors import FormatError, ModelError
from sepset.core.labels import Labels

if TYPE_CHECKING:
    from sepset.draw.picture import Picture


class Document:
    _annotations = Annotations()

    @property
    def titles(self) -> dict[Hashable, str]:
        """The longer names that a file or `annotated` gave to some variables.

        >>> ss.examples.fuel_gauge().annotated(titles={"G": "Gauge"}).titles
        {'G': 'Gauge'}
        """
        return dict(self._annotations.titles)

    @property
    def positions(self) -> dict[Hashable, tuple[float, float]]:
        """Where a file or `annotated` placed some variables, in the file's own units.

        >>> ss.examples.fuel_gauge().annotated(positions={"G": (10, 20)}).positions
        {'G': (10.0, 20.0)}
        """
        return dict(self._annotations.positions)

    def annotated(
        self, *, titles: Mapping[Any, str] | None = None, positions: Mapping[Any, Any] | None = None
    ) -> Self:
        """The same model, with these titles and positions added.

        >>> ss.examples.fuel_gauge().annotated(titles={"B": "Battery"}).titles
        {'B': 'Battery'}
        """
        if not titles and not positions:
            return self
        names = Labels(self.variables, "the variables")  # type: ignore[attr-defined]
        texts, places = self.titles, self.positions
        for name, title in (titles or {}).items():
            texts[names.values[names.variable(name)]] = str(title)
        for name, position in (positions or {}).items():
            try:
                x, y = map(float, position)
            except (TypeError, ValueError):
                x = y = math.nan
            if not math.isfinite(x + y):
                raise ModelError(f"the position of {name!r} must be two numbers, not {position!r}")
            places[names.values[names.variable(name)]] = x, y
        return copy(self)._noted(Annotations(texts, places))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model in the format that the suffix names, gzipped if `.gz` follows.

        `.json` holds any model whole. `.bif`, `.xml`, `.net` and `.xdsl` hold Bayesian networks,
        and `.uai` and `.fg` any discrete model, by position. A failure leaves any old file whole.

        >>> ss.examples.unknown_mean().save("mean.json")
        """
        from sepset import formats

        formats.check_model_path(path)
        if formats.suffix_of(path) == ".json":
            from sepset.formats import json_models
            from sepset.models.storing import parts_of

            formats.write_text(path, json_models.text(*parts_of(self)))
        elif hasattr(type(self), "load_evidence"):
            formats.write_network(self._network, self._annotations, path)  # type: ignore[attr-defined]
        else:
            raise FormatError(f"{path}: a {type(self).__name__} is saved as .json")

    def draw(self, path: str | PathLike[str] | None = None, **options: Any) -> "Picture":
        """A picture, which a notebook shows, and which is saved if a `path` is given.

        `view` is "graph", "undirected", "factor_graph" or "junction_tree"; on a grid the default is
        "image". Nodes with `evidence` are shaded, and `bars=True` shows each posterior. `highlight`
        is some nodes, a Markov blanket, or the result of `graph.explain`. `parameters` maps labels
        to the nodes that they point at as dots. `titles=True` and `layout="saved"` use the file's
        own. Of a large model, at most `most_nodes` are shown, `around` some nodes.

        >>> "lung" in ss.examples.asia().draw("asia.svg", evidence={"xray": "yes"}, bars=True).svg
        True
        """
        from sepset.models.drawing import picture_of

        return picture_of(self, path, **options)

    def _repr_svg_(self) -> str:
        return self.draw().svg

    def _noted(self, annotations: Annotations) -> Self:
        self._annotations = annotations
        return self
