from ._passes import PassKnowledge


class KnowledgeBNFolding(PassKnowledge):
    passes = ("transposed_batch_norm",)
    op_types = ("BatchNormalization",)
