# Written by scripts/generate_ops.py: run `make operators` rather than edit it.
from collections.abc import Sequence
from typing import NamedTuple

from tensorgraft._native import Builder, Value
from tensorgraft.ops._arguments import Argument, Array, DTypeLike

# fmt: off
def abs(x: Argument) -> Value: ...
def acos(input: Argument) -> Value: ...
def acosh(input: Argument) -> Value: ...
def adagrad(r: Argument, t: Argument, inputs: Sequence[Argument], outputs: int, *,
        decay_factor: float | None = None, epsilon: float | None = None,
        norm_coefficient: float | None = None) -> list[Value]:
    """By default with decay_factor=0, epsilon=1e-06, norm_coefficient=0."""
def adam(r: Argument, t: Argument, inputs: Sequence[Argument], outputs: int, *, alpha: float | None = None,
        beta: float | None = None, epsilon: float | None = None, norm_coefficient: float | None = None,
        norm_coefficient_post: float | None = None) -> list[Value]:
    """By default with alpha=0.9, beta=0.999, epsilon=1e-06, norm_coefficient=0, norm_coefficient_post=0."""
def add(a: Argument, b: Argument) -> Value: ...
def affine_grid(theta: Argument, size: Argument, *, align_corners: int | None = None) -> Value:
    """By default with align_corners=0."""
def and_(a: Argument, b: Argument) -> Value: ...
def argmax(data: Argument, *, axis: int | None = None, keepdims: int | None = None,
        select_last_index: int | None = None) -> Value:
    """By default with axis=0, keepdims=1, select_last_index=0."""
def argmin(data: Argument, *, axis: int | None = None, keepdims: int | None = None,
        select_last_index: int | None = None) -> Value:
    """By default with axis=0, keepdims=1, select_last_index=0."""
def array_feature_extractor(x: Argument, y: Argument) -> Value: ...
def asin(input: Argument) -> Value: ...
def asinh(input: Argument) -> Value: ...
def atan(input: Argument) -> Value: ...
def atanh(input: Argument) -> Value: ...
def attention(q: Argument, k: Argument, v: Argument, attn_mask: Argument | None = None,
        past_key: Argument | None = None, past_value: Argument | None = None,
        nonpad_kv_seqlen: Argument | None = None, *, is_causal: int | None = None,
        kv_num_heads: int | None = None, left_window_size: int | None = None, q_num_heads: int | None = None,
        qk_matmul_output_mode: int | None = None, right_window_size: int | None = None,
        scale: float | None = None, softcap: float | None = None,
        softmax_precision: DTypeLike | None = None) -> Value:
    """By default with is_causal=0, left_window_size=-1, qk_matmul_output_mode=0, right_window_size=-1,
    softcap=0."""
def average_pool(x: Argument, kernel_shape: Sequence[int], *, auto_pad: str | None = None,
        ceil_mode: int | None = None, count_include_pad: int | None = None,
        dilations: Sequence[int] | None = None, pads: Sequence[int] | None = None,
        strides: Sequence[int] | None = None) -> Value:
    """By default with auto_pad='NOTSET', ceil_mode=0, count_include_pad=0."""
def batch_normalization(x: Argument, scale: Argument, b: Argument, input_mean: Argument, input_var: Argument,
        *, epsilon: float | None = None, momentum: float | None = None,
        training_mode: int | None = None) -> Value:
    """By default with epsilon=1e-05, momentum=0.9, training_mode=0."""
def bernoulli(input: Argument, *, dtype: DTypeLike | None = None, seed: float | None = None) -> Value: ...
def binarizer(x: Argument, *, threshold: float | None = None) -> Value:
    """By default with threshold=0."""
def bit_cast(input: Argument, to: DTypeLike) -> Value: ...
def bit_shift(x: Argument, y: Argument, direction: str) -> Value: ...
def bitwise_and(a: Argument, b: Argument) -> Value: ...
def bitwise_not(x: Argument) -> Value: ...
def bitwise_or(a: Argument, b: Argument) -> Value: ...
def bitwise_xor(a: Argument, b: Argument) -> Value: ...
def blackman_window(size: Argument, *, output_datatype: DTypeLike | None = None,
        periodic: int | None = None) -> Value:
    """By default with output_datatype=1, periodic=1."""
def cast(input: Argument, to: DTypeLike, *, round_mode: str | None = None,
        saturate: int | None = None) -> Value:
    """By default with round_mode='up', saturate=1."""
def cast_like(input: Argument, target_type: Argument, *, round_mode: str | None = None,
        saturate: int | None = None) -> Value:
    """By default with round_mode='up', saturate=1."""
def category_mapper(x: Argument, *, cats_int64s: Sequence[int] | None = None,
        cats_strings: Sequence[str] | None = None, default_int64: int | None = None,
        default_string: str | None = None) -> Value:
    """By default with default_int64=-1, default_string='_Unused'."""
class CausalConvWithStateResult(NamedTuple):
    output: Value
    present_state: Value
