from ._passes import PassKnowledge


class KnowledgeGatherToSplit(PassKnowledge):
    passes = ("gathers_to_split",)
    op_types = ("Gather",)
