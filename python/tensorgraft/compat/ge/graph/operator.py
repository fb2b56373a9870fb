"""The older way to build graphs, which is left out."""

from .._checks import unsupported


class Operator:
    def __init__(self, *arguments: object, **keywords: object) -> None:
        unsupported("ge.graph.Operator; build graphs with ge.es")
