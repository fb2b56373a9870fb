// Written by scripts/generate_ops.py: run `make operators` rather than edit it.
#pragma once

#include "tensorgraft/builder.h"

// clang-format off
namespace tensorgraft::ops {

ValueRef abs(const Argument& x);
ValueRef acos(const Argument& input);
ValueRef acosh(const Argument& input);
struct AdagradOptions { std::optional<double> decay_factor{}; std::optional<double> epsilon{};
    std::optional<double> norm_coefficient{}; };
std::vector<ValueRef> adagrad(const Argument& r, const Argument& t, const Arguments& inputs, size_t outputs,
    const AdagradOptions& options = {});
struct AdamOptions { std::optional<double> alpha{}; std::optional<double> beta{};
    std::optional<double> epsilon{}; std::optional<double> norm_coefficient{};
    std::optional<double> norm_coefficient_post{}; };
std::vector<ValueRef> adam(const Argument& r, const Argument& t, const Arguments& inputs, size_t outputs,
    const AdamOptions& options = {});
ValueRef add(const Argument& a, const Argument& b);
struct AffineGridOptions { std::optional<int64_t> align_corners{}; };
ValueRef affine_grid(const Argument& theta, const Argument& size, const AffineGridOptions& options = {});
ValueRef and_(const Argument& a, const Argument& b);
struct ArgMaxOptions { std::optional<int64_t> axis{}; std::optional<int64_t> keepdims{};
    std::optional<int64_t> select_last_index{}; };
ValueRef argmax(const Argument& data, const ArgMaxOptions& options = {});
struct ArgMinOptions { std::optional<int64_t> axis{}; std::optional<int64_t> keepdims{};
    std::optional<int64_t> select_last_index{}; };
ValueRef argmin(const Argument& data, const ArgMinOptions& options = {});
ValueRef array_feature_extractor(const Argument& x, const Argument& y);
ValueRef asin(const Argument& input);
ValueRef asinh(const Argument& input);
ValueRef atan(const Argument& input);
ValueRef atanh(const Argument& input);
struct AttentionOptions { std::optional<int64_t> is_causal{}; std::optional<int64_t> kv_num_heads{};
    std::optional<int64_t> left_window_size{}; std::optional<int64_t> q_num_heads{};
    std::optional<int64_t> qk_matmul_output_mode{}; std::optional<int64_t> right_window_size{};
    std::optional<double> scale{}; std::optional<double> softcap{}; DType softmax_precision{}; };
ValueRef attention(const Argument& q, const Argument& k, const Argument& v, const Argument& attn_mask = {},
    const Argument& past_key = {}, const Argument& past_value = {}, const Argument& nonpad_kv_seqlen = {},
    const AttentionOptions& options = {});
struct AveragePoolOptions { std::string auto_pad{}; std::optional<int64_t> ceil_mode{};
    std::optional<int64_t> count_include_pad{}; std::vector<int64_t> dilations{}; std::vector<int64_t> pads{};
    std::vector<int64_t> strides{}; };
ValueRef average_pool(const Argument& x, const std::vector<int64_t>& kernel_shape,
    const AveragePoolOptions& options = {});
struct BatchNormalizationOptions { std::optional<double> epsilon{}; std::optional<double> momentum{};
    std::optional<int64_t> training_mode{}; };
ValueRef batch_normalization(const Argument& x, const Argument& scale, const Argument& b,
    const Argument& input_mean, const Argument& input_var, const BatchNormalizationOptions& options = {});
struct BernoulliOptions { DType dtype{}; std::optional<double> seed{}; };
ValueRef bernoulli(const Argument& input, const BernoulliOptions& options = {});
struct BinarizerOptions { std::optional<double> threshold{}; };
ValueRef binarizer(const Argument& x, const BinarizerOptions& options = {});
ValueRef bit_cast(const Argument& input, DType to);
ValueRef bit_shift(const Argument& x, const Argument& y, const std::string& direction);
ValueRef bitwise_and(const Argument& a, const Argument& b);
ValueRef bitwise_not(const Argument& x);
ValueRef bitwise_or(const Argument& a, const Argument& b);
ValueRef bitwise_xor(const Argument& a, const Argument& b);
struct BlackmanWindowOptions { DType output_datatype{}; std::optional<int64_t> periodic{}; };
ValueRef blackman_window(const Argument& size, const BlackmanWindowOptions& options = {});
struct CastOptions { std::string round_mode{}; std::optional<int64_t> saturate{}; };
ValueRef cast(const Argument& input, DType to, const CastOptions& options = {});
struct CastLikeOptions { std::string round_mode{}; std::optional<int64_t> saturate{}; };
ValueRef cast_like(const Argument& input, const Argument& target_type, const CastLikeOptions& options = {});
struct CategoryMapperOptions { std::vector<int64_t> cats_int64s{}; std::vector<std::string> cats_strings{};
    std::optional<int64_t> default_int64{}; std::string default_string{}; };
ValueRef category_mapper(const Argument& x, const CategoryMapperOptions& options = {});
struct CausalConvWithStateOptions { std::string activation{}; std::optional<int64_t> dilation{}; };
struct CausalConvWithStateResult { ValueRef output, present_state; };
CausalConvWithStateResult causal_conv_with_state(const Argument& input, const Argument& weight,
    const Argument& bias = {}, const Argument& past_state = {},
    const CausalConvWithStateOptions& options = {});
ValueRef ceil(const Argument& x);
struct CeluOptions { std::optional<double> alpha{}; };
ValueRef celu(const Argument& x, const CeluOptions& options = {});
struct CenterCropPadOptions { std::vector<int64_t> axes{}; };
ValueRef center_crop_pad(const Argument& input_data, const Argument& shape,
    const CenterCropPadOptions& options = {});
ValueRef clip(const Argument& input, const Argument& min = {}, const Argument& max = {});
struct Col2ImOptions { std::vector<int64_t> dilations{}; std::vector<int64_t> pads{};
    std::vector<int64_t> strides{}; };
ValueRef col2im(const Argument& input, const Argument& image_shape, const Argument& block_shape,
    const Col2ImOptions& options = {});
struct CompressOptions { std::optional<int64_t> axis{}; };
ValueRef compress(const Argument& input, const Argument& condition, const CompressOptions& options = {});
ValueRef concat(const Arguments& inputs, int64_t axis);
struct ConcatFromSequenceOptions { std::optional<int64_t> new_axis{}; };
ValueRef concat_from_sequence(const Argument& input_sequence, int64_t axis,
    const ConcatFromSequenceOptions& options = {});
struct ConstantOptions { Tensor value{}; std::optional<double> value_float{};
    std::vector<float> value_floats{}; std::optional<int64_t> value_int{}; std::vector<int64_t> value_ints{};
    std::string value_string{}; std::vector<std::string> value_strings{}; };
ValueRef constant(const Builder& builder, const ConstantOptions& options = {});
struct ConstantOfShapeOptions { Tensor value{}; };
ValueRef constant_of_shape(const Argument& input, const ConstantOfShapeOptions& options = {});
struct ConvOptions { std::string auto_pad{}; std::vector<int64_t> dilations{}; std::optional<int64_t> group{};
    std::vector<int64_t> kernel_shape{}; std::vector<int64_t> pads{}; std::vector<int64_t> strides{}; };
ValueRef conv(const Argument& x, const Argument& w, const Argument& b = {}, const ConvOptions& options = {});
struct ConvIntegerOptions { std::string auto_pad{}; std::vector<int64_t> dilations{};
    std::optional<int64_t> group{}; std::vector<int64_t> kernel_shape{}; std::vector<int64_t> pads{};
    std::vector<int64_t> strides{}; };
ValueRef conv_integer(const Argument& x, const Argument& w, const Argument& x_zero_point = {},
    const Argument& w_zero_point = {}, const ConvIntegerOptions& options = {});
struct ConvTransposeOptions { std::string auto_pad{}; std::vector<int64_t> dilations{};
    std::optional<int64_t> group{}; std::vector<int64_t> kernel_shape{};
    std::vector<int64_t> output_padding{}; std::vector<int64_t> output_shape{}; std::vector<int64_t> pads{};
    std::vector<int64_t> strides{}; };
ValueRef conv_transpose(const Argument& x, const Argument& w, const Argument& b = {},
    const ConvTransposeOptions& options = {});
ValueRef cos(const Argument& input);
ValueRef cosh(const Argument& input);
struct CumProdOptions { std::optional<int64_t> exclusive{}; std::optional<int64_t> reverse{}; };
ValueRef cumprod(const Argument& x, const Argument& axis, const CumProdOptions& options = {});
struct CumSumOptions { std::optional<int64_t> exclusive{}; std::optional<int64_t> reverse{}; };
ValueRef cumsum(const Argument& x, const Argument& axis, const CumSumOptions& options = {});
struct DeformConvOptions { std::vector<int64_t> dilations{}; std::optional<int64_t> group{};
    std::vector<int64_t> kernel_shape{}; std::optional<int64_t> offset_group{}; std::vector<int64_t> pads{};
    std::vector<int64_t> strides{}; };
ValueRef deform_conv(const Argument& x, const Argument& w, const Argument& offset, const Argument& b = {},
    const Argument& mask = {}, const DeformConvOptions& options = {});
struct DepthToSpaceOptions { std::string mode{}; };
ValueRef depth_to_space(const Argument& input, int64_t blocksize, const DepthToSpaceOptions& options = {});
struct DequantizeLinearOptions { std::optional<int64_t> axis{}; std::optional<int64_t> block_size{};
    DType output_dtype{}; };
ValueRef dequantize_linear(const Argument& x, const Argument& x_scale, const Argument& x_zero_point = {},
    const DequantizeLinearOptions& options = {});
struct DequantizePackedOptions { std::string format{}; DType output_dtype{}; std::vector<int64_t> shape{}; };
ValueRef dequantize_packed(const Argument& x, const DequantizePackedOptions& options = {});
ValueRef det(const Argument& x);
struct DFTOptions { std::optional<int64_t> inverse{}; std::optional<int64_t> onesided{}; };
ValueRef dft(const Argument& input, const Argument& dft_length = {}, const Argument& axis = {},
    const DFTOptions& options = {});
ValueRef div(const Argument& a, const Argument& b);
struct DropoutOptions { std::optional<int64_t> seed{}; };
ValueRef dropout(const Argument& data, const Argument& ratio = {}, const Argument& training_mode = {},
    const DropoutOptions& options = {});
struct DynamicQuantizeLinearResult { ValueRef y, y_scale, y_zero_point; };
DynamicQuantizeLinearResult dynamic_quantize_linear(const Argument& x);

}  // namespace tensorgraft::ops
