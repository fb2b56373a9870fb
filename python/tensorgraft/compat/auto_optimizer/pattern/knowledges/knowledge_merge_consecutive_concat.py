from ._passes import PassKnowledge


class KnowledgeMergeConsecutiveConcat(PassKnowledge):
    passes = ("merge_concats",)
    op_types = ("Concat",)
