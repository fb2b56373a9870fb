from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any, Protocol

from tensorgraft import _native
from tensorgraft._errors import InvalidArgumentError
from tensorgraft._native import Graph, Node, Picture, Value
from tensorgraft._profile import Profile
from tensorgraft._reports import QuantizeReport
from tensorgraft._settings import as_flag

if TYPE_CHECKING:
    from tensorgraft._native import _Source


class _Pipeline(Protocol):
    """What `flow.Pipeline` offers to `draw`. Those who have no pipeline need not import it."""

    def _picture(self, around: str, depth: int, unfold: bool) -> Picture: ...


def draw(
    subject: Graph | _Source | _Pipeline,
    *,
    around: str | Node | Value | None = None,
    depth: int = 2,
    unfold: bool = False,
    against: Graph | _Source | None = None,
    profile: Profile | None = None,
    errors: QuantizeReport | None = None,
) -> Picture:
    """A picture of a model or a pipeline, to `save` or to show in a notebook.

    `around` keeps only what lies within `depth` wires before and after one node, value or stage. `unfold`
    opens every body and block. A model is coloured by what has changed `against` an earlier one, by the
    times in a `profile` of it, or by each layer's share of the `errors` that `quantize` reported; a pipeline
    by how long its stages have been busy.
    """
    name = around.path if isinstance(around, Node) else around.name if isinstance(around, Value) else around
    if name is not None and (not isinstance(name, str) or not name):
        raise InvalidArgumentError(f"around must be a name, a Node or a named Value but is {around!r}")
    if not hasattr(depth, "__index__") or not 0 <= depth < 2**31:
        raise InvalidArgumentError(f"depth must be a count of wires but is {depth!r}")
    if not isinstance(profile, Profile | None):
        raise InvalidArgumentError(f"profile must come from Session.profile but is {profile!r}")
    if against is not None and profile is not None:
        raise InvalidArgumentError("profile and against both set the colours; give one of them")
    if not isinstance(errors, QuantizeReport | None):
        raise InvalidArgumentError(f"errors must be the report of quantize but is {errors!r}")
    if errors is not None and (against is not None or profile is not None):
        raise InvalidArgumentError("errors sets the colours, and so cannot go with profile or against")
    view = (name or "", operator.index(depth), as_flag("unfold", unfold))
    source: Any = subject
    if not hasattr(source, "_picture"):
        return _native._draw_graph(source, against, profile, errors, *view)
    if against is not None or profile is not None or errors is not None:
        raise InvalidArgumentError(
            "a pipeline is coloured by its own times, and takes no profile or against, nor errors"
        )
    pipeline: _Pipeline = source
    return pipeline._picture(*view)
