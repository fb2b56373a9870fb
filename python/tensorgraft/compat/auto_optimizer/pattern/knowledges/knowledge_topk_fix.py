from ._passes import PassKnowledge


class KnowledgeTopkFix(PassKnowledge):
    passes = ("int32_top_k",)
    op_types = ("TopK",)
