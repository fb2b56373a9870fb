from ..knowledge_factory import KnowledgeFactory
from .big_kernel.knowledge_big_kernel import KnowledgeBigKernel as KnowledgeBigKernel
from .knowledge_avgpool_split import KnowledgeAvgPoolSplit as KnowledgeAvgPoolSplit
from .knowledge_bn_folding import KnowledgeBNFolding as KnowledgeBNFolding
from .knowledge_conv1d2conv2d import KnowledgeConv1d2Conv2d as KnowledgeConv1d2Conv2d
from .knowledge_dynamic_reshape import KnowledgeDynamicReshape as KnowledgeDynamicReshape
from .knowledge_empty_slice_fix import KnowledgeEmptySliceFix as KnowledgeEmptySliceFix
from .knowledge_gather_to_split import KnowledgeGatherToSplit as KnowledgeGatherToSplit
from .knowledge_merge_casts import KnowledgeMergeCasts as KnowledgeMergeCasts
from .knowledge_merge_consecutive_concat import (
    KnowledgeMergeConsecutiveConcat as KnowledgeMergeConsecutiveConcat,
)
from .knowledge_merge_consecutive_slice import (
    KnowledgeMergeConsecutiveSlice as KnowledgeMergeConsecutiveSlice,
)
from .knowledge_modify_reflection_pad import KnowledgeModifyReflectionPad as KnowledgeModifyReflectionPad
from .knowledge_resize_mode_to_nearest import KnowledgeResizeModeToNearest as KnowledgeResizeModeToNearest
from .knowledge_split_large_kernel import KnowledgeSplitLargeKernelConv as KnowledgeSplitLargeKernelConv
from .knowledge_split_qkv_matmul import KnowledgeSplitQKVMatmul as KnowledgeSplitQKVMatmul
from .knowledge_topk_fix import KnowledgeTopkFix as KnowledgeTopkFix
from .knowledge_transpose_large_input_conv import (
    KnowledgeTransposeLargeInputConv as KnowledgeTransposeLargeInputConv,
)
from .knowledge_type_cast import KnowledgeTypeCast as KnowledgeTypeCast

# Commands name them by their positions here too.
for _knowledge in (
    KnowledgeConv1d2Conv2d,
    KnowledgeMergeConsecutiveSlice,
    KnowledgeTransposeLargeInputConv,
    KnowledgeMergeConsecutiveConcat,
    KnowledgeTypeCast,
    KnowledgeSplitQKVMatmul,
    KnowledgeSplitLargeKernelConv,
    KnowledgeResizeModeToNearest,
    KnowledgeTopkFix,
    KnowledgeMergeCasts,
    KnowledgeEmptySliceFix,
    KnowledgeDynamicReshape,
    KnowledgeGatherToSplit,
    KnowledgeAvgPoolSplit,
    KnowledgeBNFolding,
    KnowledgeModifyReflectionPad,
):
    KnowledgeFactory.register()(_knowledge)
