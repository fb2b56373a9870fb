"""Written by scripts/generate_ops.py: run `make operators` rather than edit it."""

from collections.abc import Sequence
from typing import NamedTuple

from tensorgraft._native import Builder, Value, apply
from tensorgraft.ops._arguments import Argument, Array, DTypeLike, several

# fmt: off
__all__ = ["scaler", "scatter_elements", "scatter_nd", "selu", "sequence_at", "sequence_construct",
    "sequence_empty", "sequence_erase", "sequence_insert", "sequence_length", "shape", "shrink", "sigmoid",
    "sign", "sin", "sinh", "size", "slice", "softmax", "softmax_cross_entropy_loss", "softplus", "softsign",
    "space_to_depth", "split", "split_to_sequence", "sqrt", "squeeze", "stft", "string_concat",
    "string_normalizer", "string_split", "sub", "sum", "swiglu", "swish", "tan", "tanh", "tensor_scatter",
    "tf_idf_vectorizer", "thresholded_relu", "tile", "top_k", "transpose", "tree_ensemble",
    "tree_ensemble_classifier", "tree_ensemble_regressor", "trilu", "unique", "unpack", "unsqueeze", "where",
    "xor_"]

def scaler(x: Argument, *, offset: Sequence[float] | None = None,
        scale: Sequence[float] | None = None) -> Value:
    """ai.onnx.ml.Scaler."""
    return apply("Scaler", [x], {"offset": offset, "scale": scale}, domain="ai.onnx.ml")[0]

def scatter_elements(data: Argument, indices: Argument, updates: Argument, *, axis: int | None = None,
        reduction: str | None = None) -> Value:
    """ScatterElements, by default with axis=0, reduction='none'."""
    return apply("ScatterElements", [data, indices, updates], {"axis": axis, "reduction": reduction})[0]

def scatter_nd(data: Argument, indices: Argument, updates: Argument, *,
        reduction: str | None = None) -> Value:
    """ScatterND, by default with reduction='none'."""
    return apply("ScatterND", [data, indices, updates], {"reduction": reduction})[0]

def selu(x: Argument, *, alpha: float | None = None, gamma: float | None = None) -> Value:
    """Selu, by default with alpha=1.673263, gamma=1.050701."""
    return apply("Selu", [x], {"alpha": alpha, "gamma": gamma})[0]

def sequence_at(input_sequence: Argument, position: Argument) -> Value:
    """SequenceAt."""
    return apply("SequenceAt", [input_sequence, position])[0]

def sequence_construct(inputs: Sequence[Argument]) -> Value:
    """SequenceConstruct."""
    return apply("SequenceConstruct", [*several(inputs)])[0]

def sequence_empty(builder: Builder, *, dtype: DTypeLike | None = None) -> Value:
    """SequenceEmpty."""
    return apply("SequenceEmpty", [], {"dtype": dtype}, builder=builder)[0]

def sequence_erase(input_sequence: Argument, position: Argument | None = None) -> Value:
    """SequenceErase."""
    return apply("SequenceErase", [input_sequence, position])[0]

def sequence_insert(input_sequence: Argument, tensor: Argument, position: Argument | None = None) -> Value:
    """SequenceInsert."""
    return apply("SequenceInsert", [input_sequence, tensor, position])[0]

def sequence_length(input_sequence: Argument) -> Value:
    """SequenceLength."""
    return apply("SequenceLength", [input_sequence])[0]

def shape(data: Argument, *, end: int | None = None, start: int | None = None) -> Value:
    """Shape, by default with start=0."""
    return apply("Shape", [data], {"end": end, "start": start})[0]

def shrink(input: Argument, *, bias: float | None = None, lambd: float | None = None) -> Value:
    """Shrink, by default with bias=0, lambd=0.5."""
    return apply("Shrink", [input], {"bias": bias, "lambd": lambd})[0]

def sigmoid(x: Argument) -> Value:
    """Sigmoid."""
    return apply("Sigmoid", [x])[0]

def sign(input: Argument) -> Value:
    """Sign."""
    return apply("Sign", [input])[0]

def sin(input: Argument) -> Value:
    """Sin."""
    return apply("Sin", [input])[0]

def sinh(input: Argument) -> Value:
    """Sinh."""
    return apply("Sinh", [input])[0]

def size(data: Argument) -> Value:
    """Size."""
    return apply("Size", [data])[0]

def slice(data: Argument, starts: Argument, ends: Argument, axes: Argument | None = None,
        steps: Argument | None = None) -> Value:
    """Slice."""
    return apply("Slice", [data, starts, ends, axes, steps])[0]

