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
    ("dequantize_linear", "com.microsoft.DequantizeLinear", "x x_scale x_zero_point? * axis?",
        "x x_scale x_zero_point", "", "", "axis=1"),
    ("dynamic_quantize_lstm", "com.microsoft.DynamicQuantizeLSTM",
        "x w r w_scale w_zero_point r_scale r_zero_point b? sequence_lens? initial_h? initial_c? p? "
        "* activation_alpha? activation_beta? activations? clip? direction? hidden_size? " "input_forget?",
        "x w r b sequence_lens initial_h initial_c p w_scale w_zero_point r_scale r_zero_point",
        "DynamicQuantizeLSTMResult y y_h y_c", "", "direction='forward', input_forget=0"),
    ("dynamic_quantize_matmul", "com.microsoft.DynamicQuantizeMatMul", "a b b_scale b_zero_point? bias?",
        "a b b_scale b_zero_point bias"),
    ("embed_layer_normalization", "com.microsoft.EmbedLayerNormalization",
        "input_ids word_embedding position_embedding gamma beta segment_ids? segment_embedding? "
        "mask? position_ids? * epsilon? mask_index_type?",
        "input_ids segment_ids word_embedding position_embedding segment_embedding gamma beta mask "
        "position_ids", "EmbedLayerNormalizationResult output mask_index", "", "epsilon=1e-12"),
    ("fast_gelu", "com.microsoft.FastGelu", "x bias?", "x bias"),
    ("fused_matmul", "com.microsoft.FusedMatMul",
        "a b * alpha? trans_a? trans_b? trans_batch_a? trans_batch_b?", "a b", "",
        "trans_a:transA trans_b:transB trans_batch_a:transBatchA trans_batch_b:transBatchB",
        "alpha=1, transA=0, transB=0, transBatchA=0, transBatchB=0"),
    ("gather_block_quantized", "com.microsoft.GatherBlockQuantized",
        "data indices scales zero_points? * bits? block_size? gather_axis? quantize_axis?",
        "data indices scales zero_points", "", "", "bits=4, block_size=128, gather_axis=0, quantize_axis=1"),
    ("gelu", "com.microsoft.Gelu", "x", "x"),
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
    ("multi_head_attention", "com.microsoft.MultiHeadAttention",
        "query num_heads key? value? bias? key_padding_mask? attention_bias? past_key? past_value? "
        "* mask_filter_value? scale? unidirectional?",
        "query key value bias key_padding_mask attention_bias past_key past_value", "", "",
        "mask_filter_value=-10000, scale=0, unidirectional=0"),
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
    ("quantize_linear", "com.microsoft.QuantizeLinear", "x y_scale y_zero_point? * axis?",
        "x y_scale y_zero_point", "", "", "axis=1"),
    ("quick_gelu", "com.microsoft.QuickGelu", "x * alpha?", "x", "", "", "alpha=1.702"),
    ("rotary_embedding", "com.microsoft.RotaryEmbedding",
        "input position_ids cos_cache sin_cache * interleaved? is_packed_batching? num_heads? "
        "rotary_embedding_dim? scale?", "input position_ids cos_cache sin_cache", "", "",
        "interleaved=0, is_packed_batching=0, num_heads=0, rotary_embedding_dim=0, scale=1"),
    ("simplified_layer_normalization", "com.microsoft.SimplifiedLayerNormalization",
        "x scale * axis? epsilon? stash_type?", "x scale", "", "", "axis=-1, epsilon=1e-05, stash_type=1"),
    ("skip_layer_normalization", "com.microsoft.SkipLayerNormalization",
        "input skip gamma beta? bias? * epsilon?", "input skip gamma beta bias", "", "", "epsilon=1e-12"),
    ("skip_simplified_layer_normalization", "com.microsoft.SkipSimplifiedLayerNormalization",
        "input skip gamma bias? * epsilon?", "input skip gamma bias", "", "", "epsilon=1e-12"),
)
