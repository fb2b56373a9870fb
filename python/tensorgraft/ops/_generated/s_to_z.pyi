# Written by scripts/generate_ops.py: run `make operators` rather than edit it.
from collections.abc import Sequence
from typing import NamedTuple

from tensorgraft._native import Builder, Value
from tensorgraft.ops._arguments import Argument, Array, DTypeLike

# fmt: off
def scaler(x: Argument, *, offset: Sequence[float] | None = None,
        scale: Sequence[float] | None = None) -> Value: ...
def scatter_elements(data: Argument, indices: Argument, updates: Argument, *, axis: int | None = None,
        reduction: str | None = None) -> Value:
    """By default with axis=0, reduction='none'."""
def scatter_nd(data: Argument, indices: Argument, updates: Argument, *,
        reduction: str | None = None) -> Value:
    """By default with reduction='none'."""
def selu(x: Argument, *, alpha: float | None = None, gamma: float | None = None) -> Value:
    """By default with alpha=1.673263, gamma=1.050701."""
def sequence_at(input_sequence: Argument, position: Argument) -> Value: ...
def sequence_construct(inputs: Sequence[Argument]) -> Value: ...
def sequence_empty(builder: Builder, *, dtype: DTypeLike | None = None) -> Value: ...
def sequence_erase(input_sequence: Argument, position: Argument | None = None) -> Value: ...
def sequence_insert(input_sequence: Argument, tensor: Argument,
        position: Argument | None = None) -> Value: ...
def sequence_length(input_sequence: Argument) -> Value: ...
def shape(data: Argument, *, end: int | None = None, start: int | None = None) -> Value:
    """By default with start=0."""
def shrink(input: Argument, *, bias: float | None = None, lambd: float | None = None) -> Value:
    """By default with bias=0, lambd=0.5."""
def sigmoid(x: Argument) -> Value: ...
def sign(input: Argument) -> Value: ...
def sin(input: Argument) -> Value: ...
def sinh(input: Argument) -> Value: ...
def size(data: Argument) -> Value: ...
def slice(data: Argument, starts: Argument, ends: Argument, axes: Argument | None = None,
        steps: Argument | None = None) -> Value: ...
def softmax(input: Argument, *, axis: int | None = None) -> Value:
    """By default with axis=-1."""
def softmax_cross_entropy_loss(scores: Argument, labels: Argument, weights: Argument | None = None, *,
        ignore_index: int | None = None, reduction: str | None = None) -> Value:
    """By default with reduction='mean'."""
def softplus(x: Argument) -> Value: ...
def softsign(input: Argument) -> Value: ...
def space_to_depth(input: Argument, blocksize: int, *, mode: str | None = None) -> Value:
    """By default with mode='DCR'."""
def split(input: Argument, split: Argument | None = None, *, axis: int | None = None,
        num_outputs: int | None = None) -> list[Value]:
    """By default with axis=0."""
def split_to_sequence(input: Argument, split: Argument | None = None, *, axis: int | None = None,
        keepdims: int | None = None) -> Value:
    """By default with axis=0, keepdims=1."""
def sqrt(x: Argument) -> Value: ...
def squeeze(data: Argument, axes: Argument | None = None) -> Value: ...
def stft(signal: Argument, frame_step: Argument, window: Argument | None = None,
        frame_length: Argument | None = None, *, onesided: int | None = None) -> Value:
    """By default with onesided=1."""
def string_concat(x: Argument, y: Argument) -> Value: ...
def string_normalizer(x: Argument, *, case_change_action: str | None = None,
        is_case_sensitive: int | None = None, locale: str | None = None,
        stopwords: Sequence[str] | None = None) -> Value:
    """By default with case_change_action='NONE', is_case_sensitive=0."""
class StringSplitResult(NamedTuple):
    y: Value
    z: Value
def string_split(x: Argument, *, delimiter: str | None = None,
        maxsplit: int | None = None) -> StringSplitResult: ...
def sub(a: Argument, b: Argument) -> Value: ...
def sum(data: Sequence[Argument]) -> Value: ...
class SVMClassifierResult(NamedTuple):
    y: Value
    z: Value
