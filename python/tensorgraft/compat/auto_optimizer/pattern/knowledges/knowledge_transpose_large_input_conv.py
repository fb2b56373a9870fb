from ._passes import PassKnowledge


class KnowledgeTransposeLargeInputConv(PassKnowledge):
    passes = ("transpose_wide_convs",)
    op_types = ("Conv",)
