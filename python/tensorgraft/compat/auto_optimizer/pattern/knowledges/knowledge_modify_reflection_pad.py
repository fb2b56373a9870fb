from ._passes import PassKnowledge


class KnowledgeModifyReflectionPad(PassKnowledge):
    passes = ("spell_out_reflection",)
    op_types = ("Pad",)
