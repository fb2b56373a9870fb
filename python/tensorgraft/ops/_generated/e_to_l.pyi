# Written by scripts/generate_ops.py: run `make operators` rather than edit it.
from collections.abc import Sequence
from typing import NamedTuple

from tensorgraft._native import Value
from tensorgraft.ops._arguments import Argument, Array, DTypeLike

# fmt: off
def einsum(inputs: Sequence[Argument], equation: str) -> Value: ...
def elu(x: Argument, *, alpha: float | None = None) -> Value:
    """By default with alpha=1."""
def equal(a: Argument, b: Argument) -> Value: ...
def erf(input: Argument) -> Value: ...
def exp(input: Argument) -> Value: ...
def expand(input: Argument, shape: Argument) -> Value: ...
def expm1(input: Argument) -> Value: ...
def eye_like(input: Argument, *, dtype: DTypeLike | None = None, k: int | None = None) -> Value:
    """By default with k=0."""
def feature_vectorizer(x: Sequence[Argument], *, inputdimensions: Sequence[int] | None = None) -> Value: ...
def flatten(input: Argument, *, axis: int | None = None) -> Value:
    """By default with axis=1."""
def flex_attention(q: Argument, k: Argument, v: Argument, *, scale: float | None = None,
        softmax_precision: DTypeLike | None = None) -> Value: ...
def floor(x: Argument) -> Value: ...
def gather(data: Argument, indices: Argument, *, axis: int | None = None) -> Value:
    """By default with axis=0."""
def gather_elements(data: Argument, indices: Argument, *, axis: int | None = None) -> Value:
    """By default with axis=0."""
def gather_nd(data: Argument, indices: Argument, *, batch_dims: int | None = None) -> Value:
    """By default with batch_dims=0."""
def geglu(a: Argument, b: Argument, *, approximate: str | None = None) -> Value:
    """By default with approximate='none'."""
def gelu(x: Argument, *, approximate: str | None = None) -> Value:
    """By default with approximate='none'."""
def gemm(a: Argument, b: Argument, c: Argument | None = None, *, alpha: float | None = None,
        beta: float | None = None, trans_a: int | None = None, trans_b: int | None = None) -> Value:
    """By default with alpha=1, beta=1, transA=0, transB=0."""
def global_average_pool(x: Argument) -> Value: ...
def global_lp_pool(x: Argument, *, p: int | None = None) -> Value:
    """By default with p=2."""
def global_max_pool(x: Argument) -> Value: ...
def greater(a: Argument, b: Argument) -> Value: ...
def greater_or_equal(a: Argument, b: Argument) -> Value: ...
def grid_sample(x: Argument, grid: Argument, *, align_corners: int | None = None, mode: str | None = None,
        padding_mode: str | None = None) -> Value:
    """By default with align_corners=0, mode='linear', padding_mode='zeros'."""
def group_normalization(x: Argument, scale: Argument, bias: Argument, num_groups: int, *,
        epsilon: float | None = None, stash_type: DTypeLike | None = None) -> Value:
    """By default with epsilon=1e-05, stash_type=1."""
def grouped_matmul(input: Argument, weights: Argument, group_indices: Argument, bias: Argument | None = None,
        *, trans_b: int | None = None) -> Value:
    """By default with transB=0."""
class GRUResult(NamedTuple):
    y: Value
    y_h: Value
def gru(x: Argument, w: Argument, r: Argument, b: Argument | None = None,
        sequence_lens: Argument | None = None, initial_h: Argument | None = None, *,
        activation_alpha: Sequence[float] | None = None, activation_beta: Sequence[float] | None = None,
        activations: Sequence[str] | None = None, clip: float | None = None, direction: str | None = None,
        hidden_size: int | None = None, layout: int | None = None,
        linear_before_reset: int | None = None) -> GRUResult:
    """By default with direction='forward', layout=0, linear_before_reset=0."""
def hamming_window(size: Argument, *, alpha: float | None = None, beta: float | None = None,
        output_datatype: DTypeLike | None = None, periodic: int | None = None) -> Value:
    """By default with alpha=0.54, beta=0.46, output_datatype=1, periodic=1."""
def hann_window(size: Argument, *, output_datatype: DTypeLike | None = None,
        periodic: int | None = None) -> Value:
    """By default with output_datatype=1, periodic=1."""
def hard_sigmoid(x: Argument, *, alpha: float | None = None, beta: float | None = None) -> Value:
    """By default with alpha=0.2, beta=0.5."""
def hard_swish(x: Argument) -> Value: ...
def hardmax(input: Argument, *, axis: int | None = None) -> Value:
    """By default with axis=-1."""
