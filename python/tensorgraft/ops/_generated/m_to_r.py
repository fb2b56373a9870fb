"""Written by scripts/generate_ops.py: run `make operators` rather than edit it."""

from collections.abc import Sequence
from typing import NamedTuple

from tensorgraft._native import Builder, Value, apply
from tensorgraft.ops._arguments import Argument, DTypeLike, several

# fmt: off
__all__ = ["matmul", "matmul_integer", "max", "max_pool", "max_roi_pool", "max_unpool", "mean",
    "mean_variance_normalization", "mel_weight_matrix", "min", "mish", "mod", "momentum", "mul",
    "multinomial", "neg", "negative_log_likelihood_loss", "non_max_suppression", "non_zero", "normalizer",
    "not_", "one_hot", "one_hot_encoder", "optional", "optional_get_element", "optional_has_element", "or_",
    "pack", "pad", "pow", "prelu", "qlinear_conv", "qlinear_matmul", "quantize_linear", "random_normal",
    "random_normal_like", "random_uniform", "random_uniform_like", "range", "reciprocal", "reduce_l1",
    "reduce_l2", "reduce_log_sum", "reduce_log_sum_exp", "reduce_max", "reduce_mean", "reduce_min",
    "reduce_prod", "reduce_sum", "reduce_sum_square", "regex_full_match", "relu", "reshape", "resize",
    "reverse_sequence", "rms_normalization", "rnn", "roi_align", "rotary_embedding", "round"]

def matmul(a: Argument, b: Argument) -> Value:
    """MatMul."""
    return apply("MatMul", [a, b])[0]

def matmul_integer(a: Argument, b: Argument, a_zero_point: Argument | None = None,
        b_zero_point: Argument | None = None) -> Value:
    """MatMulInteger."""
    return apply("MatMulInteger", [a, b, a_zero_point, b_zero_point])[0]

def max(data: Sequence[Argument]) -> Value:
    """Max."""
    return apply("Max", [*several(data)])[0]

def max_pool(x: Argument, kernel_shape: Sequence[int], *, auto_pad: str | None = None,
        ceil_mode: int | None = None, dilations: Sequence[int] | None = None,
        pads: Sequence[int] | None = None, storage_order: int | None = None,
        strides: Sequence[int] | None = None) -> Value:
    """MaxPool, by default with auto_pad='NOTSET', ceil_mode=0, storage_order=0."""
    return apply("MaxPool", [x], {"auto_pad": auto_pad, "ceil_mode": ceil_mode, "dilations": dilations,
        "kernel_shape": kernel_shape, "pads": pads, "storage_order": storage_order, "strides": strides})[0]

def max_roi_pool(x: Argument, rois: Argument, pooled_shape: Sequence[int], *,
        spatial_scale: float | None = None) -> Value:
    """MaxRoiPool, by default with spatial_scale=1."""
    return apply("MaxRoiPool", [x, rois], {"pooled_shape": pooled_shape, "spatial_scale": spatial_scale})[0]

def max_unpool(x: Argument, i: Argument, kernel_shape: Sequence[int], output_shape: Argument | None = None, *,
        pads: Sequence[int] | None = None, strides: Sequence[int] | None = None) -> Value:
    """MaxUnpool."""
    return apply("MaxUnpool", [x, i, output_shape], {"kernel_shape": kernel_shape, "pads": pads,
        "strides": strides})[0]

def mean(data: Sequence[Argument]) -> Value:
    """Mean."""
    return apply("Mean", [*several(data)])[0]

def mean_variance_normalization(x: Argument, *, axes: Sequence[int] | None = None,
        epsilon: float | None = None) -> Value:
    """MeanVarianceNormalization, by default with axes=[0, 2, 3], epsilon=1e-09."""
    return apply("MeanVarianceNormalization", [x], {"axes": axes, "epsilon": epsilon})[0]

def mel_weight_matrix(num_mel_bins: Argument, dft_length: Argument, sample_rate: Argument,
        lower_edge_hertz: Argument, upper_edge_hertz: Argument, *,
        output_datatype: DTypeLike | None = None) -> Value:
    """MelWeightMatrix, by default with output_datatype=1."""
    return apply("MelWeightMatrix", [num_mel_bins, dft_length, sample_rate, lower_edge_hertz,
        upper_edge_hertz], {"output_datatype": output_datatype})[0]

