from ._passes import PassKnowledge


class KnowledgeTypeCast(PassKnowledge):
    passes = ("narrow_types",)
