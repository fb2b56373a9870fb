# Written by scripts/generate_ops.py: run `make operators` rather than edit it.
from collections.abc import Sequence
from typing import NamedTuple

from tensorgraft._native import Builder, Value
from tensorgraft.ops._arguments import Argument, DTypeLike

# fmt: off
def matmul(a: Argument, b: Argument) -> Value: ...
def matmul_integer(a: Argument, b: Argument, a_zero_point: Argument | None = None,
        b_zero_point: Argument | None = None) -> Value: ...
def max(data: Sequence[Argument]) -> Value: ...
def max_pool(x: Argument, kernel_shape: Sequence[int], *, auto_pad: str | None = None,
        ceil_mode: int | None = None, dilations: Sequence[int] | None = None,
        pads: Sequence[int] | None = None, storage_order: int | None = None,
        strides: Sequence[int] | None = None) -> Value:
    """By default with auto_pad='NOTSET', ceil_mode=0, storage_order=0."""
def max_roi_pool(x: Argument, rois: Argument, pooled_shape: Sequence[int], *,
        spatial_scale: float | None = None) -> Value:
    """By default with spatial_scale=1."""
def max_unpool(x: Argument, i: Argument, kernel_shape: Sequence[int], output_shape: Argument | None = None, *,
        pads: Sequence[int] | None = None, strides: Sequence[int] | None = None) -> Value: ...
def mean(data: Sequence[Argument]) -> Value: ...
def mean_variance_normalization(x: Argument, *, axes: Sequence[int] | None = None,
        epsilon: float | None = None) -> Value:
    """By default with axes=[0, 2, 3], epsilon=1e-09."""
def mel_weight_matrix(num_mel_bins: Argument, dft_length: Argument, sample_rate: Argument,
        lower_edge_hertz: Argument, upper_edge_hertz: Argument, *,
        output_datatype: DTypeLike | None = None) -> Value:
    """By default with output_datatype=1."""
def min(data: Sequence[Argument]) -> Value: ...
def mish(x: Argument) -> Value: ...
def mod(a: Argument, b: Argument, *, fmod: int | None = None) -> Value:
    """By default with fmod=0."""
def momentum(r: Argument, t: Argument, inputs: Sequence[Argument], outputs: int, *, alpha: float, beta: float,
        mode: str, norm_coefficient: float) -> list[Value]: ...
def mul(a: Argument, b: Argument) -> Value: ...
def multinomial(input: Argument, *, dtype: DTypeLike | None = None, sample_size: int | None = None,
        seed: float | None = None) -> Value:
    """By default with dtype=6, sample_size=1."""
def neg(x: Argument) -> Value: ...
def negative_log_likelihood_loss(input: Argument, target: Argument, weight: Argument | None = None, *,
        ignore_index: int | None = None, reduction: str | None = None) -> Value:
    """By default with reduction='mean'."""
def non_max_suppression(boxes: Argument, scores: Argument, max_output_boxes_per_class: Argument | None = None,
        iou_threshold: Argument | None = None, score_threshold: Argument | None = None, *,
        center_point_box: int | None = None) -> Value:
    """By default with center_point_box=0."""
def non_zero(x: Argument) -> Value: ...
def normalizer(x: Argument, *, norm: str | None = None) -> Value:
    """By default with norm='MAX'."""
def not_(x: Argument) -> Value: ...
def one_hot(indices: Argument, depth: Argument, values: Argument, *, axis: int | None = None) -> Value:
    """By default with axis=-1."""
def one_hot_encoder(x: Argument, *, cats_int64s: Sequence[int] | None = None,
        cats_strings: Sequence[str] | None = None, zeros: int | None = None) -> Value:
    """By default with zeros=1."""
def optional(input: Argument) -> Value: ...
def optional_get_element(input: Argument) -> Value: ...
def optional_has_element(input: Argument) -> Value: ...
def or_(a: Argument, b: Argument) -> Value: ...
def pack(x: Argument, *, axis: int | None = None, bits: int | None = None, group_size: int | None = None,
        output_type: DTypeLike | None = None, radix: int | None = None) -> Value:
    """By default with axis=-1, output_type=2."""
