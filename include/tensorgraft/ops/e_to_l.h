// Written by scripts/generate_ops.py: run `make operators` rather than edit it.
#pragma once

#include "tensorgraft/builder.h"

// clang-format off
namespace tensorgraft::ops {

ValueRef einsum(const Arguments& inputs, const std::string& equation);
struct EluOptions { std::optional<double> alpha{}; };
ValueRef elu(const Argument& x, const EluOptions& options = {});
ValueRef equal(const Argument& a, const Argument& b);
ValueRef erf(const Argument& input);
ValueRef exp(const Argument& input);
ValueRef expand(const Argument& input, const Argument& shape);
ValueRef expm1(const Argument& input);
struct EyeLikeOptions { DType dtype{}; std::optional<int64_t> k{}; };
ValueRef eye_like(const Argument& input, const EyeLikeOptions& options = {});
struct FeatureVectorizerOptions { std::vector<int64_t> inputdimensions{}; };
ValueRef feature_vectorizer(const Arguments& x, const FeatureVectorizerOptions& options = {});
struct FlattenOptions { std::optional<int64_t> axis{}; };
ValueRef flatten(const Argument& input, const FlattenOptions& options = {});
struct FlexAttentionOptions { std::optional<double> scale{}; DType softmax_precision{}; };
ValueRef flex_attention(const Argument& q, const Argument& k, const Argument& v,
    const FlexAttentionOptions& options = {});
ValueRef floor(const Argument& x);
struct GatherOptions { std::optional<int64_t> axis{}; };
ValueRef gather(const Argument& data, const Argument& indices, const GatherOptions& options = {});
struct GatherElementsOptions { std::optional<int64_t> axis{}; };
ValueRef gather_elements(const Argument& data, const Argument& indices,
    const GatherElementsOptions& options = {});
struct GatherNDOptions { std::optional<int64_t> batch_dims{}; };
ValueRef gather_nd(const Argument& data, const Argument& indices, const GatherNDOptions& options = {});
struct GeGLUOptions { std::string approximate{}; };
ValueRef geglu(const Argument& a, const Argument& b, const GeGLUOptions& options = {});
struct GeluOptions { std::string approximate{}; };
ValueRef gelu(const Argument& x, const GeluOptions& options = {});
struct GemmOptions { std::optional<double> alpha{}; std::optional<double> beta{};
    std::optional<int64_t> trans_a{}; std::optional<int64_t> trans_b{}; };
ValueRef gemm(const Argument& a, const Argument& b, const Argument& c = {}, const GemmOptions& options = {});
ValueRef global_average_pool(const Argument& x);
struct GlobalLpPoolOptions { std::optional<int64_t> p{}; };
ValueRef global_lp_pool(const Argument& x, const GlobalLpPoolOptions& options = {});
ValueRef global_max_pool(const Argument& x);
ValueRef greater(const Argument& a, const Argument& b);
ValueRef greater_or_equal(const Argument& a, const Argument& b);
struct GridSampleOptions { std::optional<int64_t> align_corners{}; std::string mode{};
    std::string padding_mode{}; };
ValueRef grid_sample(const Argument& x, const Argument& grid, const GridSampleOptions& options = {});
struct GroupNormalizationOptions { std::optional<double> epsilon{}; DType stash_type{}; };
ValueRef group_normalization(const Argument& x, const Argument& scale, const Argument& bias,
    int64_t num_groups, const GroupNormalizationOptions& options = {});
struct GroupedMatMulOptions { std::optional<int64_t> trans_b{}; };
ValueRef grouped_matmul(const Argument& input, const Argument& weights, const Argument& group_indices,
    const Argument& bias = {}, const GroupedMatMulOptions& options = {});
struct GRUOptions { std::vector<float> activation_alpha{}; std::vector<float> activation_beta{};
    std::vector<std::string> activations{}; std::optional<double> clip{}; std::string direction{};
    std::optional<int64_t> hidden_size{}; std::optional<int64_t> layout{};
    std::optional<int64_t> linear_before_reset{}; };
struct GRUResult { ValueRef y, y_h; };
GRUResult gru(const Argument& x, const Argument& w, const Argument& r, const Argument& b = {},
    const Argument& sequence_lens = {}, const Argument& initial_h = {}, const GRUOptions& options = {});
struct HammingWindowOptions { std::optional<double> alpha{}; std::optional<double> beta{};
    DType output_datatype{}; std::optional<int64_t> periodic{}; };
ValueRef hamming_window(const Argument& size, const HammingWindowOptions& options = {});
struct HannWindowOptions { DType output_datatype{}; std::optional<int64_t> periodic{}; };
ValueRef hann_window(const Argument& size, const HannWindowOptions& options = {});
struct HardSigmoidOptions { std::optional<double> alpha{}; std::optional<double> beta{}; };
ValueRef hard_sigmoid(const Argument& x, const HardSigmoidOptions& options = {});
ValueRef hard_swish(const Argument& x);
struct HardmaxOptions { std::optional<int64_t> axis{}; };
ValueRef hardmax(const Argument& input, const HardmaxOptions& options = {});
ValueRef identity(const Argument& input);
struct ImputerOptions { std::vector<float> imputed_value_floats{};
    std::vector<int64_t> imputed_value_int64s{}; std::optional<double> replaced_value_float{};
    std::optional<int64_t> replaced_value_int64{}; };
ValueRef imputer(const Argument& x, const ImputerOptions& options = {});
struct InstanceNormalizationOptions { std::optional<double> epsilon{}; };
ValueRef instance_normalization(const Argument& input, const Argument& scale, const Argument& b,
    const InstanceNormalizationOptions& options = {});
struct IsInfOptions { std::optional<int64_t> detect_negative{}; std::optional<int64_t> detect_positive{}; };
ValueRef is_inf(const Argument& x, const IsInfOptions& options = {});
ValueRef is_nan(const Argument& x);
struct LabelEncoderOptions { std::optional<double> default_float{}; std::optional<int64_t> default_int64{};
    std::string default_string{}; Tensor default_tensor{}; std::vector<float> keys_floats{};
    std::vector<int64_t> keys_int64s{}; std::vector<std::string> keys_strings{}; Tensor keys_tensor{};
    std::vector<float> values_floats{}; std::vector<int64_t> values_int64s{};
    std::vector<std::string> values_strings{}; Tensor values_tensor{}; };
ValueRef label_encoder(const Argument& x, const LabelEncoderOptions& options = {});
struct LayerNormalizationOptions { std::optional<int64_t> axis{}; std::optional<double> epsilon{};
    DType stash_type{}; };
ValueRef layer_normalization(const Argument& x, const Argument& scale, const Argument& b = {},
    const LayerNormalizationOptions& options = {});
struct LeakyReluOptions { std::optional<double> alpha{}; };
ValueRef leaky_relu(const Argument& x, const LeakyReluOptions& options = {});
ValueRef less(const Argument& a, const Argument& b);
ValueRef less_or_equal(const Argument& a, const Argument& b);
struct LinearAttentionOptions { std::optional<int64_t> chunk_size{}; std::optional<int64_t> kv_num_heads{};
    std::optional<int64_t> q_num_heads{}; std::optional<double> scale{}; std::string update_rule{};
    std::optional<int64_t> v_num_heads{}; };
struct LinearAttentionResult { ValueRef output, present_state; };
LinearAttentionResult linear_attention(const Argument& query, const Argument& key, const Argument& value,
    const Argument& past_state = {}, const Argument& decay = {}, const Argument& beta = {},
    const LinearAttentionOptions& options = {});
struct LinearClassifierOptions { std::vector<int64_t> classlabels_ints{};
    std::vector<std::string> classlabels_strings{}; std::vector<float> intercepts{};
    std::optional<int64_t> multi_class{}; std::string post_transform{}; };
struct LinearClassifierResult { ValueRef y, z; };
LinearClassifierResult linear_classifier(const Argument& x, const std::vector<float>& coefficients,
    const LinearClassifierOptions& options = {});
struct LinearRegressorOptions { std::vector<float> coefficients{}; std::vector<float> intercepts{};
    std::string post_transform{}; std::optional<int64_t> targets{}; };
ValueRef linear_regressor(const Argument& x, const LinearRegressorOptions& options = {});
ValueRef log(const Argument& input);
ValueRef log1p(const Argument& input);
struct LogCumSumExpOptions { std::optional<int64_t> axis{}; };
ValueRef log_cumsum_exp(const Argument& x, const LogCumSumExpOptions& options = {});
struct LogSoftmaxOptions { std::optional<int64_t> axis{}; };
ValueRef log_softmax(const Argument& input, const LogSoftmaxOptions& options = {});
struct LpNormalizationOptions { std::optional<int64_t> axis{}; std::optional<int64_t> p{}; };
ValueRef lp_normalization(const Argument& input, const LpNormalizationOptions& options = {});
struct LpPoolOptions { std::string auto_pad{}; std::optional<int64_t> ceil_mode{};
    std::vector<int64_t> dilations{}; std::optional<int64_t> p{}; std::vector<int64_t> pads{};
    std::vector<int64_t> strides{}; };
ValueRef lp_pool(const Argument& x, const std::vector<int64_t>& kernel_shape,
    const LpPoolOptions& options = {});
struct LRNOptions { std::optional<double> alpha{}; std::optional<double> beta{};
    std::optional<double> bias{}; };
ValueRef lrn(const Argument& x, int64_t size, const LRNOptions& options = {});
struct LSTMOptions { std::vector<float> activation_alpha{}; std::vector<float> activation_beta{};
    std::vector<std::string> activations{}; std::optional<double> clip{}; std::string direction{};
    std::optional<int64_t> hidden_size{}; std::optional<int64_t> input_forget{};
    std::optional<int64_t> layout{}; };
struct LSTMResult { ValueRef y, y_h, y_c; };
LSTMResult lstm(const Argument& x, const Argument& w, const Argument& r, const Argument& b = {},
    const Argument& sequence_lens = {}, const Argument& initial_h = {}, const Argument& initial_c = {},
    const Argument& p = {}, const LSTMOptions& options = {});

}  // namespace tensorgraft::ops
