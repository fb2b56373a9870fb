from ._passes import PassKnowledge


class KnowledgeEmptySliceFix(PassKnowledge):
    passes = ("drop_empty_pieces",)
    op_types = ("Concat",)