def causal_conv_with_state(input: Argument, weight: Argument, bias: Argument | None = None,
        past_state: Argument | None = None, *, activation: str | None = None,
        dilation: int | None = None) -> CausalConvWithStateResult:
    """By default with activation='none', dilation=1."""
def ceil(x: Argument) -> Value: ...
def celu(x: Argument, *, alpha: float | None = None) -> Value:
    """By default with alpha=1."""
def center_crop_pad(input_data: Argument, shape: Argument, *, axes: Sequence[int] | None = None) -> Value: ...
def clip(input: Argument, min: Argument | None = None, max: Argument | None = None) -> Value: ...
def col2im(input: Argument, image_shape: Argument, block_shape: Argument, *,
        dilations: Sequence[int] | None = None, pads: Sequence[int] | None = None,
        strides: Sequence[int] | None = None) -> Value: ...
def compress(input: Argument, condition: Argument, *, axis: int | None = None) -> Value: ...
def concat(inputs: Sequence[Argument], axis: int) -> Value: ...
def concat_from_sequence(input_sequence: Argument, axis: int, *, new_axis: int | None = None) -> Value:
    """By default with new_axis=0."""
def constant(builder: Builder, *, value: Array | None = None, value_float: float | None = None,
        value_floats: Sequence[float] | None = None, value_int: int | None = None,
        value_ints: Sequence[int] | None = None, value_string: str | None = None,
        value_strings: Sequence[str] | None = None) -> Value: ...
def constant_of_shape(input: Argument, *, value: Array | None = None) -> Value: ...
def conv(x: Argument, w: Argument, b: Argument | None = None, *, auto_pad: str | None = None,
        dilations: Sequence[int] | None = None, group: int | None = None,
        kernel_shape: Sequence[int] | None = None, pads: Sequence[int] | None = None,
        strides: Sequence[int] | None = None) -> Value:
    """By default with auto_pad='NOTSET', group=1."""
def conv_integer(x: Argument, w: Argument, x_zero_point: Argument | None = None,
        w_zero_point: Argument | None = None, *, auto_pad: str | None = None,
        dilations: Sequence[int] | None = None, group: int | None = None,
        kernel_shape: Sequence[int] | None = None, pads: Sequence[int] | None = None,
        strides: Sequence[int] | None = None) -> Value:
    """By default with auto_pad='NOTSET', group=1."""
def conv_transpose(x: Argument, w: Argument, b: Argument | None = None, *, auto_pad: str | None = None,
        dilations: Sequence[int] | None = None, group: int | None = None,
        kernel_shape: Sequence[int] | None = None, output_padding: Sequence[int] | None = None,
        output_shape: Sequence[int] | None = None, pads: Sequence[int] | None = None,
        strides: Sequence[int] | None = None) -> Value:
    """By default with auto_pad='NOTSET', group=1."""
def cos(input: Argument) -> Value: ...
def cosh(input: Argument) -> Value: ...
def cumprod(x: Argument, axis: Argument, *, exclusive: int | None = None,
        reverse: int | None = None) -> Value:
    """By default with exclusive=0, reverse=0."""
def cumsum(x: Argument, axis: Argument, *, exclusive: int | None = None, reverse: int | None = None) -> Value:
    """By default with exclusive=0, reverse=0."""
def deform_conv(x: Argument, w: Argument, offset: Argument, b: Argument | None = None,
        mask: Argument | None = None, *, dilations: Sequence[int] | None = None, group: int | None = None,
        kernel_shape: Sequence[int] | None = None, offset_group: int | None = None,
        pads: Sequence[int] | None = None, strides: Sequence[int] | None = None) -> Value:
    """By default with group=1, offset_group=1."""
def depth_to_space(input: Argument, blocksize: int, *, mode: str | None = None) -> Value:
    """By default with mode='DCR'."""
def dequantize_linear(x: Argument, x_scale: Argument, x_zero_point: Argument | None = None, *,
        axis: int | None = None, block_size: int | None = None,
        output_dtype: DTypeLike | None = None) -> Value:
    """By default with axis=1, block_size=0, output_dtype=0."""
def dequantize_packed(x: Argument, *, format: str, output_dtype: DTypeLike | None = None,
        shape: Sequence[int]) -> Value:
    """By default with output_dtype=1."""
def det(x: Argument) -> Value: ...
def dft(input: Argument, dft_length: Argument | None = None, axis: Argument | None = None, *,
        inverse: int | None = None, onesided: int | None = None) -> Value:
    """By default with inverse=0, onesided=0."""
def div(a: Argument, b: Argument) -> Value: ...
def dropout(data: Argument, ratio: Argument | None = None, training_mode: Argument | None = None, *,
        seed: int | None = None) -> Value: ...
class DynamicQuantizeLinearResult(NamedTuple):
    y: Value
    y_scale: Value
    y_zero_point: Value
def dynamic_quantize_linear(x: Argument) -> DynamicQuantizeLinearResult: ...
