"""Prepare the package for the API reference."""

import re

import griffe

import sepset


class Reference(griffe.Extension):
    def on_instance(self, *, obj, **_):
        """Mark examples as code, which Markdown would take for quotations."""
        if obj.docstring:
            fenced = re.sub(r"(?m)^>>> .*(?:\n.+)*", "```pycon\n\\g<0>\n```", obj.docstring.value)
            obj.docstring.value = fenced

    def on_package(self, *, pkg, **_):
        """The public names are imported lazily, so the source alone does not show them."""
        pkg.exports = sepset.__all__
        for name in sepset.__all__:
            value = getattr(sepset, name)
            path = value.__name__ if name == "examples" else f"{value.__module__}.{name}"
            pkg.set_member(name, griffe.Alias(name, path))