def min(data: Sequence[Argument]) -> Value:
    """Min."""
    return apply("Min", [*several(data)])[0]

def mish(x: Argument) -> Value:
    """Mish."""
    return apply("Mish", [x])[0]

def mod(a: Argument, b: Argument, *, fmod: int | None = None) -> Value:
    """Mod, by default with fmod=0."""
    return apply("Mod", [a, b], {"fmod": fmod})[0]

def momentum(r: Argument, t: Argument, inputs: Sequence[Argument], outputs: int, *, alpha: float, beta: float,
        mode: str, norm_coefficient: float) -> list[Value]:
    """ai.onnx.preview.training.Momentum."""
    return apply("Momentum", [r, t, *several(inputs)], {"alpha": alpha, "beta": beta, "mode": mode,
        "norm_coefficient": norm_coefficient}, outputs=outputs, domain="ai.onnx.preview.training")

def mul(a: Argument, b: Argument) -> Value:
    """Mul."""
    return apply("Mul", [a, b])[0]

def multinomial(input: Argument, *, dtype: DTypeLike | None = None, sample_size: int | None = None,
        seed: float | None = None) -> Value:
    """Multinomial, by default with dtype=6, sample_size=1."""
    return apply("Multinomial", [input], {"dtype": dtype, "sample_size": sample_size, "seed": seed})[0]

def neg(x: Argument) -> Value:
    """Neg."""
    return apply("Neg", [x])[0]

def negative_log_likelihood_loss(input: Argument, target: Argument, weight: Argument | None = None, *,
        ignore_index: int | None = None, reduction: str | None = None) -> Value:
    """NegativeLogLikelihoodLoss, by default with reduction='mean'."""
    return apply("NegativeLogLikelihoodLoss", [input, target, weight], {"ignore_index": ignore_index,
        "reduction": reduction})[0]

def non_max_suppression(boxes: Argument, scores: Argument, max_output_boxes_per_class: Argument | None = None,
        iou_threshold: Argument | None = None, score_threshold: Argument | None = None, *,
        center_point_box: int | None = None) -> Value:
    """NonMaxSuppression, by default with center_point_box=0."""
    return apply("NonMaxSuppression", [boxes, scores, max_output_boxes_per_class, iou_threshold,
        score_threshold], {"center_point_box": center_point_box})[0]

def non_zero(x: Argument) -> Value:
    """NonZero."""
    return apply("NonZero", [x])[0]

def normalizer(x: Argument, *, norm: str | None = None) -> Value:
    """ai.onnx.ml.Normalizer, by default with norm='MAX'."""
    return apply("Normalizer", [x], {"norm": norm}, domain="ai.onnx.ml")[0]

def not_(x: Argument) -> Value:
    """Not."""
    return apply("Not", [x])[0]

def one_hot(indices: Argument, depth: Argument, values: Argument, *, axis: int | None = None) -> Value:
    """OneHot, by default with axis=-1."""
    return apply("OneHot", [indices, depth, values], {"axis": axis})[0]

def one_hot_encoder(x: Argument, *, cats_int64s: Sequence[int] | None = None,
        cats_strings: Sequence[str] | None = None, zeros: int | None = None) -> Value:
    """ai.onnx.ml.OneHotEncoder, by default with zeros=1."""
    return apply("OneHotEncoder", [x], {"cats_int64s": cats_int64s, "cats_strings": cats_strings,
        "zeros": zeros}, domain="ai.onnx.ml")[0]

def optional(input: Argument) -> Value:
    """Optional."""
    return apply("Optional", [input])[0]

def optional_get_element(input: Argument) -> Value:
    """OptionalGetElement."""
    return apply("OptionalGetElement", [input])[0]

def optional_has_element(input: Argument) -> Value:
    """OptionalHasElement."""
    return apply("OptionalHasElement", [input])[0]

def or_(a: Argument, b: Argument) -> Value:
    """Or."""
    return apply("Or", [a, b])[0]

def pack(x: Argument, *, axis: int | None = None, bits: int | None = None, group_size: int | None = None,
        output_type: DTypeLike | None = None, radix: int | None = None) -> Value:
    """Pack, by default with axis=-1, output_type=2."""
    return apply("Pack", [x], {"axis": axis, "bits": bits, "group_size": group_size,
        "output_type": output_type, "radix": radix})[0]

