"""Written by scripts/generate_ops.py: run `make operators` rather than edit it."""

from tensorgraft.ops._functions import define

# fmt: off
__all__ = define(globals(),
    ("scaler", "ai.onnx.ml.Scaler", "x * offset? scale?", "x"),
    ("scatter_elements", "ScatterElements", "data indices updates * axis? reduction?", "data indices updates",
        "", "", "axis=0, reduction='none'"),
    ("scatter_nd", "ScatterND", "data indices updates * reduction?", "data indices updates", "", "",
        "reduction='none'"),
    ("selu", "Selu", "x * alpha? gamma?", "x", "", "", "alpha=1.673263, gamma=1.050701"),
    ("sequence_at", "SequenceAt", "input_sequence position", "input_sequence position"),
    ("sequence_construct", "SequenceConstruct", "inputs", "*inputs"),
    ("sequence_empty", "SequenceEmpty", "builder * dtype?", ""),
    ("sequence_erase", "SequenceErase", "input_sequence position?", "input_sequence position"),
    ("sequence_insert", "SequenceInsert", "input_sequence tensor position?",
        "input_sequence tensor position"),
    ("sequence_length", "SequenceLength", "input_sequence", "input_sequence"),
    ("shape", "Shape", "data * end? start?", "data", "", "", "start=0"),
    ("shrink", "Shrink", "input * bias? lambd?", "input", "", "", "bias=0, lambd=0.5"),
    ("sigmoid", "Sigmoid", "x", "x"),
    ("sign", "Sign", "input", "input"),
    ("sin", "Sin", "input", "input"),
    ("sinh", "Sinh", "input", "input"),
    ("size", "Size", "data", "data"),
    ("slice", "Slice", "data starts ends axes? steps?", "data starts ends axes steps"),
    ("softmax", "Softmax", "input * axis?", "input", "", "", "axis=-1"),
    ("softmax_cross_entropy_loss", "SoftmaxCrossEntropyLoss",
        "scores labels weights? * ignore_index? reduction?", "scores labels weights", "", "",
        "reduction='mean'"),
    ("softplus", "Softplus", "x", "x"),
    ("softsign", "Softsign", "input", "input"),
    ("space_to_depth", "SpaceToDepth", "input blocksize * mode?", "input", "", "", "mode='DCR'"),
    ("split", "Split", "input split? * axis? num_outputs?", "input split", "*", "", "axis=0"),
    ("split_to_sequence", "SplitToSequence", "input split? * axis? keepdims?", "input split", "", "",
        "axis=0, keepdims=1"),
    ("sqrt", "Sqrt", "x", "x"),
    ("squeeze", "Squeeze", "data axes?", "data axes"),
    ("stft", "STFT", "signal frame_step window? frame_length? * onesided?",
        "signal frame_step window frame_length", "", "", "onesided=1"),
    ("string_concat", "StringConcat", "x y", "x y"),
    ("string_normalizer", "StringNormalizer", "x * case_change_action? is_case_sensitive? locale? stopwords?",
        "x", "", "", "case_change_action='NONE', is_case_sensitive=0"),
    ("string_split", "StringSplit", "x * delimiter? maxsplit?", "x", "StringSplitResult y z"),
    ("sub", "Sub", "a b", "a b"),
    ("sum", "Sum", "data", "*data"),
    ("svm_classifier", "ai.onnx.ml.SVMClassifier",
        "x * classlabels_ints? classlabels_strings? coefficients? kernel_params? kernel_type? "
        "post_transform? prob_a? prob_b? rho? support_vectors? vectors_per_class?", "x",
        "SVMClassifierResult y z", "", "kernel_type='LINEAR', post_transform='NONE'"),
    ("svm_regressor", "ai.onnx.ml.SVMRegressor",
        "x * coefficients? kernel_params? kernel_type? n_supports? one_class? post_transform? rho? "
        "support_vectors?", "x", "", "",
        "kernel_type='LINEAR', n_supports=0, one_class=0, post_transform='NONE'"),
    ("swiglu", "SwiGLU", "a b * alpha?", "a b", "", "", "alpha=1"),
    ("swish", "Swish", "x * alpha?", "x", "", "", "alpha=1"),
    ("tan", "Tan", "input", "input"),
    ("tanh", "Tanh", "input", "input"),
    ("tensor_scatter", "TensorScatter", "past_cache update write_indices? * axis? mode?",
        "past_cache update write_indices", "", "", "axis=-2, mode='linear'"),
    ("tf_idf_vectorizer", "TfIdfVectorizer",
        "x * max_gram_length max_skip_count min_gram_length mode ngram_counts ngram_indexes "
        "pool_int64s? pool_strings? weights?", "x"),
    ("thresholded_relu", "ThresholdedRelu", "x * alpha?", "x", "", "", "alpha=1"),
    ("tile", "Tile", "input repeats", "input repeats"),
    ("top_k", "TopK", "x k * axis? largest? sorted?", "x k", "TopKResult values indices", "",
        "axis=-1, largest=1, sorted=1"),
    ("transpose", "Transpose", "data * perm?", "data"),
    ("tree_ensemble", "ai.onnx.ml.TreeEnsemble",
        "x * aggregate_function? leaf_targetids leaf_weights membership_values? n_targets? "
        "nodes_falseleafs nodes_falsenodeids nodes_featureids nodes_hitrates? "
        "nodes_missing_value_tracks_true? nodes_modes nodes_splits nodes_trueleafs "
        "nodes_truenodeids post_transform? tree_roots", "x", "", "",
        "aggregate_function=1, post_transform=0"),
    ("tree_ensemble_classifier", "ai.onnx.ml.TreeEnsembleClassifier",
        "x * base_values? base_values_as_tensor? class_ids? class_nodeids? class_treeids? "
        "class_weights? class_weights_as_tensor? classlabels_int64s? classlabels_strings? "
        "nodes_falsenodeids? nodes_featureids? nodes_hitrates? nodes_hitrates_as_tensor? "
        "nodes_missing_value_tracks_true? nodes_modes? nodes_nodeids? nodes_treeids? "
        "nodes_truenodeids? nodes_values? nodes_values_as_tensor? post_transform?", "x",
        "TreeEnsembleClassifierResult y z", "", "post_transform='NONE'"),
    ("tree_ensemble_regressor", "ai.onnx.ml.TreeEnsembleRegressor",
        "x * aggregate_function? base_values? base_values_as_tensor? n_targets? nodes_falsenodeids? "
        "nodes_featureids? nodes_hitrates? nodes_hitrates_as_tensor? "
        "nodes_missing_value_tracks_true? nodes_modes? nodes_nodeids? nodes_treeids? "
        "nodes_truenodeids? nodes_values? nodes_values_as_tensor? post_transform? target_ids? "
        "target_nodeids? target_treeids? target_weights? target_weights_as_tensor?", "x", "", "",
        "aggregate_function='SUM', post_transform='NONE'"),
    ("trilu", "Trilu", "input k? * upper?", "input k", "", "", "upper=1"),
    ("unique", "Unique", "x * axis? sorted?", "x", "", "", "sorted=1"),
    ("unpack", "Unpack", "x count * axis? bits? group_size? radix?", "x count", "", "", "axis=-1"),
    ("unsqueeze", "Unsqueeze", "data axes", "data axes"),
    ("where", "Where", "condition x y", "condition x y"),
    ("xor_", "Xor", "a b", "a b"),
)
