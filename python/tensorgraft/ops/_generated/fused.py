"""Written by scripts/generate_ops.py: run `make operators` rather than edit it."""

from tensorgraft.ops._functions import define

# fmt: off
__all__ = define(globals(),
    ("checked_lengths", "tensorgraft.CheckedLengths", "lengths least most * name?", "lengths least most", "",
        "", "name='a length'"),
    ("dense", "tensorgraft.Dense",
        "x w bias? residual? * activation? alpha? beta? gated? scale? transpose_weight?", "x w bias residual",
        "", "", "activation='', alpha=0, beta=0, gated=0, scale=1, transpose_weight=0"),
    ("experts", "tensorgraft.Experts",
        "x weights indices fc1_weights fc2_weights fc1_bias? fc2_bias? fc3_weights? fc3_bias? * "
        "activation? alpha? beta? limit?",
        "x weights indices fc1_weights fc1_bias fc2_weights fc2_bias fc3_weights fc3_bias", "", "",
        "activation='identity', alpha=1, beta=0"),
    ("fused_attention", "tensorgraft.FusedAttention",
        "q kt v mask? row_bias? column_bias? keep? starts? ends? sink? * group? keep_mode? scale? "
        "softcap? zero_masked_rows?", "q kt v mask row_bias column_bias keep starts ends sink", "", "",
        "group=1, keep_mode=0, scale=1, softcap=0, zero_masked_rows=0"),
    ("fused_conv", "tensorgraft.FusedConv",
        "x w bias? residual? * activation? alpha? auto_pad? beta? dilations? group? kernel_shape? "
        "pads? strides?", "x w bias residual", "", "",
        "activation='', alpha=0, auto_pad='NOTSET', beta=0, group=1"),
    ("moe_gate", "tensorgraft.MoeGate",
        "logits k bias? * epsilon? fill? group_score? groups? kept_groups? normalize? scale? " "scoring?",
        "logits bias", "MoeGateResult weights indices", "",
        "epsilon=0, fill=-inf, group_score='max', groups=1, kept_groups=1, normalize=0, scale=1, "
        "scoring='none'"),
)