def pad(data: Argument, pads: Argument, constant_value: Argument | None = None, axes: Argument | None = None,
        *, mode: str | None = None) -> Value:
    """Pad, by default with mode='constant'."""
    return apply("Pad", [data, pads, constant_value, axes], {"mode": mode})[0]

def pow(x: Argument, y: Argument) -> Value:
    """Pow."""
    return apply("Pow", [x, y])[0]

def prelu(x: Argument, slope: Argument) -> Value:
    """PRelu."""
    return apply("PRelu", [x, slope])[0]

def qlinear_conv(x: Argument, x_scale: Argument, x_zero_point: Argument, w: Argument, w_scale: Argument,
        w_zero_point: Argument, y_scale: Argument, y_zero_point: Argument, b: Argument | None = None, *,
        auto_pad: str | None = None, dilations: Sequence[int] | None = None, group: int | None = None,
        kernel_shape: Sequence[int] | None = None, pads: Sequence[int] | None = None,
        strides: Sequence[int] | None = None) -> Value:
    """QLinearConv, by default with auto_pad='NOTSET', group=1."""
    return apply("QLinearConv", [x, x_scale, x_zero_point, w, w_scale, w_zero_point, y_scale, y_zero_point,
        b], {"auto_pad": auto_pad, "dilations": dilations, "group": group, "kernel_shape": kernel_shape,
        "pads": pads, "strides": strides})[0]

def qlinear_matmul(a: Argument, a_scale: Argument, a_zero_point: Argument, b: Argument, b_scale: Argument,
        b_zero_point: Argument, y_scale: Argument, y_zero_point: Argument) -> Value:
    """QLinearMatMul."""
    return apply("QLinearMatMul", [a, a_scale, a_zero_point, b, b_scale, b_zero_point, y_scale,
        y_zero_point])[0]

def quantize_linear(x: Argument, y_scale: Argument, y_zero_point: Argument | None = None, *,
        axis: int | None = None, block_size: int | None = None, output_dtype: DTypeLike | None = None,
        precision: DTypeLike | None = None, saturate: int | None = None) -> Value:
    """QuantizeLinear, by default with axis=1, block_size=0, output_dtype=0, precision=0, saturate=1."""
    return apply("QuantizeLinear", [x, y_scale, y_zero_point], {"axis": axis, "block_size": block_size,
        "output_dtype": output_dtype, "precision": precision, "saturate": saturate})[0]

def random_normal(builder: Builder, shape: Sequence[int], *, dtype: DTypeLike | None = None,
        mean: float | None = None, scale: float | None = None, seed: float | None = None) -> Value:
    """RandomNormal, by default with dtype=1, mean=0, scale=1."""
    return apply("RandomNormal", [], {"dtype": dtype, "mean": mean, "scale": scale, "seed": seed,
        "shape": shape}, builder=builder)[0]

def random_normal_like(input: Argument, *, dtype: DTypeLike | None = None, mean: float | None = None,
        scale: float | None = None, seed: float | None = None) -> Value:
    """RandomNormalLike, by default with mean=0, scale=1."""
    return apply("RandomNormalLike", [input], {"dtype": dtype, "mean": mean, "scale": scale, "seed": seed})[0]

def random_uniform(builder: Builder, shape: Sequence[int], *, dtype: DTypeLike | None = None,
        high: float | None = None, low: float | None = None, seed: float | None = None) -> Value:
    """RandomUniform, by default with dtype=1, high=1, low=0."""
    return apply("RandomUniform", [], {"dtype": dtype, "high": high, "low": low, "seed": seed,
        "shape": shape}, builder=builder)[0]

def random_uniform_like(input: Argument, *, dtype: DTypeLike | None = None, high: float | None = None,
        low: float | None = None, seed: float | None = None) -> Value:
    """RandomUniformLike, by default with high=1, low=0."""
    return apply("RandomUniformLike", [input], {"dtype": dtype, "high": high, "low": low, "seed": seed})[0]

def range(start: Argument, limit: Argument, delta: Argument, *, stash_type: DTypeLike | None = None) -> Value:
    """Range, by default with stash_type=1."""
    return apply("Range", [start, limit, delta], {"stash_type": stash_type})[0]

def reciprocal(x: Argument) -> Value:
    """Reciprocal."""
    return apply("Reciprocal", [x])[0]

