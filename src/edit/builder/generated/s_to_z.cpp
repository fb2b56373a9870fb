// Written by scripts/generate_ops.py: run `make operators` rather than edit it.
#include "edit/builder/typed_call.h"

// clang-format off
namespace tensorgraft::ops {

ValueRef scaler(const Argument& x, const ScalerOptions& options) {
  return one({"Scaler", "ai.onnx.ml"}, {x}, {{"offset", options.offset}, {"scale", options.scale}});
}
ValueRef scatter_elements(const Argument& data, const Argument& indices, const Argument& updates,
    const ScatterElementsOptions& options) {
  return one({"ScatterElements"}, {data, indices, updates}, {{"axis", options.axis}, {"reduction",
      options.reduction}});
}
ValueRef scatter_nd(const Argument& data, const Argument& indices, const Argument& updates,
    const ScatterNDOptions& options) {
  return one({"ScatterND"}, {data, indices, updates}, {{"reduction", options.reduction}});
}
ValueRef selu(const Argument& x, const SeluOptions& options) {
  return one({"Selu"}, {x}, {{"alpha", options.alpha}, {"gamma", options.gamma}});
}
ValueRef sequence_at(const Argument& input_sequence, const Argument& position) {
  return one({"SequenceAt"}, {input_sequence, position});
}
ValueRef sequence_construct(const Arguments& inputs) { return one({"SequenceConstruct"}, {inputs}); }
ValueRef sequence_empty(const Builder& builder, const SequenceEmptyOptions& options) {
  return one({"SequenceEmpty", "", &builder}, {}, {{"dtype", options.dtype}});
}
ValueRef sequence_erase(const Argument& input_sequence, const Argument& position) {
  return one({"SequenceErase"}, {input_sequence, position});
}
ValueRef sequence_insert(const Argument& input_sequence, const Argument& tensor, const Argument& position) {
  return one({"SequenceInsert"}, {input_sequence, tensor, position});
}
ValueRef sequence_length(const Argument& input_sequence) { return one({"SequenceLength"}, {input_sequence}); }
ValueRef shape(const Argument& data, const ShapeOptions& options) {
  return one({"Shape"}, {data}, {{"end", options.end}, {"start", options.start}});
}
ValueRef shrink(const Argument& input, const ShrinkOptions& options) {
  return one({"Shrink"}, {input}, {{"bias", options.bias}, {"lambd", options.lambd}});
}
ValueRef sigmoid(const Argument& x) { return one({"Sigmoid"}, {x}); }
ValueRef sign(const Argument& input) { return one({"Sign"}, {input}); }
ValueRef sin(const Argument& input) { return one({"Sin"}, {input}); }
ValueRef sinh(const Argument& input) { return one({"Sinh"}, {input}); }
ValueRef size(const Argument& data) { return one({"Size"}, {data}); }
ValueRef slice(const Argument& data, const Argument& starts, const Argument& ends, const Argument& axes,
    const Argument& steps) {
  return one({"Slice"}, {data, starts, ends, axes, steps});
}
ValueRef softmax(const Argument& input, const SoftmaxOptions& options) {
  return one({"Softmax"}, {input}, {{"axis", options.axis}});
}
ValueRef softmax_cross_entropy_loss(const Argument& scores, const Argument& labels, const Argument& weights,
    const SoftmaxCrossEntropyLossOptions& options) {
  return one({"SoftmaxCrossEntropyLoss"}, {scores, labels, weights}, {{"ignore_index", options.ignore_index},
      {"reduction", options.reduction}});
}
ValueRef softplus(const Argument& x) { return one({"Softplus"}, {x}); }
ValueRef softsign(const Argument& input) { return one({"Softsign"}, {input}); }
ValueRef space_to_depth(const Argument& input, int64_t blocksize, const SpaceToDepthOptions& options) {
  return one({"SpaceToDepth"}, {input}, {{"blocksize", blocksize}, {"mode", options.mode}});
}
std::vector<ValueRef> split(const Argument& input, const Argument& split, const SplitOptions& options) {
  return many({"Split"}, 0, {input, split}, {{"axis", options.axis}, {"num_outputs", options.num_outputs}});
}
ValueRef split_to_sequence(const Argument& input, const Argument& split,
    const SplitToSequenceOptions& options) {
  return one({"SplitToSequence"}, {input, split}, {{"axis", options.axis}, {"keepdims", options.keepdims}});
}
ValueRef sqrt(const Argument& x) { return one({"Sqrt"}, {x}); }
ValueRef squeeze(const Argument& data, const Argument& axes) { return one({"Squeeze"}, {data, axes}); }
ValueRef stft(const Argument& signal, const Argument& frame_step, const Argument& window,
    const Argument& frame_length, const STFTOptions& options) {
  return one({"STFT"}, {signal, frame_step, window, frame_length}, {{"onesided", options.onesided}});
}
ValueRef string_concat(const Argument& x, const Argument& y) { return one({"StringConcat"}, {x, y}); }
ValueRef string_normalizer(const Argument& x, const StringNormalizerOptions& options) {
  return one({"StringNormalizer"}, {x}, {{"case_change_action", options.case_change_action},
      {"is_case_sensitive", options.is_case_sensitive}, {"locale", options.locale}, {"stopwords",
      options.stopwords}});
}
StringSplitResult string_split(const Argument& x, const StringSplitOptions& options) {
  const Results all = many({"StringSplit"}, 2, {x}, {{"delimiter", options.delimiter}, {"maxsplit",
      options.maxsplit}});
  return {all[0], all[1]};
}
ValueRef sub(const Argument& a, const Argument& b) { return one({"Sub"}, {a, b}); }
ValueRef sum(const Arguments& data) { return one({"Sum"}, {data}); }
SVMClassifierResult svm_classifier(const Argument& x, const SVMClassifierOptions& options) {
  const Results all = many({"SVMClassifier", "ai.onnx.ml"}, 2, {x}, {{"classlabels_ints",
      options.classlabels_ints}, {"classlabels_strings", options.classlabels_strings}, {"coefficients",
      options.coefficients}, {"kernel_params", options.kernel_params}, {"kernel_type", options.kernel_type},
      {"post_transform", options.post_transform}, {"prob_a", options.prob_a}, {"prob_b", options.prob_b},
      {"rho", options.rho}, {"support_vectors", options.support_vectors}, {"vectors_per_class",
      options.vectors_per_class}});
  return {all[0], all[1]};
}
ValueRef svm_regressor(const Argument& x, const SVMRegressorOptions& options) {
  return one({"SVMRegressor", "ai.onnx.ml"}, {x}, {{"coefficients", options.coefficients}, {"kernel_params",
      options.kernel_params}, {"kernel_type", options.kernel_type}, {"n_supports", options.n_supports},
      {"one_class", options.one_class}, {"post_transform", options.post_transform}, {"rho", options.rho},
      {"support_vectors", options.support_vectors}});
}
ValueRef swiglu(const Argument& a, const Argument& b, const SwiGLUOptions& options) {
  return one({"SwiGLU"}, {a, b}, {{"alpha", options.alpha}});
}
ValueRef swish(const Argument& x, const SwishOptions& options) {
  return one({"Swish"}, {x}, {{"alpha", options.alpha}});
}
ValueRef tan(const Argument& input) { return one({"Tan"}, {input}); }
ValueRef tanh(const Argument& input) { return one({"Tanh"}, {input}); }
ValueRef tensor_scatter(const Argument& past_cache, const Argument& update, const Argument& write_indices,
    const TensorScatterOptions& options) {
  return one({"TensorScatter"}, {past_cache, update, write_indices}, {{"axis", options.axis}, {"mode",
      options.mode}});
}
ValueRef tf_idf_vectorizer(const Argument& x, const TfIdfVectorizerOptions& options) {
  return one({"TfIdfVectorizer"}, {x}, {{"max_gram_length", options.max_gram_length}, {"max_skip_count",
      options.max_skip_count}, {"min_gram_length", options.min_gram_length}, {"mode", options.mode},
      {"ngram_counts", options.ngram_counts}, {"ngram_indexes", options.ngram_indexes}, {"pool_int64s",
      options.pool_int64s}, {"pool_strings", options.pool_strings}, {"weights", options.weights}});
}
ValueRef thresholded_relu(const Argument& x, const ThresholdedReluOptions& options) {
  return one({"ThresholdedRelu"}, {x}, {{"alpha", options.alpha}});
}
ValueRef tile(const Argument& input, const Argument& repeats) { return one({"Tile"}, {input, repeats}); }
TopKResult top_k(const Argument& x, const Argument& k, const TopKOptions& options) {
  const Results all = many({"TopK"}, 2, {x, k}, {{"axis", options.axis}, {"largest", options.largest},
      {"sorted", options.sorted}});
  return {all[0], all[1]};
}
ValueRef transpose(const Argument& data, const TransposeOptions& options) {
  return one({"Transpose"}, {data}, {{"perm", options.perm}});
}
ValueRef tree_ensemble(const Argument& x, const TreeEnsembleOptions& options) {
  return one({"TreeEnsemble", "ai.onnx.ml"}, {x}, {{"aggregate_function", options.aggregate_function},
      {"leaf_targetids", options.leaf_targetids}, {"leaf_weights", options.leaf_weights},
      {"membership_values", options.membership_values}, {"n_targets", options.n_targets}, {"nodes_falseleafs",
      options.nodes_falseleafs}, {"nodes_falsenodeids", options.nodes_falsenodeids}, {"nodes_featureids",
      options.nodes_featureids}, {"nodes_hitrates", options.nodes_hitrates},
      {"nodes_missing_value_tracks_true", options.nodes_missing_value_tracks_true}, {"nodes_modes",
      options.nodes_modes}, {"nodes_splits", options.nodes_splits}, {"nodes_trueleafs",
      options.nodes_trueleafs}, {"nodes_truenodeids", options.nodes_truenodeids}, {"post_transform",
      options.post_transform}, {"tree_roots", options.tree_roots}});
}
TreeEnsembleClassifierResult tree_ensemble_classifier(const Argument& x,
    const TreeEnsembleClassifierOptions& options) {
  const Results all = many({"TreeEnsembleClassifier", "ai.onnx.ml"}, 2, {x}, {{"base_values",
      options.base_values}, {"base_values_as_tensor", options.base_values_as_tensor}, {"class_ids",
      options.class_ids}, {"class_nodeids", options.class_nodeids}, {"class_treeids", options.class_treeids},
      {"class_weights", options.class_weights}, {"class_weights_as_tensor", options.class_weights_as_tensor},
      {"classlabels_int64s", options.classlabels_int64s}, {"classlabels_strings",
      options.classlabels_strings}, {"nodes_falsenodeids", options.nodes_falsenodeids}, {"nodes_featureids",
      options.nodes_featureids}, {"nodes_hitrates", options.nodes_hitrates}, {"nodes_hitrates_as_tensor",
      options.nodes_hitrates_as_tensor}, {"nodes_missing_value_tracks_true",
      options.nodes_missing_value_tracks_true}, {"nodes_modes", options.nodes_modes}, {"nodes_nodeids",
      options.nodes_nodeids}, {"nodes_treeids", options.nodes_treeids}, {"nodes_truenodeids",
      options.nodes_truenodeids}, {"nodes_values", options.nodes_values}, {"nodes_values_as_tensor",
      options.nodes_values_as_tensor}, {"post_transform", options.post_transform}});
  return {all[0], all[1]};
}
ValueRef tree_ensemble_regressor(const Argument& x, const TreeEnsembleRegressorOptions& options) {
  return one({"TreeEnsembleRegressor", "ai.onnx.ml"}, {x}, {{"aggregate_function",
      options.aggregate_function}, {"base_values", options.base_values}, {"base_values_as_tensor",
      options.base_values_as_tensor}, {"n_targets", options.n_targets}, {"nodes_falsenodeids",
      options.nodes_falsenodeids}, {"nodes_featureids", options.nodes_featureids}, {"nodes_hitrates",
      options.nodes_hitrates}, {"nodes_hitrates_as_tensor", options.nodes_hitrates_as_tensor},
      {"nodes_missing_value_tracks_true", options.nodes_missing_value_tracks_true}, {"nodes_modes",
      options.nodes_modes}, {"nodes_nodeids", options.nodes_nodeids}, {"nodes_treeids",
      options.nodes_treeids}, {"nodes_truenodeids", options.nodes_truenodeids}, {"nodes_values",
      options.nodes_values}, {"nodes_values_as_tensor", options.nodes_values_as_tensor}, {"post_transform",
      options.post_transform}, {"target_ids", options.target_ids}, {"target_nodeids", options.target_nodeids},
      {"target_treeids", options.target_treeids}, {"target_weights", options.target_weights},
      {"target_weights_as_tensor", options.target_weights_as_tensor}});
}
ValueRef trilu(const Argument& input, const Argument& k, const TriluOptions& options) {
  return one({"Trilu"}, {input, k}, {{"upper", options.upper}});
}
ValueRef unique(const Argument& x, const UniqueOptions& options) {
  return one({"Unique"}, {x}, {{"axis", options.axis}, {"sorted", options.sorted}});
}
ValueRef unpack(const Argument& x, const Argument& count, const UnpackOptions& options) {
  return one({"Unpack"}, {x, count}, {{"axis", options.axis}, {"bits", options.bits}, {"group_size",
      options.group_size}, {"radix", options.radix}});
}
ValueRef unsqueeze(const Argument& data, const Argument& axes) { return one({"Unsqueeze"}, {data, axes}); }
ValueRef where(const Argument& condition, const Argument& x, const Argument& y) {
  return one({"Where"}, {condition, x, y});
}
ValueRef xor_(const Argument& a, const Argument& b) { return one({"Xor"}, {a, b}); }

}  // namespace tensorgraft::ops