def softmax(input: Argument, *, axis: int | None = None) -> Value:
    """Softmax, by default with axis=-1."""
    return apply("Softmax", [input], {"axis": axis})[0]

def softmax_cross_entropy_loss(scores: Argument, labels: Argument, weights: Argument | None = None, *,
        ignore_index: int | None = None, reduction: str | None = None) -> Value:
    """SoftmaxCrossEntropyLoss, by default with reduction='mean'."""
    return apply("SoftmaxCrossEntropyLoss", [scores, labels, weights], {"ignore_index": ignore_index,
        "reduction": reduction})[0]

def softplus(x: Argument) -> Value:
    """Softplus."""
    return apply("Softplus", [x])[0]

def softsign(input: Argument) -> Value:
    """Softsign."""
    return apply("Softsign", [input])[0]

def space_to_depth(input: Argument, blocksize: int, *, mode: str | None = None) -> Value:
    """SpaceToDepth, by default with mode='DCR'."""
    return apply("SpaceToDepth", [input], {"blocksize": blocksize, "mode": mode})[0]

def split(input: Argument, split: Argument | None = None, *, axis: int | None = None,
        num_outputs: int | None = None) -> list[Value]:
    """Split, by default with axis=0."""
    return apply("Split", [input, split], {"axis": axis, "num_outputs": num_outputs}, outputs=0)

def split_to_sequence(input: Argument, split: Argument | None = None, *, axis: int | None = None,
        keepdims: int | None = None) -> Value:
    """SplitToSequence, by default with axis=0, keepdims=1."""
    return apply("SplitToSequence", [input, split], {"axis": axis, "keepdims": keepdims})[0]

def sqrt(x: Argument) -> Value:
    """Sqrt."""
    return apply("Sqrt", [x])[0]

def squeeze(data: Argument, axes: Argument | None = None) -> Value:
    """Squeeze."""
    return apply("Squeeze", [data, axes])[0]

def stft(signal: Argument, frame_step: Argument, window: Argument | None = None,
        frame_length: Argument | None = None, *, onesided: int | None = None) -> Value:
    """STFT, by default with onesided=1."""
    return apply("STFT", [signal, frame_step, window, frame_length], {"onesided": onesided})[0]

def string_concat(x: Argument, y: Argument) -> Value:
    """StringConcat."""
    return apply("StringConcat", [x, y])[0]

def string_normalizer(x: Argument, *, case_change_action: str | None = None,
        is_case_sensitive: int | None = None, locale: str | None = None,
        stopwords: Sequence[str] | None = None) -> Value:
    """StringNormalizer, by default with case_change_action='NONE', is_case_sensitive=0."""
    return apply("StringNormalizer", [x], {"case_change_action": case_change_action,
        "is_case_sensitive": is_case_sensitive, "locale": locale, "stopwords": stopwords})[0]

class StringSplitResult(NamedTuple):
    y: Value
    z: Value

def string_split(x: Argument, *, delimiter: str | None = None,
        maxsplit: int | None = None) -> StringSplitResult:
    """StringSplit."""
    return StringSplitResult(*apply("StringSplit", [x], {"delimiter": delimiter, "maxsplit": maxsplit},
        outputs=2))

def sub(a: Argument, b: Argument) -> Value:
    """Sub."""
    return apply("Sub", [a, b])[0]

def sum(data: Sequence[Argument]) -> Value:
    """Sum."""
    return apply("Sum", [*several(data)])[0]

def swiglu(a: Argument, b: Argument, *, alpha: float | None = None) -> Value:
    """SwiGLU, by default with alpha=1."""
    return apply("SwiGLU", [a, b], {"alpha": alpha})[0]

def swish(x: Argument, *, alpha: float | None = None) -> Value:
    """Swish, by default with alpha=1."""
    return apply("Swish", [x], {"alpha": alpha})[0]

def tan(input: Argument) -> Value:
    """Tan."""
    return apply("Tan", [input])[0]

def tanh(input: Argument) -> Value:
    """Tanh."""
    return apply("Tanh", [input])[0]

def tensor_scatter(past_cache: Argument, update: Argument, write_indices: Argument | None = None, *,
        axis: int | None = None, mode: str | None = None) -> Value:
    """TensorScatter, by default with axis=-2, mode='linear'."""
    return apply("TensorScatter", [past_cache, update, write_indices], {"axis": axis, "mode": mode})[0]