def svm_classifier(x: Argument, *, classlabels_ints: Sequence[int] | None = None,
        classlabels_strings: Sequence[str] | None = None, coefficients: Sequence[float] | None = None,
        kernel_params: Sequence[float] | None = None, kernel_type: str | None = None,
        post_transform: str | None = None, prob_a: Sequence[float] | None = None,
        prob_b: Sequence[float] | None = None, rho: Sequence[float] | None = None,
        support_vectors: Sequence[float] | None = None,
        vectors_per_class: Sequence[int] | None = None) -> SVMClassifierResult:
    """By default with kernel_type='LINEAR', post_transform='NONE'."""
def svm_regressor(x: Argument, *, coefficients: Sequence[float] | None = None,
        kernel_params: Sequence[float] | None = None, kernel_type: str | None = None,
        n_supports: int | None = None, one_class: int | None = None, post_transform: str | None = None,
        rho: Sequence[float] | None = None, support_vectors: Sequence[float] | None = None) -> Value:
    """By default with kernel_type='LINEAR', n_supports=0, one_class=0, post_transform='NONE'."""
def swiglu(a: Argument, b: Argument, *, alpha: float | None = None) -> Value:
    """By default with alpha=1."""
def swish(x: Argument, *, alpha: float | None = None) -> Value:
    """By default with alpha=1."""
def tan(input: Argument) -> Value: ...
def tanh(input: Argument) -> Value: ...
def tensor_scatter(past_cache: Argument, update: Argument, write_indices: Argument | None = None, *,
        axis: int | None = None, mode: str | None = None) -> Value:
    """By default with axis=-2, mode='linear'."""
def tf_idf_vectorizer(x: Argument, *, max_gram_length: int, max_skip_count: int, min_gram_length: int,
        mode: str, ngram_counts: Sequence[int], ngram_indexes: Sequence[int],
        pool_int64s: Sequence[int] | None = None, pool_strings: Sequence[str] | None = None,
        weights: Sequence[float] | None = None) -> Value: ...
def thresholded_relu(x: Argument, *, alpha: float | None = None) -> Value:
    """By default with alpha=1."""
def tile(input: Argument, repeats: Argument) -> Value: ...
class TopKResult(NamedTuple):
    values: Value
    indices: Value
def top_k(x: Argument, k: Argument, *, axis: int | None = None, largest: int | None = None,
        sorted: int | None = None) -> TopKResult:
    """By default with axis=-1, largest=1, sorted=1."""
def transpose(data: Argument, *, perm: Sequence[int] | None = None) -> Value: ...
def tree_ensemble(x: Argument, *, aggregate_function: int | None = None, leaf_targetids: Sequence[int],
        leaf_weights: Array, membership_values: Array | None = None, n_targets: int | None = None,
        nodes_falseleafs: Sequence[int], nodes_falsenodeids: Sequence[int], nodes_featureids: Sequence[int],
        nodes_hitrates: Array | None = None, nodes_missing_value_tracks_true: Sequence[int] | None = None,
        nodes_modes: Array, nodes_splits: Array, nodes_trueleafs: Sequence[int],
        nodes_truenodeids: Sequence[int], post_transform: int | None = None,
        tree_roots: Sequence[int]) -> Value:
    """By default with aggregate_function=1, post_transform=0."""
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
    """By default with post_transform='NONE'."""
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
    """By default with aggregate_function='SUM', post_transform='NONE'."""
def trilu(input: Argument, k: Argument | None = None, *, upper: int | None = None) -> Value:
    """By default with upper=1."""
def unique(x: Argument, *, axis: int | None = None, sorted: int | None = None) -> Value:
    """By default with sorted=1."""
def unpack(x: Argument, count: Argument, *, axis: int | None = None, bits: int | None = None,
        group_size: int | None = None, radix: int | None = None) -> Value:
    """By default with axis=-1."""
def unsqueeze(data: Argument, axes: Argument) -> Value: ...
def where(condition: Argument, x: Argument, y: Argument) -> Value: ...
def xor_(a: Argument, b: Argument) -> Value: ...
