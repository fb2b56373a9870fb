// Written by scripts/generate_ops.py: run `make operators` rather than edit it.
#include "edit/builder/typed_call.h"

// clang-format off
namespace tensorgraft::ops {

ValueRef abs(const Argument& x) { return one({"Abs"}, {x}); }
ValueRef acos(const Argument& input) { return one({"Acos"}, {input}); }
ValueRef acosh(const Argument& input) { return one({"Acosh"}, {input}); }
std::vector<ValueRef> adagrad(const Argument& r, const Argument& t, const Arguments& inputs, size_t outputs,
    const AdagradOptions& options) {
  return many({"Adagrad", "ai.onnx.preview.training"}, outputs, {r, t, inputs}, {{"decay_factor",
      options.decay_factor}, {"epsilon", options.epsilon}, {"norm_coefficient", options.norm_coefficient}});
}
std::vector<ValueRef> adam(const Argument& r, const Argument& t, const Arguments& inputs, size_t outputs,
    const AdamOptions& options) {
  return many({"Adam", "ai.onnx.preview.training"}, outputs, {r, t, inputs}, {{"alpha", options.alpha},
      {"beta", options.beta}, {"epsilon", options.epsilon}, {"norm_coefficient", options.norm_coefficient},
      {"norm_coefficient_post", options.norm_coefficient_post}});
}
ValueRef add(const Argument& a, const Argument& b) { return one({"Add"}, {a, b}); }
ValueRef affine_grid(const Argument& theta, const Argument& size, const AffineGridOptions& options) {
  return one({"AffineGrid"}, {theta, size}, {{"align_corners", options.align_corners}});
}
ValueRef and_(const Argument& a, const Argument& b) { return one({"And"}, {a, b}); }
ValueRef argmax(const Argument& data, const ArgMaxOptions& options) {
  return one({"ArgMax"}, {data}, {{"axis", options.axis}, {"keepdims", options.keepdims},
      {"select_last_index", options.select_last_index}});
}
ValueRef argmin(const Argument& data, const ArgMinOptions& options) {
  return one({"ArgMin"}, {data}, {{"axis", options.axis}, {"keepdims", options.keepdims},
      {"select_last_index", options.select_last_index}});
}
ValueRef array_feature_extractor(const Argument& x, const Argument& y) {
  return one({"ArrayFeatureExtractor", "ai.onnx.ml"}, {x, y});
}
ValueRef asin(const Argument& input) { return one({"Asin"}, {input}); }
ValueRef asinh(const Argument& input) { return one({"Asinh"}, {input}); }
ValueRef atan(const Argument& input) { return one({"Atan"}, {input}); }
ValueRef atanh(const Argument& input) { return one({"Atanh"}, {input}); }
ValueRef attention(const Argument& q, const Argument& k, const Argument& v, const Argument& attn_mask,
    const Argument& past_key, const Argument& past_value, const Argument& nonpad_kv_seqlen,
    const AttentionOptions& options) {
  return one({"Attention"}, {q, k, v, attn_mask, past_key, past_value, nonpad_kv_seqlen}, {{"is_causal",
      options.is_causal}, {"kv_num_heads", options.kv_num_heads}, {"left_window_size",
      options.left_window_size}, {"q_num_heads", options.q_num_heads}, {"qk_matmul_output_mode",
      options.qk_matmul_output_mode}, {"right_window_size", options.right_window_size}, {"scale",
      options.scale}, {"softcap", options.softcap}, {"softmax_precision", options.softmax_precision}});
}
ValueRef average_pool(const Argument& x, const std::vector<int64_t>& kernel_shape,
    const AveragePoolOptions& options) {
  return one({"AveragePool"}, {x}, {{"kernel_shape", &kernel_shape}, {"auto_pad", options.auto_pad},
      {"ceil_mode", options.ceil_mode}, {"count_include_pad", options.count_include_pad}, {"dilations",
      options.dilations}, {"pads", options.pads}, {"strides", options.strides}});
}
ValueRef batch_normalization(const Argument& x, const Argument& scale, const Argument& b,
    const Argument& input_mean, const Argument& input_var, const BatchNormalizationOptions& options) {
  return one({"BatchNormalization"}, {x, scale, b, input_mean, input_var}, {{"epsilon", options.epsilon},
      {"momentum", options.momentum}, {"training_mode", options.training_mode}});
}
ValueRef bernoulli(const Argument& input, const BernoulliOptions& options) {
  return one({"Bernoulli"}, {input}, {{"dtype", options.dtype}, {"seed", options.seed}});
}
ValueRef binarizer(const Argument& x, const BinarizerOptions& options) {
  return one({"Binarizer", "ai.onnx.ml"}, {x}, {{"threshold", options.threshold}});
}
ValueRef bit_cast(const Argument& input, DType to) { return one({"BitCast"}, {input}, {{"to", to}}); }
ValueRef bit_shift(const Argument& x, const Argument& y, const std::string& direction) {
  return one({"BitShift"}, {x, y}, {{"direction", direction}});
}
ValueRef bitwise_and(const Argument& a, const Argument& b) { return one({"BitwiseAnd"}, {a, b}); }
ValueRef bitwise_not(const Argument& x) { return one({"BitwiseNot"}, {x}); }
ValueRef bitwise_or(const Argument& a, const Argument& b) { return one({"BitwiseOr"}, {a, b}); }
ValueRef bitwise_xor(const Argument& a, const Argument& b) { return one({"BitwiseXor"}, {a, b}); }
ValueRef blackman_window(const Argument& size, const BlackmanWindowOptions& options) {
  return one({"BlackmanWindow"}, {size}, {{"output_datatype", options.output_datatype}, {"periodic",
      options.periodic}});
}
ValueRef cast(const Argument& input, DType to, const CastOptions& options) {
  return one({"Cast"}, {input}, {{"to", to}, {"round_mode", options.round_mode}, {"saturate",
      options.saturate}});
}
ValueRef cast_like(const Argument& input, const Argument& target_type, const CastLikeOptions& options) {
  return one({"CastLike"}, {input, target_type}, {{"round_mode", options.round_mode}, {"saturate",
      options.saturate}});
}
ValueRef category_mapper(const Argument& x, const CategoryMapperOptions& options) {
  return one({"CategoryMapper", "ai.onnx.ml"}, {x}, {{"cats_int64s", options.cats_int64s}, {"cats_strings",
      options.cats_strings}, {"default_int64", options.default_int64}, {"default_string",
      options.default_string}});
}
CausalConvWithStateResult causal_conv_with_state(const Argument& input, const Argument& weight,
    const Argument& bias, const Argument& past_state, const CausalConvWithStateOptions& options) {
  const Results all = many({"CausalConvWithState"}, 2, {input, weight, bias, past_state}, {{"activation",
      options.activation}, {"dilation", options.dilation}});
  return {all[0], all[1]};
}
ValueRef ceil(const Argument& x) { return one({"Ceil"}, {x}); }
ValueRef celu(const Argument& x, const CeluOptions& options) {
  return one({"Celu"}, {x}, {{"alpha", options.alpha}});
}
ValueRef center_crop_pad(const Argument& input_data, const Argument& shape,
    const CenterCropPadOptions& options) {
  return one({"CenterCropPad"}, {input_data, shape}, {{"axes", options.axes}});
}
ValueRef clip(const Argument& input, const Argument& min, const Argument& max) {
  return one({"Clip"}, {input, min, max});
}
ValueRef col2im(const Argument& input, const Argument& image_shape, const Argument& block_shape,
    const Col2ImOptions& options) {
  return one({"Col2Im"}, {input, image_shape, block_shape}, {{"dilations", options.dilations}, {"pads",
      options.pads}, {"strides", options.strides}});
}
ValueRef compress(const Argument& input, const Argument& condition, const CompressOptions& options) {
  return one({"Compress"}, {input, condition}, {{"axis", options.axis}});
}
ValueRef concat(const Arguments& inputs, int64_t axis) { return one({"Concat"}, {inputs}, {{"axis", axis}}); }
ValueRef concat_from_sequence(const Argument& input_sequence, int64_t axis,
    const ConcatFromSequenceOptions& options) {
  return one({"ConcatFromSequence"}, {input_sequence}, {{"axis", axis}, {"new_axis", options.new_axis}});
}
ValueRef constant(const Builder& builder, const ConstantOptions& options) {
  return one({"Constant", "", &builder}, {}, {{"value", options.value}, {"value_float", options.value_float},
      {"value_floats", options.value_floats}, {"value_int", options.value_int}, {"value_ints",
      options.value_ints}, {"value_string", options.value_string}, {"value_strings", options.value_strings}});
}
ValueRef constant_of_shape(const Argument& input, const ConstantOfShapeOptions& options) {
  return one({"ConstantOfShape"}, {input}, {{"value", options.value}});
}
ValueRef conv(const Argument& x, const Argument& w, const Argument& b, const ConvOptions& options) {
  return one({"Conv"}, {x, w, b}, {{"auto_pad", options.auto_pad}, {"dilations", options.dilations}, {"group",
      options.group}, {"kernel_shape", options.kernel_shape}, {"pads", options.pads}, {"strides",
      options.strides}});
}
ValueRef conv_integer(const Argument& x, const Argument& w, const Argument& x_zero_point,
    const Argument& w_zero_point, const ConvIntegerOptions& options) {
  return one({"ConvInteger"}, {x, w, x_zero_point, w_zero_point}, {{"auto_pad", options.auto_pad},
      {"dilations", options.dilations}, {"group", options.group}, {"kernel_shape", options.kernel_shape},
      {"pads", options.pads}, {"strides", options.strides}});
}
ValueRef conv_transpose(const Argument& x, const Argument& w, const Argument& b,
    const ConvTransposeOptions& options) {
  return one({"ConvTranspose"}, {x, w, b}, {{"auto_pad", options.auto_pad}, {"dilations", options.dilations},
      {"group", options.group}, {"kernel_shape", options.kernel_shape}, {"output_padding",
      options.output_padding}, {"output_shape", options.output_shape}, {"pads", options.pads}, {"strides",
      options.strides}});
}
ValueRef cos(const Argument& input) { return one({"Cos"}, {input}); }
ValueRef cosh(const Argument& input) { return one({"Cosh"}, {input}); }
ValueRef cumprod(const Argument& x, const Argument& axis, const CumProdOptions& options) {
  return one({"CumProd"}, {x, axis}, {{"exclusive", options.exclusive}, {"reverse", options.reverse}});
}
ValueRef cumsum(const Argument& x, const Argument& axis, const CumSumOptions& options) {
  return one({"CumSum"}, {x, axis}, {{"exclusive", options.exclusive}, {"reverse", options.reverse}});
}
ValueRef deform_conv(const Argument& x, const Argument& w, const Argument& offset, const Argument& b,
    const Argument& mask, const DeformConvOptions& options) {
  return one({"DeformConv"}, {x, w, offset, b, mask}, {{"dilations", options.dilations}, {"group",
      options.group}, {"kernel_shape", options.kernel_shape}, {"offset_group", options.offset_group}, {"pads",
      options.pads}, {"strides", options.strides}});
}
ValueRef depth_to_space(const Argument& input, int64_t blocksize, const DepthToSpaceOptions& options) {
  return one({"DepthToSpace"}, {input}, {{"blocksize", blocksize}, {"mode", options.mode}});
}
ValueRef dequantize_linear(const Argument& x, const Argument& x_scale, const Argument& x_zero_point,
    const DequantizeLinearOptions& options) {
  return one({"DequantizeLinear"}, {x, x_scale, x_zero_point}, {{"axis", options.axis}, {"block_size",
      options.block_size}, {"output_dtype", options.output_dtype}});
}
ValueRef dequantize_packed(const Argument& x, const DequantizePackedOptions& options) {
  return one({"DequantizePacked"}, {x}, {{"format", options.format}, {"output_dtype", options.output_dtype},
      {"shape", options.shape}});
}
ValueRef det(const Argument& x) { return one({"Det"}, {x}); }
ValueRef dft(const Argument& input, const Argument& dft_length, const Argument& axis,
    const DFTOptions& options) {
  return one({"DFT"}, {input, dft_length, axis}, {{"inverse", options.inverse}, {"onesided",
      options.onesided}});
}
ValueRef div(const Argument& a, const Argument& b) { return one({"Div"}, {a, b}); }
ValueRef dropout(const Argument& data, const Argument& ratio, const Argument& training_mode,
    const DropoutOptions& options) {
  return one({"Dropout"}, {data, ratio, training_mode}, {{"seed", options.seed}});
}
DynamicQuantizeLinearResult dynamic_quantize_linear(const Argument& x) {
  const Results all = many({"DynamicQuantizeLinear"}, 3, {x});
  return {all[0], all[1], all[2]};
}

}  // namespace tensorgraft::ops