def tf_idf_vectorizer(x: Argument, *, max_gram_length: int, max_skip_count: int, min_gram_length: int,
        mode: str, ngram_counts: Sequence[int], ngram_indexes: Sequence[int],
        pool_int64s: Sequence[int] | None = None, pool_strings: Sequence[str] | None = None,
        weights: Sequence[float] | None = None) -> Value:
    """TfIdfVectorizer."""
    return apply("TfIdfVectorizer", [x], {"max_gram_length": max_gram_length,
        "max_skip_count": max_skip_count, "min_gram_length": min_gram_length, "mode": mode,
        "ngram_counts": ngram_counts, "ngram_indexes": ngram_indexes, "pool_int64s": pool_int64s,
        "pool_strings": pool_strings, "weights": weights})[0]

def thresholded_relu(x: Argument, *, alpha: float | None = None) -> Value:
    """ThresholdedRelu, by default with alpha=1."""
    return apply("ThresholdedRelu", [x], {"alpha": alpha})[0]

def tile(input: Argument, repeats: Argument) -> Value:
    """Tile."""
    return apply("Tile", [input, repeats])[0]

class TopKResult(NamedTuple):
    values: Value
    indices: Value

def top_k(x: Argument, k: Argument, *, axis: int | None = None, largest: int | None = None,
        sorted: int | None = None) -> TopKResult:
    """TopK, by default with axis=-1, largest=1, sorted=1."""
    return TopKResult(*apply("TopK", [x, k], {"axis": axis, "largest": largest, "sorted": sorted}, outputs=2))

def transpose(data: Argument, *, perm: Sequence[int] | None = None) -> Value:
    """Transpose."""
    return apply("Transpose", [data], {"perm": perm})[0]

def tree_ensemble(x: Argument, *, aggregate_function: int | None = None, leaf_targetids: Sequence[int],
        leaf_weights: Array, membership_values: Array | None = None, n_targets: int | None = None,
        nodes_falseleafs: Sequence[int], nodes_falsenodeids: Sequence[int], nodes_featureids: Sequence[int],
        nodes_hitrates: Array | None = None, nodes_missing_value_tracks_true: Sequence[int] | None = None,
        nodes_modes: Array, nodes_splits: Array, nodes_trueleafs: Sequence[int],
        nodes_truenodeids: Sequence[int], post_transform: int | None = None,
        tree_roots: Sequence[int]) -> Value:
    """ai.onnx.ml.TreeEnsemble, by default with aggregate_function=1, post_transform=0."""
    return apply("TreeEnsemble", [x], {"aggregate_function": aggregate_function,
        "leaf_targetids": leaf_targetids, "leaf_weights": leaf_weights,
        "membership_values": membership_values, "n_targets": n_targets, "nodes_falseleafs": nodes_falseleafs,
        "nodes_falsenodeids": nodes_falsenodeids, "nodes_featureids": nodes_featureids,
        "nodes_hitrates": nodes_hitrates, "nodes_missing_value_tracks_true": nodes_missing_value_tracks_true,
        "nodes_modes": nodes_modes, "nodes_splits": nodes_splits, "nodes_trueleafs": nodes_trueleafs,
        "nodes_truenodeids": nodes_truenodeids, "post_transform": post_transform, "tree_roots": tree_roots},
        domain="ai.onnx.ml")[0]

class TreeEnsembleClassifierResult(NamedTuple):
    y: Value
    z: Value

def tree_ensemble_classifier(x: Argument, *, base_values: Sequence[float] | None = None,
        base_values_as_tensor: Array | None = None, class_ids: Sequence[int] | None = None,
        class_nodeids: Sequence[int] | None = None, class_treeids: Sequence[int] | None = None,
        class_weights: Sequence[float] | None = None, class_weights_as_tensor: Array | None = None,
        classlabels_int64s: Sequence[int] | None = None, classlabels_strings: Sequence[str] | None = None,
        nodes_falsenodeids: Sequence[int] | None = None, nodes_featureids: Sequence[int] | None = None,
        nodes_hitrates: Sequence[float] | None = None, nodes_hitrates_as_tensor: Array | None = None,
        nodes_missing_value_tracks_true: Sequence[int] | None = None,
        nodes_modes: Sequence[str] | None = None, nodes_nodeids: Sequence[int] | None = None,
        nodes_treeids: Sequence[int] | None = None, nodes_truenodeids: Sequence[int] | None = None,
        nodes_values: Sequence[float] | None = None, nodes_values_as_tensor: Array | None = None,
        post_transform: str | None = None) -> TreeEnsembleClassifierResult:
    """ai.onnx.ml.TreeEnsembleClassifier, by default with post_transform='NONE'."""
    return TreeEnsembleClassifierResult(*apply("TreeEnsembleClassifier", [x], {"base_values": base_values,
        "base_values_as_tensor": base_values_as_tensor, "class_ids": class_ids,
        "class_nodeids": class_nodeids, "class_treeids": class_treeids, "class_weights": class_weights,
        "class_weights_as_tensor": class_weights_as_tensor, "classlabels_int64s": classlabels_int64s,
        "classlabels_strings": classlabels_strings, "nodes_falsenodeids": nodes_falsenodeids,
        "nodes_featureids": nodes_featureids, "nodes_hitrates": nodes_hitrates,
        "nodes_hitrates_as_tensor": nodes_hitrates_as_tensor,
        "nodes_missing_value_tracks_true": nodes_missing_value_tracks_true, "nodes_modes": nodes_modes,
        "nodes_nodeids": nodes_nodeids, "nodes_treeids": nodes_treeids,
        "nodes_truenodeids": nodes_truenodeids, "nodes_values": nodes_values,
        "nodes_values_as_tensor": nodes_values_as_tensor, "post_transform": post_transform}, outputs=2,
        domain="ai.onnx.ml"))

