from ._passes import PassKnowledge


class KnowledgeDynamicReshape(PassKnowledge):
    passes = ("constant_reshapes",)
    op_types = ("Reshape",)
    trusts_dimensions = True