def pad(data: Argument, pads: Argument, constant_value: Argument | None = None, axes: Argument | None = None,
        *, mode: str | None = None) -> Value:
    """By default with mode='constant'."""
def pow(x: Argument, y: Argument) -> Value: ...
def prelu(x: Argument, slope: Argument) -> Value: ...
def qlinear_conv(x: Argument, x_scale: Argument, x_zero_point: Argument, w: Argument, w_scale: Argument,
        w_zero_point: Argument, y_scale: Argument, y_zero_point: Argument, b: Argument | None = None, *,
        auto_pad: str | None = None, dilations: Sequence[int] | None = None, group: int | None = None,
        kernel_shape: Sequence[int] | None = None, pads: Sequence[int] | None = None,
        strides: Sequence[int] | None = None) -> Value:
    """By default with auto_pad='NOTSET', group=1."""
def qlinear_matmul(a: Argument, a_scale: Argument, a_zero_point: Argument, b: Argument, b_scale: Argument,
        b_zero_point: Argument, y_scale: Argument, y_zero_point: Argument) -> Value: ...
def quantize_linear(x: Argument, y_scale: Argument, y_zero_point: Argument | None = None, *,
        axis: int | None = None, block_size: int | None = None, output_dtype: DTypeLike | None = None,
        precision: DTypeLike | None = None, saturate: int | None = None) -> Value:
    """By default with axis=1, block_size=0, output_dtype=0, precision=0, saturate=1."""
def random_normal(builder: Builder, shape: Sequence[int], *, dtype: DTypeLike | None = None,
        mean: float | None = None, scale: float | None = None, seed: float | None = None) -> Value:
    """By default with dtype=1, mean=0, scale=1."""
def random_normal_like(input: Argument, *, dtype: DTypeLike | None = None, mean: float | None = None,
        scale: float | None = None, seed: float | None = None) -> Value:
    """By default with mean=0, scale=1."""
def random_uniform(builder: Builder, shape: Sequence[int], *, dtype: DTypeLike | None = None,
        high: float | None = None, low: float | None = None, seed: float | None = None) -> Value:
    """By default with dtype=1, high=1, low=0."""
def random_uniform_like(input: Argument, *, dtype: DTypeLike | None = None, high: float | None = None,
        low: float | None = None, seed: float | None = None) -> Value:
    """By default with high=1, low=0."""
def range(start: Argument, limit: Argument, delta: Argument, *, stash_type: DTypeLike | None = None) -> Value:
    """By default with stash_type=1."""
def reciprocal(x: Argument) -> Value: ...
def reduce_l1(data: Argument, axes: Argument | None = None, *, keepdims: int | None = None,
        noop_with_empty_axes: int | None = None) -> Value:
    """By default with keepdims=1, noop_with_empty_axes=0."""
def reduce_l2(data: Argument, axes: Argument | None = None, *, keepdims: int | None = None,
        noop_with_empty_axes: int | None = None) -> Value:
    """By default with keepdims=1, noop_with_empty_axes=0."""
def reduce_log_sum(data: Argument, axes: Argument | None = None, *, keepdims: int | None = None,
        noop_with_empty_axes: int | None = None) -> Value:
    """By default with keepdims=1, noop_with_empty_axes=0."""
def reduce_log_sum_exp(data: Argument, axes: Argument | None = None, *, keepdims: int | None = None,
        noop_with_empty_axes: int | None = None) -> Value:
    """By default with keepdims=1, noop_with_empty_axes=0."""
def reduce_max(data: Argument, axes: Argument | None = None, *, keepdims: int | None = None,
        noop_with_empty_axes: int | None = None) -> Value:
    """By default with keepdims=1, noop_with_empty_axes=0."""
