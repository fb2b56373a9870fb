// Written by scripts/generate_ops.py: run `make operators` rather than edit it.
#include "edit/builder/typed_call.h"

// clang-format off
namespace tensorgraft::ops {

ValueRef matmul(const Argument& a, const Argument& b) { return one({"MatMul"}, {a, b}); }
ValueRef matmul_integer(const Argument& a, const Argument& b, const Argument& a_zero_point,
    const Argument& b_zero_point) {
  return one({"MatMulInteger"}, {a, b, a_zero_point, b_zero_point});
}
ValueRef max(const Arguments& data) { return one({"Max"}, {data}); }
ValueRef max_pool(const Argument& x, const std::vector<int64_t>& kernel_shape,
    const MaxPoolOptions& options) {
  return one({"MaxPool"}, {x}, {{"kernel_shape", &kernel_shape}, {"auto_pad", options.auto_pad}, {"ceil_mode",
      options.ceil_mode}, {"dilations", options.dilations}, {"pads", options.pads}, {"storage_order",
      options.storage_order}, {"strides", options.strides}});
}
ValueRef max_roi_pool(const Argument& x, const Argument& rois, const std::vector<int64_t>& pooled_shape,
    const MaxRoiPoolOptions& options) {
  return one({"MaxRoiPool"}, {x, rois}, {{"pooled_shape", &pooled_shape}, {"spatial_scale",
      options.spatial_scale}});
}
ValueRef max_unpool(const Argument& x, const Argument& i, const std::vector<int64_t>& kernel_shape,
    const Argument& output_shape, const MaxUnpoolOptions& options) {
  return one({"MaxUnpool"}, {x, i, output_shape}, {{"kernel_shape", &kernel_shape}, {"pads", options.pads},
      {"strides", options.strides}});
}
ValueRef mean(const Arguments& data) { return one({"Mean"}, {data}); }
ValueRef mean_variance_normalization(const Argument& x, const MeanVarianceNormalizationOptions& options) {
  return one({"MeanVarianceNormalization"}, {x}, {{"axes", options.axes}, {"epsilon", options.epsilon}});
}
ValueRef mel_weight_matrix(const Argument& num_mel_bins, const Argument& dft_length,
    const Argument& sample_rate, const Argument& lower_edge_hertz, const Argument& upper_edge_hertz,
    const MelWeightMatrixOptions& options) {
  return one({"MelWeightMatrix"}, {num_mel_bins, dft_length, sample_rate, lower_edge_hertz, upper_edge_hertz},
      {{"output_datatype", options.output_datatype}});
}
ValueRef min(const Arguments& data) { return one({"Min"}, {data}); }
ValueRef mish(const Argument& x) { return one({"Mish"}, {x}); }
ValueRef mod(const Argument& a, const Argument& b, const ModOptions& options) {
  return one({"Mod"}, {a, b}, {{"fmod", options.fmod}});
}
std::vector<ValueRef> momentum(const Argument& r, const Argument& t, const Arguments& inputs, size_t outputs,
    const MomentumOptions& options) {
  return many({"Momentum", "ai.onnx.preview.training"}, outputs, {r, t, inputs}, {{"alpha", options.alpha},
      {"beta", options.beta}, {"mode", options.mode}, {"norm_coefficient", options.norm_coefficient}});
}
ValueRef mul(const Argument& a, const Argument& b) { return one({"Mul"}, {a, b}); }
ValueRef multinomial(const Argument& input, const MultinomialOptions& options) {
  return one({"Multinomial"}, {input}, {{"dtype", options.dtype}, {"sample_size", options.sample_size},
      {"seed", options.seed}});
}
ValueRef neg(const Argument& x) { return one({"Neg"}, {x}); }
ValueRef negative_log_likelihood_loss(const Argument& input, const Argument& target, const Argument& weight,
    const NegativeLogLikelihoodLossOptions& options) {
  return one({"NegativeLogLikelihoodLoss"}, {input, target, weight}, {{"ignore_index", options.ignore_index},
      {"reduction", options.reduction}});
}
ValueRef non_max_suppression(const Argument& boxes, const Argument& scores,
    const Argument& max_output_boxes_per_class, const Argument& iou_threshold,
    const Argument& score_threshold, const NonMaxSuppressionOptions& options) {
  return one({"NonMaxSuppression"}, {boxes, scores, max_output_boxes_per_class, iou_threshold,
      score_threshold}, {{"center_point_box", options.center_point_box}});
}
ValueRef non_zero(const Argument& x) { return one({"NonZero"}, {x}); }
ValueRef normalizer(const Argument& x, const NormalizerOptions& options) {
  return one({"Normalizer", "ai.onnx.ml"}, {x}, {{"norm", options.norm}});
}
ValueRef not_(const Argument& x) { return one({"Not"}, {x}); }
ValueRef one_hot(const Argument& indices, const Argument& depth, const Argument& values,
    const OneHotOptions& options) {
  return one({"OneHot"}, {indices, depth, values}, {{"axis", options.axis}});
}
ValueRef one_hot_encoder(const Argument& x, const OneHotEncoderOptions& options) {
  return one({"OneHotEncoder", "ai.onnx.ml"}, {x}, {{"cats_int64s", options.cats_int64s}, {"cats_strings",
      options.cats_strings}, {"zeros", options.zeros}});
}
ValueRef optional(const Argument& input) { return one({"Optional"}, {input}); }
ValueRef optional_get_element(const Argument& input) { return one({"OptionalGetElement"}, {input}); }
ValueRef optional_has_element(const Argument& input) { return one({"OptionalHasElement"}, {input}); }
ValueRef or_(const Argument& a, const Argument& b) { return one({"Or"}, {a, b}); }
ValueRef pack(const Argument& x, const PackOptions& options) {
  return one({"Pack"}, {x}, {{"axis", options.axis}, {"bits", options.bits}, {"group_size",
      options.group_size}, {"output_type", options.output_type}, {"radix", options.radix}});
}
ValueRef pad(const Argument& data, const Argument& pads, const Argument& constant_value, const Argument& axes,
    const PadOptions& options) {
  return one({"Pad"}, {data, pads, constant_value, axes}, {{"mode", options.mode}});
}
ValueRef pow(const Argument& x, const Argument& y) { return one({"Pow"}, {x, y}); }
ValueRef prelu(const Argument& x, const Argument& slope) { return one({"PRelu"}, {x, slope}); }
ValueRef qlinear_conv(const Argument& x, const Argument& x_scale, const Argument& x_zero_point,
    const Argument& w, const Argument& w_scale, const Argument& w_zero_point, const Argument& y_scale,
    const Argument& y_zero_point, const Argument& b, const QLinearConvOptions& options) {
  return one({"QLinearConv"}, {x, x_scale, x_zero_point, w, w_scale, w_zero_point, y_scale, y_zero_point, b},
      {{"auto_pad", options.auto_pad}, {"dilations", options.dilations}, {"group", options.group},
      {"kernel_shape", options.kernel_shape}, {"pads", options.pads}, {"strides", options.strides}});
}
ValueRef qlinear_matmul(const Argument& a, const Argument& a_scale, const Argument& a_zero_point,
    const Argument& b, const Argument& b_scale, const Argument& b_zero_point, const Argument& y_scale,
    const Argument& y_zero_point) {
  return one({"QLinearMatMul"}, {a, a_scale, a_zero_point, b, b_scale, b_zero_point, y_scale, y_zero_point});
}
ValueRef quantize_linear(const Argument& x, const Argument& y_scale, const Argument& y_zero_point,
    const QuantizeLinearOptions& options) {
  return one({"QuantizeLinear"}, {x, y_scale, y_zero_point}, {{"axis", options.axis}, {"block_size",
      options.block_size}, {"output_dtype", options.output_dtype}, {"precision", options.precision},
      {"saturate", options.saturate}});
}
ValueRef random_normal(const Builder& builder, const std::vector<int64_t>& shape,
    const RandomNormalOptions& options) {
  return one({"RandomNormal", "", &builder}, {}, {{"shape", &shape}, {"dtype", options.dtype}, {"mean",
      options.mean}, {"scale", options.scale}, {"seed", options.seed}});
}
ValueRef random_normal_like(const Argument& input, const RandomNormalLikeOptions& options) {
  return one({"RandomNormalLike"}, {input}, {{"dtype", options.dtype}, {"mean", options.mean}, {"scale",
      options.scale}, {"seed", options.seed}});
}
ValueRef random_uniform(const Builder& builder, const std::vector<int64_t>& shape,
    const RandomUniformOptions& options) {
  return one({"RandomUniform", "", &builder}, {}, {{"shape", &shape}, {"dtype", options.dtype}, {"high",
      options.high}, {"low", options.low}, {"seed", options.seed}});
}
ValueRef random_uniform_like(const Argument& input, const RandomUniformLikeOptions& options) {
  return one({"RandomUniformLike"}, {input}, {{"dtype", options.dtype}, {"high", options.high}, {"low",
      options.low}, {"seed", options.seed}});
}
ValueRef range(const Argument& start, const Argument& limit, const Argument& delta,
    const RangeOptions& options) {
  return one({"Range"}, {start, limit, delta}, {{"stash_type", options.stash_type}});
}
ValueRef reciprocal(const Argument& x) { return one({"Reciprocal"}, {x}); }
ValueRef reduce_l1(const Argument& data, const Argument& axes, const ReduceL1Options& options) {
  return one({"ReduceL1"}, {data, axes}, {{"keepdims", options.keepdims}, {"noop_with_empty_axes",
      options.noop_with_empty_axes}});
}
ValueRef reduce_l2(const Argument& data, const Argument& axes, const ReduceL2Options& options) {
  return one({"ReduceL2"}, {data, axes}, {{"keepdims", options.keepdims}, {"noop_with_empty_axes",
      options.noop_with_empty_axes}});
}
ValueRef reduce_log_sum(const Argument& data, const Argument& axes, const ReduceLogSumOptions& options) {
  return one({"ReduceLogSum"}, {data, axes}, {{"keepdims", options.keepdims}, {"noop_with_empty_axes",
      options.noop_with_empty_axes}});
}
ValueRef reduce_log_sum_exp(const Argument& data, const Argument& axes,
    const ReduceLogSumExpOptions& options) {
  return one({"ReduceLogSumExp"}, {data, axes}, {{"keepdims", options.keepdims}, {"noop_with_empty_axes",
      options.noop_with_empty_axes}});
}
ValueRef reduce_max(const Argument& data, const Argument& axes, const ReduceMaxOptions& options) {
  return one({"ReduceMax"}, {data, axes}, {{"keepdims", options.keepdims}, {"noop_with_empty_axes",
      options.noop_with_empty_axes}});
}
ValueRef reduce_mean(const Argument& data, const Argument& axes, const ReduceMeanOptions& options) {
  return one({"ReduceMean"}, {data, axes}, {{"keepdims", options.keepdims}, {"noop_with_empty_axes",
      options.noop_with_empty_axes}});
}
ValueRef reduce_min(const Argument& data, const Argument& axes, const ReduceMinOptions& options) {
  return one({"ReduceMin"}, {data, axes}, {{"keepdims", options.keepdims}, {"noop_with_empty_axes",
      options.noop_with_empty_axes}});
}
ValueRef reduce_prod(const Argument& data, const Argument& axes, const ReduceProdOptions& options) {
  return one({"ReduceProd"}, {data, axes}, {{"keepdims", options.keepdims}, {"noop_with_empty_axes",
      options.noop_with_empty_axes}});
}
ValueRef reduce_sum(const Argument& data, const Argument& axes, const ReduceSumOptions& options) {
  return one({"ReduceSum"}, {data, axes}, {{"keepdims", options.keepdims}, {"noop_with_empty_axes",
      options.noop_with_empty_axes}});
}
ValueRef reduce_sum_square(const Argument& data, const Argument& axes,
    const ReduceSumSquareOptions& options) {
  return one({"ReduceSumSquare"}, {data, axes}, {{"keepdims", options.keepdims}, {"noop_with_empty_axes",
      options.noop_with_empty_axes}});
}
ValueRef regex_full_match(const Argument& x, const RegexFullMatchOptions& options) {
  return one({"RegexFullMatch"}, {x}, {{"pattern", options.pattern}});
}
ValueRef relu(const Argument& x) { return one({"Relu"}, {x}); }
ValueRef reshape(const Argument& data, const Argument& shape, const ReshapeOptions& options) {
  return one({"Reshape"}, {data, shape}, {{"allowzero", options.allowzero}});
}
ValueRef resize(const Argument& x, const Argument& roi, const Argument& scales, const Argument& sizes,
    const ResizeOptions& options) {
  return one({"Resize"}, {x, roi, scales, sizes}, {{"antialias", options.antialias}, {"axes", options.axes},
      {"coordinate_transformation_mode", options.coordinate_transformation_mode}, {"cubic_coeff_a",
      options.cubic_coeff_a}, {"exclude_outside", options.exclude_outside}, {"extrapolation_value",
      options.extrapolation_value}, {"keep_aspect_ratio_policy", options.keep_aspect_ratio_policy}, {"mode",
      options.mode}, {"nearest_mode", options.nearest_mode}});
}
ValueRef reverse_sequence(const Argument& input, const Argument& sequence_lens,
    const ReverseSequenceOptions& options) {
  return one({"ReverseSequence"}, {input, sequence_lens}, {{"batch_axis", options.batch_axis}, {"time_axis",
      options.time_axis}});
}
ValueRef rms_normalization(const Argument& x, const Argument& scale, const RMSNormalizationOptions& options) {
  return one({"RMSNormalization"}, {x, scale}, {{"axis", options.axis}, {"epsilon", options.epsilon},
      {"stash_type", options.stash_type}});
}
RNNResult rnn(const Argument& x, const Argument& w, const Argument& r, const Argument& b,
    const Argument& sequence_lens, const Argument& initial_h, const RNNOptions& options) {
  const Results all = many({"RNN"}, 2, {x, w, r, b, sequence_lens, initial_h}, {{"activation_alpha",
      options.activation_alpha}, {"activation_beta", options.activation_beta}, {"activations",
      options.activations}, {"clip", options.clip}, {"direction", options.direction}, {"hidden_size",
      options.hidden_size}, {"layout", options.layout}});
  return {all[0], all[1]};
}
ValueRef roi_align(const Argument& x, const Argument& rois, const Argument& batch_indices,
    const RoiAlignOptions& options) {
  return one({"RoiAlign"}, {x, rois, batch_indices}, {{"coordinate_transformation_mode",
      options.coordinate_transformation_mode}, {"mode", options.mode}, {"output_height",
      options.output_height}, {"output_width", options.output_width}, {"sampling_ratio",
      options.sampling_ratio}, {"spatial_scale", options.spatial_scale}});
}
ValueRef rotary_embedding(const Argument& x, const Argument& cos_cache, const Argument& sin_cache,
    const Argument& position_ids, const RotaryEmbeddingOptions& options) {
  return one({"RotaryEmbedding"}, {x, cos_cache, sin_cache, position_ids}, {{"interleaved",
      options.interleaved}, {"num_heads", options.num_heads}, {"rotary_embedding_dim",
      options.rotary_embedding_dim}});
}
ValueRef round(const Argument& x) { return one({"Round"}, {x}); }

}  // namespace tensorgraft::ops
