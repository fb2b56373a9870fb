// Written by scripts/generate_ops.py: run `make operators` rather than edit it.
#include "edit/builder/typed_call.h"

// clang-format off
namespace tensorgraft::ops {

ValueRef einsum(const Arguments& inputs, const std::string& equation) {
  return one({"Einsum"}, {inputs}, {{"equation", equation}});
}
ValueRef elu(const Argument& x, const EluOptions& options) {
  return one({"Elu"}, {x}, {{"alpha", options.alpha}});
}
ValueRef equal(const Argument& a, const Argument& b) { return one({"Equal"}, {a, b}); }
ValueRef erf(const Argument& input) { return one({"Erf"}, {input}); }
ValueRef exp(const Argument& input) { return one({"Exp"}, {input}); }
ValueRef expand(const Argument& input, const Argument& shape) { return one({"Expand"}, {input, shape}); }
ValueRef expm1(const Argument& input) { return one({"Expm1"}, {input}); }
ValueRef eye_like(const Argument& input, const EyeLikeOptions& options) {
  return one({"EyeLike"}, {input}, {{"dtype", options.dtype}, {"k", options.k}});
}
ValueRef feature_vectorizer(const Arguments& x, const FeatureVectorizerOptions& options) {
  return one({"FeatureVectorizer", "ai.onnx.ml"}, {x}, {{"inputdimensions", options.inputdimensions}});
}
ValueRef flatten(const Argument& input, const FlattenOptions& options) {
  return one({"Flatten"}, {input}, {{"axis", options.axis}});
}
ValueRef flex_attention(const Argument& q, const Argument& k, const Argument& v,
    const FlexAttentionOptions& options) {
  return one({"FlexAttention", "ai.onnx.preview"}, {q, k, v}, {{"scale", options.scale}, {"softmax_precision",
      options.softmax_precision}});
}
ValueRef floor(const Argument& x) { return one({"Floor"}, {x}); }
ValueRef gather(const Argument& data, const Argument& indices, const GatherOptions& options) {
  return one({"Gather"}, {data, indices}, {{"axis", options.axis}});
}
ValueRef gather_elements(const Argument& data, const Argument& indices,
    const GatherElementsOptions& options) {
  return one({"GatherElements"}, {data, indices}, {{"axis", options.axis}});
}
ValueRef gather_nd(const Argument& data, const Argument& indices, const GatherNDOptions& options) {
  return one({"GatherND"}, {data, indices}, {{"batch_dims", options.batch_dims}});
}
ValueRef geglu(const Argument& a, const Argument& b, const GeGLUOptions& options) {
  return one({"GeGLU"}, {a, b}, {{"approximate", options.approximate}});
}
ValueRef gelu(const Argument& x, const GeluOptions& options) {
  return one({"Gelu"}, {x}, {{"approximate", options.approximate}});
}
ValueRef gemm(const Argument& a, const Argument& b, const Argument& c, const GemmOptions& options) {
  return one({"Gemm"}, {a, b, c}, {{"alpha", options.alpha}, {"beta", options.beta}, {"transA",
      options.trans_a}, {"transB", options.trans_b}});
}
ValueRef global_average_pool(const Argument& x) { return one({"GlobalAveragePool"}, {x}); }
ValueRef global_lp_pool(const Argument& x, const GlobalLpPoolOptions& options) {
  return one({"GlobalLpPool"}, {x}, {{"p", options.p}});
}
ValueRef global_max_pool(const Argument& x) { return one({"GlobalMaxPool"}, {x}); }
ValueRef greater(const Argument& a, const Argument& b) { return one({"Greater"}, {a, b}); }
ValueRef greater_or_equal(const Argument& a, const Argument& b) { return one({"GreaterOrEqual"}, {a, b}); }
ValueRef grid_sample(const Argument& x, const Argument& grid, const GridSampleOptions& options) {
  return one({"GridSample"}, {x, grid}, {{"align_corners", options.align_corners}, {"mode", options.mode},
      {"padding_mode", options.padding_mode}});
}
ValueRef group_normalization(const Argument& x, const Argument& scale, const Argument& bias,
    int64_t num_groups, const GroupNormalizationOptions& options) {
  return one({"GroupNormalization"}, {x, scale, bias}, {{"num_groups", num_groups}, {"epsilon",
      options.epsilon}, {"stash_type", options.stash_type}});
}
ValueRef grouped_matmul(const Argument& input, const Argument& weights, const Argument& group_indices,
    const Argument& bias, const GroupedMatMulOptions& options) {
  return one({"GroupedMatMul"}, {input, weights, group_indices, bias}, {{"transB", options.trans_b}});
}
GRUResult gru(const Argument& x, const Argument& w, const Argument& r, const Argument& b,
    const Argument& sequence_lens, const Argument& initial_h, const GRUOptions& options) {
  const Results all = many({"GRU"}, 2, {x, w, r, b, sequence_lens, initial_h}, {{"activation_alpha",
      options.activation_alpha}, {"activation_beta", options.activation_beta}, {"activations",
      options.activations}, {"clip", options.clip}, {"direction", options.direction}, {"hidden_size",
      options.hidden_size}, {"layout", options.layout}, {"linear_before_reset",
      options.linear_before_reset}});
  return {all[0], all[1]};
}
ValueRef hamming_window(const Argument& size, const HammingWindowOptions& options) {
  return one({"HammingWindow"}, {size}, {{"alpha", options.alpha}, {"beta", options.beta}, {"output_datatype",
      options.output_datatype}, {"periodic", options.periodic}});
}
ValueRef hann_window(const Argument& size, const HannWindowOptions& options) {
  return one({"HannWindow"}, {size}, {{"output_datatype", options.output_datatype}, {"periodic",
      options.periodic}});
}
ValueRef hard_sigmoid(const Argument& x, const HardSigmoidOptions& options) {
  return one({"HardSigmoid"}, {x}, {{"alpha", options.alpha}, {"beta", options.beta}});
}
ValueRef hard_swish(const Argument& x) { return one({"HardSwish"}, {x}); }
ValueRef hardmax(const Argument& input, const HardmaxOptions& options) {
  return one({"Hardmax"}, {input}, {{"axis", options.axis}});
}
ValueRef identity(const Argument& input) { return one({"Identity"}, {input}); }
ValueRef imputer(const Argument& x, const ImputerOptions& options) {
  return one({"Imputer", "ai.onnx.ml"}, {x}, {{"imputed_value_floats", options.imputed_value_floats},
      {"imputed_value_int64s", options.imputed_value_int64s}, {"replaced_value_float",
      options.replaced_value_float}, {"replaced_value_int64", options.replaced_value_int64}});
}
ValueRef instance_normalization(const Argument& input, const Argument& scale, const Argument& b,
    const InstanceNormalizationOptions& options) {
  return one({"InstanceNormalization"}, {input, scale, b}, {{"epsilon", options.epsilon}});
}
ValueRef is_inf(const Argument& x, const IsInfOptions& options) {
  return one({"IsInf"}, {x}, {{"detect_negative", options.detect_negative}, {"detect_positive",
      options.detect_positive}});
}
ValueRef is_nan(const Argument& x) { return one({"IsNaN"}, {x}); }
ValueRef label_encoder(const Argument& x, const LabelEncoderOptions& options) {
  return one({"LabelEncoder", "ai.onnx.ml"}, {x}, {{"default_float", options.default_float}, {"default_int64",
      options.default_int64}, {"default_string", options.default_string}, {"default_tensor",
      options.default_tensor}, {"keys_floats", options.keys_floats}, {"keys_int64s", options.keys_int64s},
      {"keys_strings", options.keys_strings}, {"keys_tensor", options.keys_tensor}, {"values_floats",
      options.values_floats}, {"values_int64s", options.values_int64s}, {"values_strings",
      options.values_strings}, {"values_tensor", options.values_tensor}});
}
ValueRef layer_normalization(const Argument& x, const Argument& scale, const Argument& b,
    const LayerNormalizationOptions& options) {
  return one({"LayerNormalization"}, {x, scale, b}, {{"axis", options.axis}, {"epsilon", options.epsilon},
      {"stash_type", options.stash_type}});
}
ValueRef leaky_relu(const Argument& x, const LeakyReluOptions& options) {
  return one({"LeakyRelu"}, {x}, {{"alpha", options.alpha}});
}
ValueRef less(const Argument& a, const Argument& b) { return one({"Less"}, {a, b}); }
ValueRef less_or_equal(const Argument& a, const Argument& b) { return one({"LessOrEqual"}, {a, b}); }
LinearAttentionResult linear_attention(const Argument& query, const Argument& key, const Argument& value,
    const Argument& past_state, const Argument& decay, const Argument& beta,
    const LinearAttentionOptions& options) {
  const Results all = many({"LinearAttention"}, 2, {query, key, value, past_state, decay, beta},
      {{"chunk_size", options.chunk_size}, {"kv_num_heads", options.kv_num_heads}, {"q_num_heads",
      options.q_num_heads}, {"scale", options.scale}, {"update_rule", options.update_rule}, {"v_num_heads",
      options.v_num_heads}});
  return {all[0], all[1]};
}
LinearClassifierResult linear_classifier(const Argument& x, const std::vector<float>& coefficients,
    const LinearClassifierOptions& options) {
  const Results all = many({"LinearClassifier", "ai.onnx.ml"}, 2, {x}, {{"coefficients", coefficients},
      {"classlabels_ints", options.classlabels_ints}, {"classlabels_strings", options.classlabels_strings},
      {"intercepts", options.intercepts}, {"multi_class", options.multi_class}, {"post_transform",
      options.post_transform}});
  return {all[0], all[1]};
}
ValueRef linear_regressor(const Argument& x, const LinearRegressorOptions& options) {
  return one({"LinearRegressor", "ai.onnx.ml"}, {x}, {{"coefficients", options.coefficients}, {"intercepts",
      options.intercepts}, {"post_transform", options.post_transform}, {"targets", options.targets}});
}
ValueRef log(const Argument& input) { return one({"Log"}, {input}); }
ValueRef log1p(const Argument& input) { return one({"Log1p"}, {input}); }
ValueRef log_cumsum_exp(const Argument& x, const LogCumSumExpOptions& options) {
  return one({"LogCumSumExp"}, {x}, {{"axis", options.axis}});
}
ValueRef log_softmax(const Argument& input, const LogSoftmaxOptions& options) {
  return one({"LogSoftmax"}, {input}, {{"axis", options.axis}});
}
ValueRef lp_normalization(const Argument& input, const LpNormalizationOptions& options) {
  return one({"LpNormalization"}, {input}, {{"axis", options.axis}, {"p", options.p}});
}
ValueRef lp_pool(const Argument& x, const std::vector<int64_t>& kernel_shape, const LpPoolOptions& options) {
  return one({"LpPool"}, {x}, {{"kernel_shape", &kernel_shape}, {"auto_pad", options.auto_pad}, {"ceil_mode",
      options.ceil_mode}, {"dilations", options.dilations}, {"p", options.p}, {"pads", options.pads},
      {"strides", options.strides}});
}
ValueRef lrn(const Argument& x, int64_t size, const LRNOptions& options) {
  return one({"LRN"}, {x}, {{"size", size}, {"alpha", options.alpha}, {"beta", options.beta}, {"bias",
      options.bias}});
}
LSTMResult lstm(const Argument& x, const Argument& w, const Argument& r, const Argument& b,
    const Argument& sequence_lens, const Argument& initial_h, const Argument& initial_c, const Argument& p,
    const LSTMOptions& options) {
  const Results all = many({"LSTM"}, 3, {x, w, r, b, sequence_lens, initial_h, initial_c, p},
      {{"activation_alpha", options.activation_alpha}, {"activation_beta", options.activation_beta},
      {"activations", options.activations}, {"clip", options.clip}, {"direction", options.direction},
      {"hidden_size", options.hidden_size}, {"input_forget", options.input_forget}, {"layout",
      options.layout}});
  return {all[0], all[1], all[2]};
}

}  // namespace tensorgraft::ops
