from ._passes import PassKnowledge


class KnowledgeResizeModeToNearest(PassKnowledge):
    passes = ("nearest_resize",)
    op_types = ("Resize",)
