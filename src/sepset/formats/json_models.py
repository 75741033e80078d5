"""Models in JSON."""

import json
from collections.abc import Iterable

from sepset.core.errors import FormatError, ModelError
from sepset.core.network import Network
from sepset.formats.source import Parsed, Source


def read(source: Source) -> Parsed:
    from sepset.formats.gaussian_json import bnlearn_nodes, pgmpy_nodes

    try:
        content = json.loads(source.text)
        nodes = pgmpy_nodes(content) if "cpds" in content else bnlearn_nodes(content)
    except json.JSONDecodeError as error:
        raise source.error(error.pos, error.msg) from None
    except (ModelError, KeyError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise FormatError(f"{source.path}: this is not a Gaussian network: {error!r}") from None
    return Parsed(nodes, lambda name: source.line_at(source.text.rfind(f"{json.dumps(name)}: {{")))


def write(network: Network) -> Iterable[str]:
    raise FormatError("a discrete model is saved as .bif or .uai")
