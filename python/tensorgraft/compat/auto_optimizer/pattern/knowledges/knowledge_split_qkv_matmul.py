from ._passes import PassKnowledge


class KnowledgeSplitQKVMatmul(PassKnowledge):
    passes = ("split_qkv",)
    op_types = ("Gather",)
