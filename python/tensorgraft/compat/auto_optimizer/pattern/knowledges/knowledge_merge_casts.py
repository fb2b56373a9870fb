from ._passes import PassKnowledge


class KnowledgeMergeCasts(PassKnowledge):
    op_types = ("Cast",)

    def __init__(self, exact: bool = False) -> None:
        """Unless `exact`, floats that are cast to int32 by way of int64 are taken to fit."""
        super().__init__()
        self.passes = ("merge_casts",) if exact else ("cast_floats_to_int32", "merge_casts")
