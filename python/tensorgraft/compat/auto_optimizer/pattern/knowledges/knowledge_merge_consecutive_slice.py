from ._passes import PassKnowledge


class KnowledgeMergeConsecutiveSlice(PassKnowledge):
    passes = ("merge_slices",)
    op_types = ("Slice",)