def reduce_mean(data: Argument, axes: Argument | None = None, *, keepdims: int | None = None,
        noop_with_empty_axes: int | None = None) -> Value:
    """By default with keepdims=1, noop_with_empty_axes=0."""
def reduce_min(data: Argument, axes: Argument | None = None, *, keepdims: int | None = None,
        noop_with_empty_axes: int | None = None) -> Value:
    """By default with keepdims=1, noop_with_empty_axes=0."""
def reduce_prod(data: Argument, axes: Argument | None = None, *, keepdims: int | None = None,
        noop_with_empty_axes: int | None = None) -> Value:
    """By default with keepdims=1, noop_with_empty_axes=0."""
def reduce_sum(data: Argument, axes: Argument | None = None, *, keepdims: int | None = None,
        noop_with_empty_axes: int | None = None) -> Value:
    """By default with keepdims=1, noop_with_empty_axes=0."""
def reduce_sum_square(data: Argument, axes: Argument | None = None, *, keepdims: int | None = None,
        noop_with_empty_axes: int | None = None) -> Value:
    """By default with keepdims=1, noop_with_empty_axes=0."""
def regex_full_match(x: Argument, *, pattern: str | None = None) -> Value: ...
def relu(x: Argument) -> Value: ...
def reshape(data: Argument, shape: Argument, *, allowzero: int | None = None) -> Value:
    """By default with allowzero=0."""
def resize(x: Argument, roi: Argument | None = None, scales: Argument | None = None,
        sizes: Argument | None = None, *, antialias: int | None = None, axes: Sequence[int] | None = None,
        coordinate_transformation_mode: str | None = None, cubic_coeff_a: float | None = None,
        exclude_outside: int | None = None, extrapolation_value: float | None = None,
        keep_aspect_ratio_policy: str | None = None, mode: str | None = None,
        nearest_mode: str | None = None) -> Value:
    """By default with antialias=0, coordinate_transformation_mode='half_pixel', cubic_coeff_a=-0.75,
    exclude_outside=0, extrapolation_value=0, keep_aspect_ratio_policy='stretch', mode='nearest',
    nearest_mode='round_prefer_floor'."""
def reverse_sequence(input: Argument, sequence_lens: Argument, *, batch_axis: int | None = None,
        time_axis: int | None = None) -> Value:
    """By default with batch_axis=1, time_axis=0."""
def rms_normalization(x: Argument, scale: Argument, *, axis: int | None = None, epsilon: float | None = None,
        stash_type: DTypeLike | None = None) -> Value:
    """By default with axis=-1, epsilon=1e-05, stash_type=1."""
class RNNResult(NamedTuple):
    y: Value
    y_h: Value
def rnn(x: Argument, w: Argument, r: Argument, b: Argument | None = None,
        sequence_lens: Argument | None = None, initial_h: Argument | None = None, *,
        activation_alpha: Sequence[float] | None = None, activation_beta: Sequence[float] | None = None,
        activations: Sequence[str] | None = None, clip: float | None = None, direction: str | None = None,
        hidden_size: int | None = None, layout: int | None = None) -> RNNResult:
    """By default with activations=['Tanh', 'Tanh'], direction='forward', layout=0."""
def roi_align(x: Argument, rois: Argument, batch_indices: Argument, *,
        coordinate_transformation_mode: str | None = None, mode: str | None = None,
        output_height: int | None = None, output_width: int | None = None, sampling_ratio: int | None = None,
        spatial_scale: float | None = None) -> Value:
    """By default with coordinate_transformation_mode='half_pixel', mode='avg', output_height=1,
    output_width=1, sampling_ratio=0, spatial_scale=1."""
def rotary_embedding(x: Argument, cos_cache: Argument, sin_cache: Argument,
        position_ids: Argument | None = None, *, interleaved: int | None = None, num_heads: int | None = None,
        rotary_embedding_dim: int | None = None) -> Value:
    """By default with interleaved=0, rotary_embedding_dim=0."""
def round(x: Argument) -> Value: ...
