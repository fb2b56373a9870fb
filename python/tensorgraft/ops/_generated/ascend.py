"""Written by scripts/generate_ops.py: run `make operators` rather than edit it."""

from tensorgraft.ops._functions import define

# fmt: off
__all__ = define(globals(),
    ("flash_attention_softmax_fp32", "FlashAttentionSoftmaxFp32",
        "query key value q_seq_len kv_seq_len mask? * embed_size? tor?",
        "query key value q_seq_len kv_seq_len mask", "", "embed_size:embedSize", "embedSize=64, tor=0.125"),
    ("moe_gating_top_k", "MoeGatingTopK",
        "x k bias? * eps? group_count? group_select_mode? k_group? norm_type? out_flag? renorm? "
        "routed_scaling_factor?", "x bias", "MoeGatingTopKResult y expert_idx out", "",
        "eps=1e-20, group_count=1, group_select_mode=0, k_group=1, norm_type=0, out_flag=0, "
        "renorm=0, routed_scaling_factor=1"),
    ("prompt_flash_attention", "PromptFlashAttention",
        "query key value num_heads pse_shift? atten_mask? actual_seq_lengths? "
        "actual_seq_lengths_kv? * inner_precise? input_layout? next_tokens? num_key_value_heads? "
        "pre_tokens? scale_value? sparse_mode?",
        "query key value pse_shift atten_mask actual_seq_lengths actual_seq_lengths_kv", "", "",
        "inner_precise=1, input_layout='BSH', next_tokens=0, num_key_value_heads=0, "
        "pre_tokens=2.147486e+08, scale_value=1, sparse_mode=0"),
)
