from ._passes import PassKnowledge


class KnowledgeSplitLargeKernelConv(PassKnowledge):
    op_types = ("Conv",)

    def __init__(self, threshold: int = 192) -> None:
        """The threshold is rounded up to a multiple of 16."""
        super().__init__()
        self.threshold = max(-(-threshold // 16), 1) * 16
        self.passes = (f"split_large_kernels:{self.threshold}",)
