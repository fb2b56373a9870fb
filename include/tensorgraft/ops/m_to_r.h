// Written by scripts/generate_ops.py: run `make operators` rather than edit it.
#pragma once

#include "tensorgraft/builder.h"

// clang-format off
namespace tensorgraft::ops {

ValueRef matmul(const Argument& a, const Argument& b);
ValueRef matmul_integer(const Argument& a, const Argument& b, const Argument& a_zero_point = {},
    const Argument& b_zero_point = {});
ValueRef max(const Arguments& data);
struct MaxPoolOptions { std::string auto_pad{}; std::optional<int64_t> ceil_mode{};
    std::vector<int64_t> dilations{}; std::vector<int64_t> pads{}; std::optional<int64_t> storage_order{};
    std::vector<int64_t> strides{}; };
ValueRef max_pool(const Argument& x, const std::vector<int64_t>& kernel_shape,
    const MaxPoolOptions& options = {});
struct MaxRoiPoolOptions { std::optional<double> spatial_scale{}; };
ValueRef max_roi_pool(const Argument& x, const Argument& rois, const std::vector<int64_t>& pooled_shape,
    const MaxRoiPoolOptions& options = {});
struct MaxUnpoolOptions { std::vector<int64_t> pads{}; std::vector<int64_t> strides{}; };
ValueRef max_unpool(const Argument& x, const Argument& i, const std::vector<int64_t>& kernel_shape,
    const Argument& output_shape = {}, const MaxUnpoolOptions& options = {});
ValueRef mean(const Arguments& data);
struct MeanVarianceNormalizationOptions { std::vector<int64_t> axes{}; std::optional<double> epsilon{}; };
ValueRef mean_variance_normalization(const Argument& x, const MeanVarianceNormalizationOptions& options = {});
struct MelWeightMatrixOptions { DType output_datatype{}; };
ValueRef mel_weight_matrix(const Argument& num_mel_bins, const Argument& dft_length,
    const Argument& sample_rate, const Argument& lower_edge_hertz, const Argument& upper_edge_hertz,
    const MelWeightMatrixOptions& options = {});
ValueRef min(const Arguments& data);
ValueRef mish(const Argument& x);
struct ModOptions { std::optional<int64_t> fmod{}; };
ValueRef mod(const Argument& a, const Argument& b, const ModOptions& options = {});
struct MomentumOptions { std::optional<double> alpha{}; std::optional<double> beta{}; std::string mode{};
    std::optional<double> norm_coefficient{}; };
std::vector<ValueRef> momentum(const Argument& r, const Argument& t, const Arguments& inputs, size_t outputs,
    const MomentumOptions& options = {});
ValueRef mul(const Argument& a, const Argument& b);
struct MultinomialOptions { DType dtype{}; std::optional<int64_t> sample_size{};
    std::optional<double> seed{}; };
ValueRef multinomial(const Argument& input, const MultinomialOptions& options = {});
ValueRef neg(const Argument& x);
struct NegativeLogLikelihoodLossOptions { std::optional<int64_t> ignore_index{}; std::string reduction{}; };
ValueRef negative_log_likelihood_loss(const Argument& input, const Argument& target,
    const Argument& weight = {}, const NegativeLogLikelihoodLossOptions& options = {});
struct NonMaxSuppressionOptions { std::optional<int64_t> center_point_box{}; };
ValueRef non_max_suppression(const Argument& boxes, const Argument& scores,
    const Argument& max_output_boxes_per_class = {}, const Argument& iou_threshold = {},
    const Argument& score_threshold = {}, const NonMaxSuppressionOptions& options = {});
ValueRef non_zero(const Argument& x);
struct NormalizerOptions { std::string norm{}; };
ValueRef normalizer(const Argument& x, const NormalizerOptions& options = {});
ValueRef not_(const Argument& x);
struct OneHotOptions { std::optional<int64_t> axis{}; };
ValueRef one_hot(const Argument& indices, const Argument& depth, const Argument& values,
    const OneHotOptions& options = {});
struct OneHotEncoderOptions { std::vector<int64_t> cats_int64s{}; std::vector<std::string> cats_strings{};
    std::optional<int64_t> zeros{}; };
ValueRef one_hot_encoder(const Argument& x, const OneHotEncoderOptions& options = {});
ValueRef optional(const Argument& input);
ValueRef optional_get_element(const Argument& input);
ValueRef optional_has_element(const Argument& input);
ValueRef or_(const Argument& a, const Argument& b);
struct PackOptions { std::optional<int64_t> axis{}; std::optional<int64_t> bits{};
    std::optional<int64_t> group_size{}; DType output_type{}; std::optional<int64_t> radix{}; };
ValueRef pack(const Argument& x, const PackOptions& options = {});
struct PadOptions { std::string mode{}; };
ValueRef pad(const Argument& data, const Argument& pads, const Argument& constant_value = {},
    const Argument& axes = {}, const PadOptions& options = {});
ValueRef pow(const Argument& x, const Argument& y);
ValueRef prelu(const Argument& x, const Argument& slope);
struct QLinearConvOptions { std::string auto_pad{}; std::vector<int64_t> dilations{};
    std::optional<int64_t> group{}; std::vector<int64_t> kernel_shape{}; std::vector<int64_t> pads{};
    std::vector<int64_t> strides{}; };
ValueRef qlinear_conv(const Argument& x, const Argument& x_scale, const Argument& x_zero_point,
    const Argument& w, const Argument& w_scale, const Argument& w_zero_point, const Argument& y_scale,
    const Argument& y_zero_point, const Argument& b = {}, const QLinearConvOptions& options = {});
ValueRef qlinear_matmul(const Argument& a, const Argument& a_scale, const Argument& a_zero_point,
    const Argument& b, const Argument& b_scale, const Argument& b_zero_point, const Argument& y_scale,
    const Argument& y_zero_point);
struct QuantizeLinearOptions { std::optional<int64_t> axis{}; std::optional<int64_t> block_size{};
    DType output_dtype{}; DType precision{}; std::optional<int64_t> saturate{}; };
ValueRef quantize_linear(const Argument& x, const Argument& y_scale, const Argument& y_zero_point = {},
    const QuantizeLinearOptions& options = {});
struct RandomNormalOptions { DType dtype{}; std::optional<double> mean{}; std::optional<double> scale{};
    std::optional<double> seed{}; };
ValueRef random_normal(const Builder& builder, const std::vector<int64_t>& shape,
    const RandomNormalOptions& options = {});
struct RandomNormalLikeOptions { DType dtype{}; std::optional<double> mean{}; std::optional<double> scale{};
    std::optional<double> seed{}; };
ValueRef random_normal_like(const Argument& input, const RandomNormalLikeOptions& options = {});
struct RandomUniformOptions { DType dtype{}; std::optional<double> high{}; std::optional<double> low{};
    std::optional<double> seed{}; };
ValueRef random_uniform(const Builder& builder, const std::vector<int64_t>& shape,
    const RandomUniformOptions& options = {});
struct RandomUniformLikeOptions { DType dtype{}; std::optional<double> high{}; std::optional<double> low{};
    std::optional<double> seed{}; };
ValueRef random_uniform_like(const Argument& input, const RandomUniformLikeOptions& options = {});
struct RangeOptions { DType stash_type{}; };
ValueRef range(const Argument& start, const Argument& limit, const Argument& delta,
    const RangeOptions& options = {});
ValueRef reciprocal(const Argument& x);
struct ReduceL1Options { std::optional<int64_t> keepdims{}; std::optional<int64_t> noop_with_empty_axes{}; };
ValueRef reduce_l1(const Argument& data, const Argument& axes = {}, const ReduceL1Options& options = {});
struct ReduceL2Options { std::optional<int64_t> keepdims{}; std::optional<int64_t> noop_with_empty_axes{}; };
ValueRef reduce_l2(const Argument& data, const Argument& axes = {}, const ReduceL2Options& options = {});
struct ReduceLogSumOptions { std::optional<int64_t> keepdims{};
    std::optional<int64_t> noop_with_empty_axes{}; };
ValueRef reduce_log_sum(const Argument& data, const Argument& axes = {},
    const ReduceLogSumOptions& options = {});
struct ReduceLogSumExpOptions { std::optional<int64_t> keepdims{};
    std::optional<int64_t> noop_with_empty_axes{}; };
ValueRef reduce_log_sum_exp(const Argument& data, const Argument& axes = {},
    const ReduceLogSumExpOptions& options = {});
struct ReduceMaxOptions { std::optional<int64_t> keepdims{}; std::optional<int64_t> noop_with_empty_axes{}; };
ValueRef reduce_max(const Argument& data, const Argument& axes = {}, const ReduceMaxOptions& options = {});
struct ReduceMeanOptions { std::optional<int64_t> keepdims{};
    std::optional<int64_t> noop_with_empty_axes{}; };
ValueRef reduce_mean(const Argument& data, const Argument& axes = {}, const ReduceMeanOptions& options = {});
struct ReduceMinOptions { std::optional<int64_t> keepdims{}; std::optional<int64_t> noop_with_empty_axes{}; };
ValueRef reduce_min(const Argument& data, const Argument& axes = {}, const ReduceMinOptions& options = {});
struct ReduceProdOptions { std::optional<int64_t> keepdims{};
    std::optional<int64_t> noop_with_empty_axes{}; };
ValueRef reduce_prod(const Argument& data, const Argument& axes = {}, const ReduceProdOptions& options = {});
struct ReduceSumOptions { std::optional<int64_t> keepdims{}; std::optional<int64_t> noop_with_empty_axes{}; };
ValueRef reduce_sum(const Argument& data, const Argument& axes = {}, const ReduceSumOptions& options = {});
struct ReduceSumSquareOptions { std::optional<int64_t> keepdims{};
    std::optional<int64_t> noop_with_empty_axes{}; };
ValueRef reduce_sum_square(const Argument& data, const Argument& axes = {},
    const ReduceSumSquareOptions& options = {});
struct RegexFullMatchOptions { std::string pattern{}; };
ValueRef regex_full_match(const Argument& x, const RegexFullMatchOptions& options = {});
ValueRef relu(const Argument& x);
struct ReshapeOptions { std::optional<int64_t> allowzero{}; };
ValueRef reshape(const Argument& data, const Argument& shape, const ReshapeOptions& options = {});
struct ResizeOptions { std::optional<int64_t> antialias{}; std::vector<int64_t> axes{};
    std::string coordinate_transformation_mode{}; std::optional<double> cubic_coeff_a{};
    std::optional<int64_t> exclude_outside{}; std::optional<double> extrapolation_value{};
    std::string keep_aspect_ratio_policy{}; std::string mode{}; std::string nearest_mode{}; };
ValueRef resize(const Argument& x, const Argument& roi = {}, const Argument& scales = {},
    const Argument& sizes = {}, const ResizeOptions& options = {});
struct ReverseSequenceOptions { std::optional<int64_t> batch_axis{}; std::optional<int64_t> time_axis{}; };
ValueRef reverse_sequence(const Argument& input, const Argument& sequence_lens,
    const ReverseSequenceOptions& options = {});
struct RMSNormalizationOptions { std::optional<int64_t> axis{}; std::optional<double> epsilon{};
    DType stash_type{}; };
ValueRef rms_normalization(const Argument& x, const Argument& scale,
    const RMSNormalizationOptions& options = {});
struct RNNOptions { std::vector<float> activation_alpha{}; std::vector<float> activation_beta{};
    std::vector<std::string> activations{}; std::optional<double> clip{}; std::string direction{};
    std::optional<int64_t> hidden_size{}; std::optional<int64_t> layout{}; };
struct RNNResult { ValueRef y, y_h; };
RNNResult rnn(const Argument& x, const Argument& w, const Argument& r, const Argument& b = {},
    const Argument& sequence_lens = {}, const Argument& initial_h = {}, const RNNOptions& options = {});
struct RoiAlignOptions { std::string coordinate_transformation_mode{}; std::string mode{};
    std::optional<int64_t> output_height{}; std::optional<int64_t> output_width{};
    std::optional<int64_t> sampling_ratio{}; std::optional<double> spatial_scale{}; };
ValueRef roi_align(const Argument& x, const Argument& rois, const Argument& batch_indices,
    const RoiAlignOptions& options = {});
struct RotaryEmbeddingOptions { std::optional<int64_t> interleaved{}; std::optional<int64_t> num_heads{};
    std::optional<int64_t> rotary_embedding_dim{}; };
ValueRef rotary_embedding(const Argument& x, const Argument& cos_cache, const Argument& sin_cache,
    const Argument& position_ids = {}, const RotaryEmbeddingOptions& options = {});
ValueRef round(const Argument& x);

}  // namespace tensorgraft::ops
