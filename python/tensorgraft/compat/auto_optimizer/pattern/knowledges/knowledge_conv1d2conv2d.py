from ._passes import PassKnowledge


class KnowledgeConv1d2Conv2d(PassKnowledge):
    passes = ("conv1d_to_2d",)
    op_types = ("Conv",)
