// Written by scripts/generate_ops.py: run `make operators` rather than edit it.
#pragma once

#include "tensorgraft/builder.h"

// clang-format off
namespace tensorgraft::ops {

struct ScalerOptions { std::vector<float> offset{}; std::vector<float> scale{}; };
ValueRef scaler(const Argument& x, const ScalerOptions& options = {});
struct ScatterElementsOptions { std::optional<int64_t> axis{}; std::string reduction{}; };
ValueRef scatter_elements(const Argument& data, const Argument& indices, const Argument& updates,
    const ScatterElementsOptions& options = {});
struct ScatterNDOptions { std::string reduction{}; };
ValueRef scatter_nd(const Argument& data, const Argument& indices, const Argument& updates,
    const ScatterNDOptions& options = {});
struct SeluOptions { std::optional<double> alpha{}; std::optional<double> gamma{}; };
ValueRef selu(const Argument& x, const SeluOptions& options = {});
ValueRef sequence_at(const Argument& input_sequence, const Argument& position);
ValueRef sequence_construct(const Arguments& inputs);
struct SequenceEmptyOptions { DType dtype{}; };
ValueRef sequence_empty(const Builder& builder, const SequenceEmptyOptions& options = {});
ValueRef sequence_erase(const Argument& input_sequence, const Argument& position = {});
ValueRef sequence_insert(const Argument& input_sequence, const Argument& tensor,
    const Argument& position = {});
ValueRef sequence_length(const Argument& input_sequence);
struct ShapeOptions { std::optional<int64_t> end{}; std::optional<int64_t> start{}; };
ValueRef shape(const Argument& data, const ShapeOptions& options = {});
struct ShrinkOptions { std::optional<double> bias{}; std::optional<double> lambd{}; };
ValueRef shrink(const Argument& input, const ShrinkOptions& options = {});
ValueRef sigmoid(const Argument& x);
ValueRef sign(const Argument& input);
ValueRef sin(const Argument& input);
ValueRef sinh(const Argument& input);
ValueRef size(const Argument& data);
ValueRef slice(const Argument& data, const Argument& starts, const Argument& ends, const Argument& axes = {},
    const Argument& steps = {});
struct SoftmaxOptions { std::optional<int64_t> axis{}; };
ValueRef softmax(const Argument& input, const SoftmaxOptions& options = {});
struct SoftmaxCrossEntropyLossOptions { std::optional<int64_t> ignore_index{}; std::string reduction{}; };
ValueRef softmax_cross_entropy_loss(const Argument& scores, const Argument& labels,
    const Argument& weights = {}, const SoftmaxCrossEntropyLossOptions& options = {});
ValueRef softplus(const Argument& x);
ValueRef softsign(const Argument& input);
struct SpaceToDepthOptions { std::string mode{}; };
ValueRef space_to_depth(const Argument& input, int64_t blocksize, const SpaceToDepthOptions& options = {});
struct SplitOptions { std::optional<int64_t> axis{}; std::optional<int64_t> num_outputs{}; };
std::vector<ValueRef> split(const Argument& input, const Argument& split = {},
    const SplitOptions& options = {});
struct SplitToSequenceOptions { std::optional<int64_t> axis{}; std::optional<int64_t> keepdims{}; };
ValueRef split_to_sequence(const Argument& input, const Argument& split = {},
    const SplitToSequenceOptions& options = {});
ValueRef sqrt(const Argument& x);
ValueRef squeeze(const Argument& data, const Argument& axes = {});
struct STFTOptions { std::optional<int64_t> onesided{}; };
ValueRef stft(const Argument& signal, const Argument& frame_step, const Argument& window = {},
    const Argument& frame_length = {}, const STFTOptions& options = {});
ValueRef string_concat(const Argument& x, const Argument& y);
struct StringNormalizerOptions { std::string case_change_action{}; std::optional<int64_t> is_case_sensitive{};
    std::string locale{}; std::vector<std::string> stopwords{}; };
ValueRef string_normalizer(const Argument& x, const StringNormalizerOptions& options = {});
struct StringSplitOptions { std::string delimiter{}; std::optional<int64_t> maxsplit{}; };
struct StringSplitResult { ValueRef y, z; };
StringSplitResult string_split(const Argument& x, const StringSplitOptions& options = {});
ValueRef sub(const Argument& a, const Argument& b);
ValueRef sum(const Arguments& data);
struct SVMClassifierOptions { std::vector<int64_t> classlabels_ints{};
    std::vector<std::string> classlabels_strings{}; std::vector<float> coefficients{};
    std::vector<float> kernel_params{}; std::string kernel_type{}; std::string post_transform{};
    std::vector<float> prob_a{}; std::vector<float> prob_b{}; std::vector<float> rho{};
    std::vector<float> support_vectors{}; std::vector<int64_t> vectors_per_class{}; };
struct SVMClassifierResult { ValueRef y, z; };
SVMClassifierResult svm_classifier(const Argument& x, const SVMClassifierOptions& options = {});
struct SVMRegressorOptions { std::vector<float> coefficients{}; std::vector<float> kernel_params{};
    std::string kernel_type{}; std::optional<int64_t> n_supports{}; std::optional<int64_t> one_class{};
    std::string post_transform{}; std::vector<float> rho{}; std::vector<float> support_vectors{}; };
ValueRef svm_regressor(const Argument& x, const SVMRegressorOptions& options = {});
struct SwiGLUOptions { std::optional<double> alpha{}; };
ValueRef swiglu(const Argument& a, const Argument& b, const SwiGLUOptions& options = {});
struct SwishOptions { std::optional<double> alpha{}; };
ValueRef swish(const Argument& x, const SwishOptions& options = {});
ValueRef tan(const Argument& input);
ValueRef tanh(const Argument& input);
struct TensorScatterOptions { std::optional<int64_t> axis{}; std::string mode{}; };
ValueRef tensor_scatter(const Argument& past_cache, const Argument& update,
    const Argument& write_indices = {}, const TensorScatterOptions& options = {});
struct TfIdfVectorizerOptions { std::optional<int64_t> max_gram_length{};
    std::optional<int64_t> max_skip_count{}; std::optional<int64_t> min_gram_length{}; std::string mode{};
    std::vector<int64_t> ngram_counts{}; std::vector<int64_t> ngram_indexes{};
    std::vector<int64_t> pool_int64s{}; std::vector<std::string> pool_strings{};
    std::vector<float> weights{}; };
ValueRef tf_idf_vectorizer(const Argument& x, const TfIdfVectorizerOptions& options = {});
struct ThresholdedReluOptions { std::optional<double> alpha{}; };
ValueRef thresholded_relu(const Argument& x, const ThresholdedReluOptions& options = {});
ValueRef tile(const Argument& input, const Argument& repeats);
struct TopKOptions { std::optional<int64_t> axis{}; std::optional<int64_t> largest{};
    std::optional<int64_t> sorted{}; };
struct TopKResult { ValueRef values, indices; };
TopKResult top_k(const Argument& x, const Argument& k, const TopKOptions& options = {});
struct TransposeOptions { std::vector<int64_t> perm{}; };
ValueRef transpose(const Argument& data, const TransposeOptions& options = {});
struct TreeEnsembleOptions { std::optional<int64_t> aggregate_function{};
    std::vector<int64_t> leaf_targetids{}; Tensor leaf_weights{}; Tensor membership_values{};
    std::optional<int64_t> n_targets{}; std::vector<int64_t> nodes_falseleafs{};
    std::vector<int64_t> nodes_falsenodeids{}; std::vector<int64_t> nodes_featureids{};
    Tensor nodes_hitrates{}; std::vector<int64_t> nodes_missing_value_tracks_true{}; Tensor nodes_modes{};
    Tensor nodes_splits{}; std::vector<int64_t> nodes_trueleafs{}; std::vector<int64_t> nodes_truenodeids{};
    std::optional<int64_t> post_transform{}; std::vector<int64_t> tree_roots{}; };
ValueRef tree_ensemble(const Argument& x, const TreeEnsembleOptions& options = {});
struct TreeEnsembleClassifierOptions { std::vector<float> base_values{}; Tensor base_values_as_tensor{};
    std::vector<int64_t> class_ids{}; std::vector<int64_t> class_nodeids{};
    std::vector<int64_t> class_treeids{}; std::vector<float> class_weights{};
    Tensor class_weights_as_tensor{}; std::vector<int64_t> classlabels_int64s{};
    std::vector<std::string> classlabels_strings{}; std::vector<int64_t> nodes_falsenodeids{};
    std::vector<int64_t> nodes_featureids{}; std::vector<float> nodes_hitrates{};
    Tensor nodes_hitrates_as_tensor{}; std::vector<int64_t> nodes_missing_value_tracks_true{};
    std::vector<std::string> nodes_modes{}; std::vector<int64_t> nodes_nodeids{};
    std::vector<int64_t> nodes_treeids{}; std::vector<int64_t> nodes_truenodeids{};
    std::vector<float> nodes_values{}; Tensor nodes_values_as_tensor{}; std::string post_transform{}; };
struct TreeEnsembleClassifierResult { ValueRef y, z; };
TreeEnsembleClassifierResult tree_ensemble_classifier(const Argument& x,
    const TreeEnsembleClassifierOptions& options = {});
struct TreeEnsembleRegressorOptions { std::string aggregate_function{}; std::vector<float> base_values{};
    Tensor base_values_as_tensor{}; std::optional<int64_t> n_targets{};
    std::vector<int64_t> nodes_falsenodeids{}; std::vector<int64_t> nodes_featureids{};
    std::vector<float> nodes_hitrates{}; Tensor nodes_hitrates_as_tensor{};
    std::vector<int64_t> nodes_missing_value_tracks_true{}; std::vector<std::string> nodes_modes{};
    std::vector<int64_t> nodes_nodeids{}; std::vector<int64_t> nodes_treeids{};
    std::vector<int64_t> nodes_truenodeids{}; std::vector<float> nodes_values{};
    Tensor nodes_values_as_tensor{}; std::string post_transform{}; std::vector<int64_t> target_ids{};
    std::vector<int64_t> target_nodeids{}; std::vector<int64_t> target_treeids{};
    std::vector<float> target_weights{}; Tensor target_weights_as_tensor{}; };
ValueRef tree_ensemble_regressor(const Argument& x, const TreeEnsembleRegressorOptions& options = {});
struct TriluOptions { std::optional<int64_t> upper{}; };
ValueRef trilu(const Argument& input, const Argument& k = {}, const TriluOptions& options = {});
struct UniqueOptions { std::optional<int64_t> axis{}; std::optional<int64_t> sorted{}; };
ValueRef unique(const Argument& x, const UniqueOptions& options = {});
struct UnpackOptions { std::optional<int64_t> axis{}; std::optional<int64_t> bits{};
    std::optional<int64_t> group_size{}; std::optional<int64_t> radix{}; };
ValueRef unpack(const Argument& x, const Argument& count, const UnpackOptions& options = {});
ValueRef unsqueeze(const Argument& data, const Argument& axes);
ValueRef where(const Argument& condition, const Argument& x, const Argument& y);
ValueRef xor_(const Argument& a, const Argument& b);

}  // namespace tensorgraft::ops