def identity(input: Argument) -> Value: ...
def imputer(x: Argument, *, imputed_value_floats: Sequence[float] | None = None,
        imputed_value_int64s: Sequence[int] | None = None, replaced_value_float: float | None = None,
        replaced_value_int64: int | None = None) -> Value:
    """By default with replaced_value_float=0, replaced_value_int64=0."""
def instance_normalization(input: Argument, scale: Argument, b: Argument, *,
        epsilon: float | None = None) -> Value:
    """By default with epsilon=1e-05."""
def is_inf(x: Argument, *, detect_negative: int | None = None, detect_positive: int | None = None) -> Value:
    """By default with detect_negative=1, detect_positive=1."""
def is_nan(x: Argument) -> Value: ...
def label_encoder(x: Argument, *, default_float: float | None = None, default_int64: int | None = None,
        default_string: str | None = None, default_tensor: Array | None = None,
        keys_floats: Sequence[float] | None = None, keys_int64s: Sequence[int] | None = None,
        keys_strings: Sequence[str] | None = None, keys_tensor: Array | None = None,
        values_floats: Sequence[float] | None = None, values_int64s: Sequence[int] | None = None,
        values_strings: Sequence[str] | None = None, values_tensor: Array | None = None) -> Value:
    """By default with default_float=-0, default_int64=-1, default_string='_Unused'."""
def layer_normalization(x: Argument, scale: Argument, b: Argument | None = None, *, axis: int | None = None,
        epsilon: float | None = None, stash_type: DTypeLike | None = None) -> Value:
    """By default with axis=-1, epsilon=1e-05, stash_type=1."""
def leaky_relu(x: Argument, *, alpha: float | None = None) -> Value:
    """By default with alpha=0.01."""
def less(a: Argument, b: Argument) -> Value: ...
def less_or_equal(a: Argument, b: Argument) -> Value: ...
class LinearAttentionResult(NamedTuple):
    output: Value
    present_state: Value
def linear_attention(query: Argument, key: Argument, value: Argument, past_state: Argument | None = None,
        decay: Argument | None = None, beta: Argument | None = None, *, chunk_size: int | None = None,
        kv_num_heads: int, q_num_heads: int, scale: float | None = None, update_rule: str | None = None,
        v_num_heads: int | None = None) -> LinearAttentionResult:
    """By default with chunk_size=64, scale=0, update_rule='gated_delta', v_num_heads=0."""
class LinearClassifierResult(NamedTuple):
    y: Value
    z: Value
def linear_classifier(x: Argument, coefficients: Sequence[float], *,
        classlabels_ints: Sequence[int] | None = None, classlabels_strings: Sequence[str] | None = None,
        intercepts: Sequence[float] | None = None, multi_class: int | None = None,
        post_transform: str | None = None) -> LinearClassifierResult:
    """By default with multi_class=0, post_transform='NONE'."""
def linear_regressor(x: Argument, *, coefficients: Sequence[float] | None = None,
        intercepts: Sequence[float] | None = None, post_transform: str | None = None,
        targets: int | None = None) -> Value:
    """By default with post_transform='NONE', targets=1."""
def log(input: Argument) -> Value: ...
def log1p(input: Argument) -> Value: ...
def log_cumsum_exp(x: Argument, *, axis: int | None = None) -> Value:
    """By default with axis=0."""
def log_softmax(input: Argument, *, axis: int | None = None) -> Value:
    """By default with axis=-1."""
def lp_normalization(input: Argument, *, axis: int | None = None, p: int | None = None) -> Value:
    """By default with axis=-1, p=2."""
def lp_pool(x: Argument, kernel_shape: Sequence[int], *, auto_pad: str | None = None,
        ceil_mode: int | None = None, dilations: Sequence[int] | None = None, p: int | None = None,
        pads: Sequence[int] | None = None, strides: Sequence[int] | None = None) -> Value:
    """By default with auto_pad='NOTSET', ceil_mode=0, p=2."""
def lrn(x: Argument, size: int, *, alpha: float | None = None, beta: float | None = None,
        bias: float | None = None) -> Value:
    """By default with alpha=0.0001, beta=0.75, bias=1."""
class LSTMResult(NamedTuple):
    y: Value
    y_h: Value
    y_c: Value
def lstm(x: Argument, w: Argument, r: Argument, b: Argument | None = None,
        sequence_lens: Argument | None = None, initial_h: Argument | None = None,
        initial_c: Argument | None = None, p: Argument | None = None, *,
        activation_alpha: Sequence[float] | None = None, activation_beta: Sequence[float] | None = None,
        activations: Sequence[str] | None = None, clip: float | None = None, direction: str | None = None,
        hidden_size: int | None = None, input_forget: int | None = None,
        layout: int | None = None) -> LSTMResult:
    """By default with direction='forward', input_forget=0, layout=0."""