def reduce_l1(data: Argument, axes: Argument | None = None, *, keepdims: int | None = None,
        noop_with_empty_axes: int | None = None) -> Value:
    """ReduceL1, by default with keepdims=1, noop_with_empty_axes=0."""
    return apply("ReduceL1", [data, axes], {"keepdims": keepdims,
        "noop_with_empty_axes": noop_with_empty_axes})[0]

def reduce_l2(data: Argument, axes: Argument | None = None, *, keepdims: int | None = None,
        noop_with_empty_axes: int | None = None) -> Value:
    """ReduceL2, by default with keepdims=1, noop_with_empty_axes=0."""
    return apply("ReduceL2", [data, axes], {"keepdims": keepdims,
        "noop_with_empty_axes": noop_with_empty_axes})[0]

def reduce_log_sum(data: Argument, axes: Argument | None = None, *, keepdims: int | None = None,
        noop_with_empty_axes: int | None = None) -> Value:
    """ReduceLogSum, by default with keepdims=1, noop_with_empty_axes=0."""
    return apply("ReduceLogSum", [data, axes], {"keepdims": keepdims,
        "noop_with_empty_axes": noop_with_empty_axes})[0]

def reduce_log_sum_exp(data: Argument, axes: Argument | None = None, *, keepdims: int | None = None,
        noop_with_empty_axes: int | None = None) -> Value:
    """ReduceLogSumExp, by default with keepdims=1, noop_with_empty_axes=0."""
    return apply("ReduceLogSumExp", [data, axes], {"keepdims": keepdims,
        "noop_with_empty_axes": noop_with_empty_axes})[0]

def reduce_max(data: Argument, axes: Argument | None = None, *, keepdims: int | None = None,
        noop_with_empty_axes: int | None = None) -> Value:
    """ReduceMax, by default with keepdims=1, noop_with_empty_axes=0."""
    return apply("ReduceMax", [data, axes], {"keepdims": keepdims,
        "noop_with_empty_axes": noop_with_empty_axes})[0]

def reduce_mean(data: Argument, axes: Argument | None = None, *, keepdims: int | None = None,
        noop_with_empty_axes: int | None = None) -> Value:
    """ReduceMean, by default with keepdims=1, noop_with_empty_axes=0."""
    return apply("ReduceMean", [data, axes], {"keepdims": keepdims,
        "noop_with_empty_axes": noop_with_empty_axes})[0]

def reduce_min(data: Argument, axes: Argument | None = None, *, keepdims: int | None = None,
        noop_with_empty_axes: int | None = None) -> Value:
    """ReduceMin, by default with keepdims=1, noop_with_empty_axes=0."""
    return apply("ReduceMin", [data, axes], {"keepdims": keepdims,
        "noop_with_empty_axes": noop_with_empty_axes})[0]

def reduce_prod(data: Argument, axes: Argument | None = None, *, keepdims: int | None = None,
        noop_with_empty_axes: int | None = None) -> Value:
    """ReduceProd, by default with keepdims=1, noop_with_empty_axes=0."""
    return apply("ReduceProd", [data, axes], {"keepdims": keepdims,
        "noop_with_empty_axes": noop_with_empty_axes})[0]

def reduce_sum(data: Argument, axes: Argument | None = None, *, keepdims: int | None = None,
        noop_with_empty_axes: int | None = None) -> Value:
    """ReduceSum, by default with keepdims=1, noop_with_empty_axes=0."""
    return apply("ReduceSum", [data, axes], {"keepdims": keepdims,
        "noop_with_empty_axes": noop_with_empty_axes})[0]

def reduce_sum_square(data: Argument, axes: Argument | None = None, *, keepdims: int | None = None,
        noop_with_empty_axes: int | None = None) -> Value:
    """ReduceSumSquare, by default with keepdims=1, noop_with_empty_axes=0."""
    return apply("ReduceSumSquare", [data, axes], {"keepdims": keepdims,
        "noop_with_empty_axes": noop_with_empty_axes})[0]

def regex_full_match(x: Argument, *, pattern: str | None = None) -> Value:
    """RegexFullMatch."""
    return apply("RegexFullMatch", [x], {"pattern": pattern})[0]

def relu(x: Argument) -> Value:
    """Relu."""
    return apply("Relu", [x])[0]

def reshape(data: Argument, shape: Argument, *, allowzero: int | None = None) -> Value:
    """Reshape, by default with allowzero=0."""
    return apply("Reshape", [data, shape], {"allowzero": allowzero})[0]

