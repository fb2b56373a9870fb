from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from tensorgraft import _native
from tensorgraft._errors import InvalidArgumentError
from tensorgraft._native import Graph, Node, Picture, Value
from tensorgraft._profile import Profile
from tensorgraft._settings import as_flag

if TYPE_CHECKING:
    from tensorgraft._native import _Source
    from tensorgraft.flow import Pipeline, Port
    from tensorgraft.flow._options import Options


def _notes(options: Options) -> list[str]:
    places = {"process": "in a process", "ray": f"on Ray at {options.host}" if options.host else "on Ray"}
    notes = [places[options.where]] if options.where in places else []
    notes += [f"{options.replicas} replicas"] if options.replicas > 1 else []
    return notes + ([f"batches of {options.batch}"] if options.batch else [])


def _sources(ports: Iterable[Port]) -> list[tuple[int, int]]:
    return [(port._stage, port._output) for port in ports]


def _draw_pipeline(pipeline: Pipeline, *view: Any) -> Picture:
    wiring, outputs = pipeline._wired
    busy = {stage.name: stage.busy_seconds for stage in pipeline.stats()}
    stages = [
        (node.name, _sources(node.inputs), node.options.outputs, _notes(node.options), busy[node.name])
        for node in wiring.nodes
    ]
    return _native._draw_pipeline(wiring.inputs, stages, _sources(outputs), *view)


def draw(
    subject: Graph | _Source | Pipeline,
    *,
    around: str | Node | Value | None = None,
    depth: int = 2,
    unfold: bool = False,
    against: Graph | _Source | None = None,
    profile: Profile | None = None,
) -> Picture:
    """A picture of a model or a pipeline, to `save` or to show in a notebook.

    `around` keeps only what lies within `depth` wires before and after one node, value or stage. `unfold`
    opens every body and block. A model is coloured by what has changed `against` an earlier one, or by the
    times in a `profile` of it; a pipeline by how long its stages have been busy.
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
    view = (name or "", operator.index(depth), as_flag("unfold", unfold))
    # Importing `flow` to ask for the type would slow down those who have no pipeline.
    source: Any = subject
    if not hasattr(source, "_wired"):
        return _native._draw_graph(source, against, profile, *view)
    if against is not None or profile is not None:
        raise InvalidArgumentError("a pipeline is coloured by its own times, and takes no profile or against")
    return _draw_pipeline(source, *view)