def tree_ensemble_regressor(x: Argument, *, aggregate_function: str | None = None,
        base_values: Sequence[float] | None = None, base_values_as_tensor: Array | None = None,
        n_targets: int | None = None, nodes_falsenodeids: Sequence[int] | None = None,
        nodes_featureids: Sequence[int] | None = None, nodes_hitrates: Sequence[float] | None = None,
        nodes_hitrates_as_tensor: Array | None = None,
        nodes_missing_value_tracks_true: Sequence[int] | None = None,
        nodes_modes: Sequence[str] | None = None, nodes_nodeids: Sequence[int] | None = None,
        nodes_treeids: Sequence[int] | None = None, nodes_truenodeids: Sequence[int] | None = None,
        nodes_values: Sequence[float] | None = None, nodes_values_as_tensor: Array | None = None,
        post_transform: str | None = None, target_ids: Sequence[int] | None = None,
        target_nodeids: Sequence[int] | None = None, target_treeids: Sequence[int] | None = None,
        target_weights: Sequence[float] | None = None,
        target_weights_as_tensor: Array | None = None) -> Value:
    """ai.onnx.ml.TreeEnsembleRegressor, by default with aggregate_function='SUM', post_transform='NONE'."""
    return apply("TreeEnsembleRegressor", [x], {"aggregate_function": aggregate_function,
        "base_values": base_values, "base_values_as_tensor": base_values_as_tensor, "n_targets": n_targets,
        "nodes_falsenodeids": nodes_falsenodeids, "nodes_featureids": nodes_featureids,
        "nodes_hitrates": nodes_hitrates, "nodes_hitrates_as_tensor": nodes_hitrates_as_tensor,
        "nodes_missing_value_tracks_true": nodes_missing_value_tracks_true, "nodes_modes": nodes_modes,
        "nodes_nodeids": nodes_nodeids, "nodes_treeids": nodes_treeids,
        "nodes_truenodeids": nodes_truenodeids, "nodes_values": nodes_values,
        "nodes_values_as_tensor": nodes_values_as_tensor, "post_transform": post_transform,
        "target_ids": target_ids, "target_nodeids": target_nodeids, "target_treeids": target_treeids,
        "target_weights": target_weights, "target_weights_as_tensor": target_weights_as_tensor},
        domain="ai.onnx.ml")[0]

def trilu(input: Argument, k: Argument | None = None, *, upper: int | None = None) -> Value:
    """Trilu, by default with upper=1."""
    return apply("Trilu", [input, k], {"upper": upper})[0]

def unique(x: Argument, *, axis: int | None = None, sorted: int | None = None) -> Value:
    """Unique, by default with sorted=1."""
    return apply("Unique", [x], {"axis": axis, "sorted": sorted})[0]

def unpack(x: Argument, count: Argument, *, axis: int | None = None, bits: int | None = None,
        group_size: int | None = None, radix: int | None = None) -> Value:
    """Unpack, by default with axis=-1."""
    return apply("Unpack", [x, count], {"axis": axis, "bits": bits, "group_size": group_size,
        "radix": radix})[0]

def unsqueeze(data: Argument, axes: Argument) -> Value:
    """Unsqueeze."""
    return apply("Unsqueeze", [data, axes])[0]

def where(condition: Argument, x: Argument, y: Argument) -> Value:
    """Where."""
    return apply("Where", [condition, x, y])[0]

def xor_(a: Argument, b: Argument) -> Value:
    """Xor."""
    return apply("Xor", [a, b])[0]
