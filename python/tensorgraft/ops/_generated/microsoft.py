"""Written by scripts/generate_ops.py: run `make operators` rather than edit it."""

from tensorgraft.ops._functions import define

# fmt: off
__all__ = define(globals(),
    ("attention", "com.microsoft.Attention",
        "input weights num_heads bias? mask_index? past? attention_bias? * do_rotary? "
        "mask_filter_value? past_present_share_buffer? qkv_hidden_sizes? scale? unidirectional?",
        "input weights bias mask_index past attention_bias", "", "",
        "do_rotary=0, mask_filter_value=-10000, past_present_share_buffer=0, scale=0, " "unidirectional=0"),
    ("bias_gelu", "com.microsoft.BiasGelu", "a b", "a b"),
    ("bifurcation_detector", "com.microsoft.BifurcationDetector",
        "src_tokens cur_tokens prev_suffix_match_idx pred_tokens? * max_ngram_size? min_ngram_size?",
        "src_tokens cur_tokens prev_suffix_match_idx pred_tokens",
        "BifurcationDetectorResult tokens suffix_match_idx", "", "max_ngram_size=3, min_ngram_size=1"),
    ("branchwise_rms_norm", "com.microsoft.BranchwiseRMSNorm", "x scale? * epsilon? num_branches?", "x scale",
        "", "", "epsilon=1e-05, num_branches=0"),
    ("cdist", "com.microsoft.CDist", "a b * metric?", "a b", "", "", "metric='sqeuclidean'"),
    ("causal_conv_with_state", "com.microsoft.CausalConvWithState",
        "input weight bias? past_state? * activation? channels_last? dilation? "
        "input_channel_offset? input_channels? ndim? state_channels_last? state_length? "
        "state_update_capacity? state_window?", "input weight bias past_state",
        "CausalConvWithStateResult output present_state", "",
        "activation='none', channels_last=0, dilation=1, input_channel_offset=0, input_channels=0, "
        "ndim=1, state_channels_last=-1, state_length=0, state_update_capacity=0, state_window=0"),
    ("conv_transpose_with_dynamic_pads", "com.microsoft.ConvTransposeWithDynamicPads",
        "x w pads? b? * auto_pad? dilations? group? kernel_shape? output_padding? strides?", "x w pads b", "",
        "", "auto_pad='NOTSET', group=1"),
    ("crop_and_resize", "com.microsoft.CropAndResize",
        "x rois batch_indices crop_size * extrapolation_value? mode?", "x rois batch_indices crop_size", "",
        "", "extrapolation_value=0, mode='bilinear'"),
    ("decoder_masked_multi_head_attention", "com.microsoft.DecoderMaskedMultiHeadAttention",
        "query num_heads key? value? mask_index? attention_bias? past_key? past_value? "
        "past_sequence_length? beam_width? cache_indirection? bias? * mask_filter_value? "
        "past_present_share_buffer? scale?",
        "query key value mask_index attention_bias past_key past_value past_sequence_length "
        "beam_width cache_indirection bias", "", "",
        "mask_filter_value=-10000, past_present_share_buffer=0, scale=0"),
    ("dequantize_linear", "com.microsoft.DequantizeLinear", "x x_scale x_zero_point? * axis?",
        "x x_scale x_zero_point", "", "", "axis=1"),
    ("dynamic_quantize_lstm", "com.microsoft.DynamicQuantizeLSTM",
        "x w r w_scale w_zero_point r_scale r_zero_point b? sequence_lens? initial_h? initial_c? p? "
        "* activation_alpha? activation_beta? activations? clip? direction? hidden_size? " "input_forget?",
        "x w r b sequence_lens initial_h initial_c p w_scale w_zero_point r_scale r_zero_point",
        "DynamicQuantizeLSTMResult y y_h y_c", "", "direction='forward', input_forget=0"),
    ("dynamic_quantize_matmul", "com.microsoft.DynamicQuantizeMatMul", "a b b_scale b_zero_point? bias?",
        "a b b_scale b_zero_point bias"),
    ("dynamic_time_warping", "com.microsoft.DynamicTimeWarping", "input", "input"),
    ("embed_layer_normalization", "com.microsoft.EmbedLayerNormalization",
        "input_ids word_embedding position_embedding gamma beta segment_ids? segment_embedding? "
        "mask? position_ids? * epsilon? mask_index_type?",
        "input_ids segment_ids word_embedding position_embedding segment_embedding gamma beta mask "
        "position_ids", "EmbedLayerNormalizationResult output mask_index", "", "epsilon=1e-12"),
    ("engram_gate", "com.microsoft.EngramGate",
        "key query value key_norm_scale query_norm_scale conv_norm_scale? * epsilon?",
        "key query value key_norm_scale query_norm_scale conv_norm_scale", "", "", "epsilon=1e-05"),
    ("expand_dims", "com.microsoft.ExpandDims", "x axis", "x axis"),
    ("fast_gelu", "com.microsoft.FastGelu", "x bias?", "x bias"),
    ("fused_conv", "com.microsoft.FusedConv",
        "x w b? z? * activation? activation_params? auto_pad? dilations? group? kernel_shape? pads? "
        "strides?", "x w b z", "", "", "auto_pad='NOTSET', group=1"),
    ("fused_gemm", "com.microsoft.FusedGemm",
        "a b c? * activation? activation_alpha? activation_beta? activation_gamma? alpha? beta? "
        "trans_a? trans_b?", "a b c", "", "trans_a:transA trans_b:transB",
        "alpha=1, beta=1, transA=0, transB=0"),
    ("fused_matmul", "com.microsoft.FusedMatMul",
        "a b * alpha? trans_a? trans_b? trans_batch_a? trans_batch_b?", "a b", "",
        "trans_a:transA trans_b:transB trans_batch_a:transBatchA trans_batch_b:transBatchB",
        "alpha=1, transA=0, transB=0, transBatchA=0, transBatchB=0"),
    ("gated_add", "com.microsoft.GatedAdd", "x y gate", "x y gate"),
    ("gated_delta_net", "com.microsoft.GatedDeltaNet",
        "query key? value? cu_seqlens? decay? beta? initial_state? a_log? dt_bias? * "
        "beta_activation? gate_activation? gate_lower_bound? qk_l2_norm? scale? "
        "state_update_capacity? update_rule?",
        "query key value cu_seqlens decay beta initial_state a_log dt_bias",
        "GatedDeltaNetResult output final_state", "",
        "beta_activation='none', gate_activation='none', gate_lower_bound=-5, qk_l2_norm=0, "
        "scale=0, state_update_capacity=0, update_rule='gated_delta'"),
    ("gated_rms_norm", "com.microsoft.GatedRMSNorm", "x scale gate * activation? epsilon?", "x scale gate",
        "", "", "activation='silu', epsilon=1e-05"),
    ("gather_block_quantized", "com.microsoft.GatherBlockQuantized",
        "data indices scales zero_points? * bits? block_size? gather_axis? quantize_axis?",
        "data indices scales zero_points", "", "", "bits=4, block_size=128, gather_axis=0, quantize_axis=1"),
    ("gather_nd", "com.microsoft.GatherND", "data indices", "data indices"),
    ("gather_packed", "com.microsoft.GatherPacked", "data indices * k output_dtype? packed_type",
        "data indices", "", "k:K", "output_dtype=16"),
    ("gelu", "com.microsoft.Gelu", "x", "x"),
    ("grid_sample", "com.microsoft.GridSample", "x grid * align_corners? mode? padding_mode?", "x grid", "",
        "", "align_corners=0, mode='bilinear', padding_mode='zeros'"),
    ("group_query_attention", "com.microsoft.GroupQueryAttention",
        "query seqlens_k total_sequence_length key? value? past_key? past_value? cos_cache? "
        "sin_cache? position_ids? attention_bias? head_sink? * causal? do_rotary? k_norm_epsilon? "
        "k_quant_type? kv_num_heads local_window_size? num_heads q_norm_epsilon? qk_norm_epsilon? "
        "rotary_interleaved? scale? sliding_window_cache? smooth_softmax? softcap? v_quant_type?",
        "query key value past_key past_value seqlens_k total_sequence_length cos_cache sin_cache "
        "position_ids attention_bias head_sink", "GroupQueryAttentionResult output present_key present_value",
        "", "causal=1, do_rotary=0, k_quant_type='NONE', local_window_size=-1, qk_norm_epsilon=1e-06, "
        "rotary_interleaved=0, scale=0, sliding_window_cache=0, smooth_softmax=-1, softcap=0, "
        "v_quant_type='NONE'"),
    ("hyper_connection_post_mix", "com.microsoft.HyperConnectionPostMix",
        "streams block_output post_mix stream_mix? * num_branches?",
        "streams block_output post_mix stream_mix", "", "", "num_branches=0"),
    ("hyper_connection_pre_mix", "com.microsoft.HyperConnectionPreMix",
        "streams pre_mix * num_branches? reduction_scale?", "streams pre_mix", "", "",
        "num_branches=0, reduction_scale=1"),
    ("inverse", "com.microsoft.Inverse", "x", "x"),
    ("linear_attention", "com.microsoft.LinearAttention",
        "query key value past_state? decay? beta? * chunk_size? kv_num_heads q_num_heads scale? "
        "state_window? update_rule?", "query key value past_state decay beta",
        "LinearAttentionResult output present_state", "",
        "chunk_size=64, scale=0, state_window=0, update_rule='gated_delta'"),
    ("linear_attention_gate", "com.microsoft.LinearAttentionGate", "a dt_bias decay_scale b?",
        "a dt_bias decay_scale b"),
    ("mrotary_embedding", "com.microsoft.MRotaryEmbedding",
        "input position_ids cos_cache sin_cache mrope_section * interleaved? is_packed_batching? "
        "mrope_layout? num_heads? rotary_embedding_dim? scale?", "input position_ids cos_cache sin_cache", "",
        "", "interleaved=0, is_packed_batching=0, mrope_layout=0, num_heads=0, rotary_embedding_dim=0, "
        "scale=1"),
    ("matmul_bnb4", "com.microsoft.MatMulBnb4",
        "a b absmax * k n block_size quant_type training_mode? trans_b?", "a b absmax", "",
        "k:K n:N trans_b:transB", "training_mode=0, transB=1"),
    ("matmul_fp_q4", "com.microsoft.MatMulFpQ4", "a b b_shape * blk_quant_type?", "a b b_shape", "", "",
        "blk_quant_type=1"),
    ("matmul_integer16", "com.microsoft.MatMulInteger16", "a b", "a b"),
    ("matmul_integer_to_float", "com.microsoft.MatMulIntegerToFloat",
        "a b a_scale b_scale a_zero_point? b_zero_point? bias?",
        "a b a_scale b_scale a_zero_point b_zero_point bias"),
    ("matmul_n_bits", "com.microsoft.MatMulNBits",
        "a b scales zero_points? g_idx? bias? * k n accuracy_level? bits? block_size " "weight_prepacked?",
        "a b scales zero_points g_idx bias", "", "k:K n:N", "accuracy_level=0, bits=4, weight_prepacked=0"),
    ("moe", "com.microsoft.MoE",
        "input router_probs fc1_experts_weights fc2_experts_weights fc1_experts_bias? "
        "fc2_experts_bias? fc3_experts_weights? fc3_experts_bias? * activation_alpha? "
        "activation_beta? activation_type? k? normalize_routing_weights? swiglu_fusion? "
        "swiglu_limit? swiglu_limit_after_activation? use_sparse_mixer?",
        "input router_probs fc1_experts_weights fc1_experts_bias fc2_experts_weights "
        "fc2_experts_bias fc3_experts_weights fc3_experts_bias", "", "",
        "activation_alpha=1, activation_beta=0, activation_type='relu', k=1, "
        "normalize_routing_weights=0, swiglu_fusion=0, swiglu_limit_after_activation=0, "
        "use_sparse_mixer=0"),
    ("moe_group_router", "com.microsoft.MoEGroupRouter",
        "logits expert_bias top_k projection_weight? * group_topk? n_group? router_sentinel? " "topk_group?",
        "logits expert_bias projection_weight", "", "",
        "group_topk=2, n_group=1, router_sentinel=-10000, topk_group=1"),
    ("multi_head_attention", "com.microsoft.MultiHeadAttention",
        "query num_heads key? value? bias? key_padding_mask? attention_bias? past_key? past_value? "
        "* mask_filter_value? scale? unidirectional?",
        "query key value bias key_padding_mask attention_bias past_key past_value", "", "",
        "mask_filter_value=-10000, scale=0, unidirectional=0"),
    ("murmur_hash3", "com.microsoft.MurmurHash3", "x * positive? seed?", "x", "", "", "positive=1, seed=0"),
    ("n_gram_hash_mapping", "com.microsoft.NGramHashMapping",
        "input_ids multipliers vocab_sizes past_ids? head_offsets? eos_token_id? segment_ids? * "
        "max_ngram_size n_head_per_ngram pad_id reset_on_eos?",
        "input_ids multipliers vocab_sizes past_ids head_offsets eos_token_id segment_ids",
        "NGramHashMappingResult hash_ids present_ids", "", "reset_on_eos=0"),
    ("n_gram_repeat_block", "com.microsoft.NGramRepeatBlock", "input_ids scores ngram_size",
        "input_ids scores"),
    ("nhwc_max_pool", "com.microsoft.NhwcMaxPool",
        "x kernel_shape * auto_pad? ceil_mode? dilations? pads? strides?", "x", "", "",
        "auto_pad='NOTSET', ceil_mode=0"),
    ("pad", "com.microsoft.Pad", "data pads value? * mode?", "data pads value", "", "", "mode='constant'"),
    ("q_attention", "com.microsoft.QAttention",
        "input weight bias input_scale weight_scale num_heads mask_index? input_zero_point? "
        "weight_zero_point? past? * do_rotary? mask_filter_value? past_present_share_buffer? scale? "
        "unidirectional?",
        "input weight bias input_scale weight_scale mask_index input_zero_point weight_zero_point " "past",
        "", "", "do_rotary=0, mask_filter_value=-10000, past_present_share_buffer=0, scale=0, "
        "unidirectional=0"),
    ("q_embed_layer_normalization", "com.microsoft.QEmbedLayerNormalization",
        "input_ids word_embedding_quant position_embedding_quant gamma_quant beta_quant "
        "word_embedding_scale position_embedding_scale gamma_scale beta_scale "
        "word_embedding_zero_point position_embedding_zero_point gamma_zero_point beta_zero_point "
        "segment_ids? segment_embedding? mask? segment_embedding_scale? "
        "segment_embedding_zero_point? * epsilon?",
        "input_ids segment_ids word_embedding_quant position_embedding_quant segment_embedding "
        "gamma_quant beta_quant mask word_embedding_scale position_embedding_scale "
        "segment_embedding_scale gamma_scale beta_scale word_embedding_zero_point "
        "position_embedding_zero_point segment_embedding_zero_point gamma_zero_point " "beta_zero_point",
        "QEmbedLayerNormalizationResult output mask_index", "", "epsilon=1e-12"),
    ("q_gemm", "com.microsoft.QGemm",
        "a a_scale a_zero_point b b_scale b_zero_point c? y_scale? y_zero_point? * alpha? trans_a? "
        "trans_b?", "a a_scale a_zero_point b b_scale b_zero_point c y_scale y_zero_point", "",
        "trans_a:transA trans_b:transB", "alpha=1, transA=0, transB=0"),
    ("qlinear_add", "com.microsoft.QLinearAdd",
        "a a_scale b b_scale c_scale a_zero_point? b_zero_point? c_zero_point?",
        "a a_scale a_zero_point b b_scale b_zero_point c_scale c_zero_point"),
    ("qlinear_average_pool", "com.microsoft.QLinearAveragePool",
        "x x_scale y_scale kernel_shape x_zero_point? y_zero_point? * auto_pad? ceil_mode? "
        "channels_last? count_include_pad? pads? strides?", "x x_scale x_zero_point y_scale y_zero_point", "",
        "", "auto_pad='NOTSET', ceil_mode=0, channels_last=0, count_include_pad=0"),
    ("qlinear_concat", "com.microsoft.QLinearConcat", "y_scale y_zero_point inputs axis",
        "y_scale y_zero_point *inputs"),
    ("qlinear_conv", "com.microsoft.QLinearConv",
        "x x_scale x_zero_point w w_scale w_zero_point y_scale y_zero_point b? * auto_pad? "
        "channels_last? dilations? group? kernel_shape? pads? strides?",
        "x x_scale x_zero_point w w_scale w_zero_point y_scale y_zero_point b", "", "",
        "auto_pad='NOTSET', channels_last=0, group=1"),
    ("qlinear_global_average_pool", "com.microsoft.QLinearGlobalAveragePool",
        "x x_scale x_zero_point y_scale y_zero_point * channels_last?",
        "x x_scale x_zero_point y_scale y_zero_point", "", "", "channels_last=0"),
    ("qlinear_leaky_relu", "com.microsoft.QLinearLeakyRelu",
        "x x_scale y_scale x_zero_point? y_zero_point? * alpha?",
        "x x_scale x_zero_point y_scale y_zero_point", "", "", "alpha=0.01"),
    ("qlinear_mul", "com.microsoft.QLinearMul",
        "a a_scale b b_scale c_scale a_zero_point? b_zero_point? c_zero_point?",
        "a a_scale a_zero_point b b_scale b_zero_point c_scale c_zero_point"),
    ("qlinear_reduce_mean", "com.microsoft.QLinearReduceMean",
        "data data_scale reduced_scale data_zero_point? reduced_zero_point? * axes keepdims",
        "data data_scale data_zero_point reduced_scale reduced_zero_point"),
    ("qlinear_sigmoid", "com.microsoft.QLinearSigmoid", "x x_scale y_scale x_zero_point? y_zero_point?",
        "x x_scale x_zero_point y_scale y_zero_point"),
    ("qlinear_softmax", "com.microsoft.QLinearSoftmax",
        "x x_scale y_scale y_zero_point opset x_zero_point? * axis?",
        "x x_scale x_zero_point y_scale y_zero_point", "", "", "axis=-1"),
    ("qlinear_where", "com.microsoft.QLinearWhere",
        "condition x x_scale x_zero_point y y_scale y_zero_point z_scale z_zero_point",
        "condition x x_scale x_zero_point y y_scale y_zero_point z_scale z_zero_point"),
    ("q_moe", "com.microsoft.QMoE",
        "input router_probs fc1_experts_weights fc2_experts_weights fc1_scales? fc1_experts_bias? "
        "fc2_scales? fc2_experts_bias? fc3_experts_weights? fc3_scales? fc3_experts_bias? "
        "fc1_zero_points? fc2_zero_points? fc3_zero_points? router_weights? * accuracy_level? "
        "activation_alpha? activation_beta? activation_type? block_size? expert_weight_bits? "
        "fc1_expert_weight_bits? fc2_expert_weight_bits? fc3_expert_weight_bits? k? "
        "normalize_routing_weights? quant_type? swiglu_fusion? swiglu_limit? "
        "swiglu_limit_after_activation? use_sparse_mixer? weights_prepacked?",
        "input router_probs fc1_experts_weights fc1_scales fc1_experts_bias fc2_experts_weights "
        "fc2_scales fc2_experts_bias fc3_experts_weights fc3_scales fc3_experts_bias "
        "fc1_zero_points fc2_zero_points fc3_zero_points router_weights", "", "",
        "accuracy_level=0, activation_alpha=1, activation_beta=0, activation_type='relu', "
        "expert_weight_bits=4, k=1, normalize_routing_weights=0, quant_type='int', swiglu_fusion=0, "
        "swiglu_limit_after_activation=0, use_sparse_mixer=0, weights_prepacked=-1"),
    ("quantize_linear", "com.microsoft.QuantizeLinear", "x y_scale y_zero_point? * axis?",
        "x y_scale y_zero_point", "", "", "axis=1"),
    ("quick_gelu", "com.microsoft.QuickGelu", "x * alpha?", "x", "", "", "alpha=1.702"),
    ("range", "com.microsoft.Range", "start limit delta?", "start limit delta"),
    ("rotary_embedding", "com.microsoft.RotaryEmbedding",
        "input position_ids cos_cache sin_cache * interleaved? is_packed_batching? num_heads? "
        "rotary_embedding_dim? scale?", "input position_ids cos_cache sin_cache", "", "",
        "interleaved=0, is_packed_batching=0, num_heads=0, rotary_embedding_dim=0, scale=1"),
    ("scaled_silu", "com.microsoft.ScaledSiLU", "x scale? * alpha?", "x scale", "", "", "alpha=1"),
    ("simplified_layer_normalization", "com.microsoft.SimplifiedLayerNormalization",
        "x scale * axis? epsilon? stash_type?", "x scale", "", "", "axis=-1, epsilon=1e-05, stash_type=1"),
    ("skip_layer_normalization", "com.microsoft.SkipLayerNormalization",
        "input skip gamma beta? bias? * epsilon?", "input skip gamma beta bias", "", "", "epsilon=1e-12"),
    ("skip_simplified_layer_normalization", "com.microsoft.SkipSimplifiedLayerNormalization",
        "input skip gamma bias? * epsilon?", "input skip gamma bias", "", "", "epsilon=1e-12"),
    ("sparse_attention", "com.microsoft.SparseAttention",
        "query past_key past_value block_row_indices block_col_indices total_sequence_length "
        "key_total_sequence_lengths key? value? cos_cache? sin_cache? * do_rotary? kv_num_heads "
        "num_heads rotary_interleaved? scale? sparse_block_size",
        "query key value past_key past_value block_row_indices block_col_indices "
        "total_sequence_length key_total_sequence_lengths cos_cache sin_cache",
        "SparseAttentionResult output present_key present_value", "",
        "do_rotary=0, rotary_interleaved=0, scale=0"),
    ("tokenizer", "com.microsoft.Tokenizer", "x * mark mincharnum pad_value separators? tokenexp?", "x"),
    ("transpose_matmul", "com.microsoft.TransposeMatMul", "a b * alpha? trans_a? trans_b?", "a b", "",
        "trans_a:transA trans_b:transB", "alpha=1, transA=0, transB=0"),
    ("trilu", "com.microsoft.Trilu", "x k? * upper?", "x k", "", "", "upper=1"),
    ("unfold_tensor", "com.microsoft.UnfoldTensor", "input size * dim? step?", "input", "", "",
        "dim=-1, step=1"),
    ("unique", "com.microsoft.Unique", "x", "x", "UniqueResult y idx counts"),
    ("varlen_causal_conv_with_state", "com.microsoft.VarlenCausalConvWithState",
        "input weight cumulative_sequence_length initial_state bias? * activation? dilation? "
        "state_update_capacity?", "input weight cumulative_sequence_length bias initial_state",
        "VarlenCausalConvWithStateResult output final_state", "",
        "activation='none', dilation=1, state_update_capacity=0"),
    ("varlen_n_gram_hash_mapping", "com.microsoft.VarlenNGramHashMapping",
        "input_ids multipliers vocab_sizes cumulative_sequence_length past_ids? head_offsets? "
        "eos_token_id? segment_ids? past_segment_ids? * max_ngram_size n_head_per_ngram pad_id "
        "reset_on_eos? state_update_capacity?",
        "input_ids multipliers vocab_sizes cumulative_sequence_length past_ids head_offsets "
        "eos_token_id segment_ids past_segment_ids", "VarlenNGramHashMappingResult hash_ids present_ids", "",
        "reset_on_eos=0, state_update_capacity=0"),
    ("word_conv_embedding", "com.microsoft.WordConvEmbedding", "sequence w b c", "sequence w b c"),
)
