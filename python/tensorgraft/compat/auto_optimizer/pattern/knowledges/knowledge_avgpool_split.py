from ._passes import PassKnowledge


class KnowledgeAvgPoolSplit(PassKnowledge):
    passes = ("split_average_pools",)
    op_types = ("AveragePool",)