def resize(x: Argument, roi: Argument | None = None, scales: Argument | None = None,
        sizes: Argument | None = None, *, antialias: int | None = None, axes: Sequence[int] | None = None,
        coordinate_transformation_mode: str | None = None, cubic_coeff_a: float | None = None,
        exclude_outside: int | None = None, extrapolation_value: float | None = None,
        keep_aspect_ratio_policy: str | None = None, mode: str | None = None,
        nearest_mode: str | None = None) -> Value:
    """Resize, by default with antialias=0, coordinate_transformation_mode='half_pixel', cubic_coeff_a=-0.75,
    exclude_outside=0, extrapolation_value=0, keep_aspect_ratio_policy='stretch', mode='nearest',
    nearest_mode='round_prefer_floor'."""
    return apply("Resize", [x, roi, scales, sizes], {"antialias": antialias, "axes": axes,
        "coordinate_transformation_mode": coordinate_transformation_mode, "cubic_coeff_a": cubic_coeff_a,
        "exclude_outside": exclude_outside, "extrapolation_value": extrapolation_value,
        "keep_aspect_ratio_policy": keep_aspect_ratio_policy, "mode": mode, "nearest_mode": nearest_mode})[0]

def reverse_sequence(input: Argument, sequence_lens: Argument, *, batch_axis: int | None = None,
        time_axis: int | None = None) -> Value:
    """ReverseSequence, by default with batch_axis=1, time_axis=0."""
    return apply("ReverseSequence", [input, sequence_lens], {"batch_axis": batch_axis,
        "time_axis": time_axis})[0]

def rms_normalization(x: Argument, scale: Argument, *, axis: int | None = None, epsilon: float | None = None,
        stash_type: DTypeLike | None = None) -> Value:
    """RMSNormalization, by default with axis=-1, epsilon=1e-05, stash_type=1."""
    return apply("RMSNormalization", [x, scale], {"axis": axis, "epsilon": epsilon,
        "stash_type": stash_type})[0]

class RNNResult(NamedTuple):
    y: Value
    y_h: Value

def rnn(x: Argument, w: Argument, r: Argument, b: Argument | None = None,
        sequence_lens: Argument | None = None, initial_h: Argument | None = None, *,
        activation_alpha: Sequence[float] | None = None, activation_beta: Sequence[float] | None = None,
        activations: Sequence[str] | None = None, clip: float | None = None, direction: str | None = None,
        hidden_size: int | None = None, layout: int | None = None) -> RNNResult:
    """RNN, by default with activations=['Tanh', 'Tanh'], direction='forward', layout=0."""
    return RNNResult(*apply("RNN", [x, w, r, b, sequence_lens, initial_h],
        {"activation_alpha": activation_alpha, "activation_beta": activation_beta, "activations": activations,
        "clip": clip, "direction": direction, "hidden_size": hidden_size, "layout": layout}, outputs=2))

def roi_align(x: Argument, rois: Argument, batch_indices: Argument, *,
        coordinate_transformation_mode: str | None = None, mode: str | None = None,
        output_height: int | None = None, output_width: int | None = None, sampling_ratio: int | None = None,
        spatial_scale: float | None = None) -> Value:
    """RoiAlign, by default with coordinate_transformation_mode='half_pixel', mode='avg', output_height=1,
    output_width=1, sampling_ratio=0, spatial_scale=1."""
    return apply("RoiAlign", [x, rois, batch_indices],
        {"coordinate_transformation_mode": coordinate_transformation_mode, "mode": mode,
        "output_height": output_height, "output_width": output_width, "sampling_ratio": sampling_ratio,
        "spatial_scale": spatial_scale})[0]

def rotary_embedding(x: Argument, cos_cache: Argument, sin_cache: Argument,
        position_ids: Argument | None = None, *, interleaved: int | None = None, num_heads: int | None = None,
        rotary_embedding_dim: int | None = None) -> Value:
    """RotaryEmbedding, by default with interleaved=0, rotary_embedding_dim=0."""
    return apply("RotaryEmbedding", [x, cos_cache, sin_cache, position_ids], {"interleaved": interleaved,
        "num_heads": num_heads, "rotary_embedding_dim": rotary_embedding_dim})[0]

def round(x: Argument) -> Value:
    """Round."""
    return apply("Round", [x])[0]
