"""Written by scripts/generate_ops.py: run `make operators` rather than edit it."""

from collections.abc import Sequence
from typing import NamedTuple

from tensorgraft._native import Builder, Value, apply
from tensorgraft.ops._arguments import Argument, Array, DTypeLike, several

# fmt: off
__all__ = ["abs", "acos", "acosh", "adagrad", "adam", "add", "affine_grid", "and_", "argmax", "argmin",
    "array_feature_extractor", "asin", "asinh", "atan", "atanh", "attention", "average_pool",
    "batch_normalization", "bernoulli", "binarizer", "bit_cast", "bit_shift", "bitwise_and", "bitwise_not",
    "bitwise_or", "bitwise_xor", "blackman_window", "cast", "cast_like", "category_mapper",
    "causal_conv_with_state", "ceil", "celu", "center_crop_pad", "clip", "col2im", "compress", "concat",
    "concat_from_sequence", "constant", "constant_of_shape", "conv", "conv_integer", "conv_transpose", "cos",
    "cosh", "cumprod", "cumsum", "deform_conv", "depth_to_space", "dequantize_linear", "dequantize_packed",
    "det", "dft", "div", "dropout", "dynamic_quantize_linear"]

def abs(x: Argument) -> Value:
    """Abs."""
    return apply("Abs", [x])[0]

def acos(input: Argument) -> Value:
    """Acos."""
    return apply("Acos", [input])[0]

def acosh(input: Argument) -> Value:
    """Acosh."""
    return apply("Acosh", [input])[0]

def adagrad(r: Argument, t: Argument, inputs: Sequence[Argument], outputs: int, *,
        decay_factor: float | None = None, epsilon: float | None = None,
        norm_coefficient: float | None = None) -> list[Value]:
    """ai.onnx.preview.training.Adagrad, by default with decay_factor=0, epsilon=1e-06, norm_coefficient=0."""
    return apply("Adagrad", [r, t, *several(inputs)], {"decay_factor": decay_factor, "epsilon": epsilon,
        "norm_coefficient": norm_coefficient}, outputs=outputs, domain="ai.onnx.preview.training")

def adam(r: Argument, t: Argument, inputs: Sequence[Argument], outputs: int, *, alpha: float | None = None,
        beta: float | None = None, epsilon: float | None = None, norm_coefficient: float | None = None,
        norm_coefficient_post: float | None = None) -> list[Value]:
    """ai.onnx.preview.training.Adam, by default with alpha=0.9, beta=0.999, epsilon=1e-06,
    norm_coefficient=0, norm_coefficient_post=0."""
    return apply("Adam", [r, t, *several(inputs)], {"alpha": alpha, "beta": beta, "epsilon": epsilon,
        "norm_coefficient": norm_coefficient, "norm_coefficient_post": norm_coefficient_post},
        outputs=outputs, domain="ai.onnx.preview.training")

def add(a: Argument, b: Argument) -> Value:
    """Add."""
    return apply("Add", [a, b])[0]

def affine_grid(theta: Argument, size: Argument, *, align_corners: int | None = None) -> Value:
    """AffineGrid, by default with align_corners=0."""
    return apply("AffineGrid", [theta, size], {"align_corners": align_corners})[0]

def and_(a: Argument, b: Argument) -> Value:
    """And."""
    return apply("And", [a, b])[0]

def argmax(data: Argument, *, axis: int | None = None, keepdims: int | None = None,
        select_last_index: int | None = None) -> Value:
    """ArgMax, by default with axis=0, keepdims=1, select_last_index=0."""
    return apply("ArgMax", [data], {"axis": axis, "keepdims": keepdims,
        "select_last_index": select_last_index})[0]

def argmin(data: Argument, *, axis: int | None = None, keepdims: int | None = None,
        select_last_index: int | None = None) -> Value:
    """ArgMin, by default with axis=0, keepdims=1, select_last_index=0."""
    return apply("ArgMin", [data], {"axis": axis, "keepdims": keepdims,
        "select_last_index": select_last_index})[0]

def array_feature_extractor(x: Argument, y: Argument) -> Value:
    """ai.onnx.ml.ArrayFeatureExtractor."""
    return apply("ArrayFeatureExtractor", [x, y], domain="ai.onnx.ml")[0]

def asin(input: Argument) -> Value:
    """Asin."""
    return apply("Asin", [input])[0]

def asinh(input: Argument) -> Value:
    """Asinh."""
    return apply("Asinh", [input])[0]

def atan(input: Argument) -> Value:
    """Atan."""
    return apply("Atan", [input])[0]

def atanh(input: Argument) -> Value:
    """Atanh."""
    return apply("Atanh", [input])[0]

def attention(q: Argument, k: Argument, v: Argument, attn_mask: Argument | None = None,
        past_key: Argument | None = None, past_value: Argument | None = None,
        nonpad_kv_seqlen: Argument | None = None, *, is_causal: int | None = None,
        kv_num_heads: int | None = None, left_window_size: int | None = None, q_num_heads: int | None = None,
        qk_matmul_output_mode: int | None = None, right_window_size: int | None = None,
        scale: float | None = None, softcap: float | None = None,
        softmax_precision: DTypeLike | None = None) -> Value:
    """Attention, by default with is_causal=0, left_window_size=-1, qk_matmul_output_mode=0,
    right_window_size=-1, softcap=0."""
    return apply("Attention", [q, k, v, attn_mask, past_key, past_value, nonpad_kv_seqlen],
        {"is_causal": is_causal, "kv_num_heads": kv_num_heads, "left_window_size": left_window_size,
        "q_num_heads": q_num_heads, "qk_matmul_output_mode": qk_matmul_output_mode,
        "right_window_size": right_window_size, "scale": scale, "softcap": softcap,
        "softmax_precision": softmax_precision})[0]

def average_pool(x: Argument, kernel_shape: Sequence[int], *, auto_pad: str | None = None,
        ceil_mode: int | None = None, count_include_pad: int | None = None,
        dilations: Sequence[int] | None = None, pads: Sequence[int] | None = None,
        strides: Sequence[int] | None = None) -> Value:
    """AveragePool, by default with auto_pad='NOTSET', ceil_mode=0, count_include_pad=0."""
    return apply("AveragePool", [x], {"auto_pad": auto_pad, "ceil_mode": ceil_mode,
        "count_include_pad": count_include_pad, "dilations": dilations, "kernel_shape": kernel_shape,
        "pads": pads, "strides": strides})[0]

def batch_normalization(x: Argument, scale: Argument, b: Argument, input_mean: Argument, input_var: Argument,
        *, epsilon: float | None = None, momentum: float | None = None,
        training_mode: int | None = None) -> Value:
    """BatchNormalization, by default with epsilon=1e-05, momentum=0.9, training_mode=0."""
    return apply("BatchNormalization", [x, scale, b, input_mean, input_var], {"epsilon": epsilon,
        "momentum": momentum, "training_mode": training_mode})[0]

def bernoulli(input: Argument, *, dtype: DTypeLike | None = None, seed: float | None = None) -> Value:
    """Bernoulli."""
    return apply("Bernoulli", [input], {"dtype": dtype, "seed": seed})[0]

def binarizer(x: Argument, *, threshold: float | None = None) -> Value:
    """ai.onnx.ml.Binarizer, by default with threshold=0."""
    return apply("Binarizer", [x], {"threshold": threshold}, domain="ai.onnx.ml")[0]

def bit_cast(input: Argument, to: DTypeLike) -> Value:
    """BitCast."""
    return apply("BitCast", [input], {"to": to})[0]

def bit_shift(x: Argument, y: Argument, direction: str) -> Value:
    """BitShift."""
    return apply("BitShift", [x, y], {"direction": direction})[0]

def bitwise_and(a: Argument, b: Argument) -> Value:
    """BitwiseAnd."""
    return apply("BitwiseAnd", [a, b])[0]

def bitwise_not(x: Argument) -> Value:
    """BitwiseNot."""
    return apply("BitwiseNot", [x])[0]

def bitwise_or(a: Argument, b: Argument) -> Value:
    """BitwiseOr."""
    return apply("BitwiseOr", [a, b])[0]

def bitwise_xor(a: Argument, b: Argument) -> Value:
    """BitwiseXor."""
    return apply("BitwiseXor", [a, b])[0]

def blackman_window(size: Argument, *, output_datatype: DTypeLike | None = None,
        periodic: int | None = None) -> Value:
    """BlackmanWindow, by default with output_datatype=1, periodic=1."""
    return apply("BlackmanWindow", [size], {"output_datatype": output_datatype, "periodic": periodic})[0]

def cast(input: Argument, to: DTypeLike, *, round_mode: str | None = None,
        saturate: int | None = None) -> Value:
    """Cast, by default with round_mode='up', saturate=1."""
    return apply("Cast", [input], {"round_mode": round_mode, "saturate": saturate, "to": to})[0]

def cast_like(input: Argument, target_type: Argument, *, round_mode: str | None = None,
        saturate: int | None = None) -> Value:
    """CastLike, by default with round_mode='up', saturate=1."""
    return apply("CastLike", [input, target_type], {"round_mode": round_mode, "saturate": saturate})[0]

def category_mapper(x: Argument, *, cats_int64s: Sequence[int] | None = None,
        cats_strings: Sequence[str] | None = None, default_int64: int | None = None,
        default_string: str | None = None) -> Value:
    """ai.onnx.ml.CategoryMapper, by default with default_int64=-1, default_string='_Unused'."""
    return apply("CategoryMapper", [x], {"cats_int64s": cats_int64s, "cats_strings": cats_strings,
        "default_int64": default_int64, "default_string": default_string}, domain="ai.onnx.ml")[0]

class CausalConvWithStateResult(NamedTuple):
    output: Value
    present_state: Value

def causal_conv_with_state(input: Argument, weight: Argument, bias: Argument | None = None,
        past_state: Argument | None = None, *, activation: str | None = None,
        dilation: int | None = None) -> CausalConvWithStateResult:
    """CausalConvWithState, by default with activation='none', dilation=1."""
    return CausalConvWithStateResult(*apply("CausalConvWithState", [input, weight, bias, past_state],
        {"activation": activation, "dilation": dilation}, outputs=2))

def ceil(x: Argument) -> Value:
    """Ceil."""
    return apply("Ceil", [x])[0]

def celu(x: Argument, *, alpha: float | None = None) -> Value:
    """Celu, by default with alpha=1."""
    return apply("Celu", [x], {"alpha": alpha})[0]

def center_crop_pad(input_data: Argument, shape: Argument, *, axes: Sequence[int] | None = None) -> Value:
    """CenterCropPad."""
    return apply("CenterCropPad", [input_data, shape], {"axes": axes})[0]

def clip(input: Argument, min: Argument | None = None, max: Argument | None = None) -> Value:
    """Clip."""
    return apply("Clip", [input, min, max])[0]

def col2im(input: Argument, image_shape: Argument, block_shape: Argument, *,
        dilations: Sequence[int] | None = None, pads: Sequence[int] | None = None,
        strides: Sequence[int] | None = None) -> Value:
    """Col2Im."""
    return apply("Col2Im", [input, image_shape, block_shape], {"dilations": dilations, "pads": pads,
        "strides": strides})[0]

def compress(input: Argument, condition: Argument, *, axis: int | None = None) -> Value:
    """Compress."""
    return apply("Compress", [input, condition], {"axis": axis})[0]

def concat(inputs: Sequence[Argument], axis: int) -> Value:
    """Concat."""
    return apply("Concat", [*several(inputs)], {"axis": axis})[0]

def concat_from_sequence(input_sequence: Argument, axis: int, *, new_axis: int | None = None) -> Value:
    """ConcatFromSequence, by default with new_axis=0."""
    return apply("ConcatFromSequence", [input_sequence], {"axis": axis, "new_axis": new_axis})[0]

def constant(builder: Builder, *, value: Array | None = None, value_float: float | None = None,
        value_floats: Sequence[float] | None = None, value_int: int | None = None,
        value_ints: Sequence[int] | None = None, value_string: str | None = None,
        value_strings: Sequence[str] | None = None) -> Value:
    """Constant."""
    return apply("Constant", [], {"value": value, "value_float": value_float, "value_floats": value_floats,
        "value_int": value_int, "value_ints": value_ints, "value_string": value_string,
        "value_strings": value_strings}, builder=builder)[0]

def constant_of_shape(input: Argument, *, value: Array | None = None) -> Value:
    """ConstantOfShape."""
    return apply("ConstantOfShape", [input], {"value": value})[0]

def conv(x: Argument, w: Argument, b: Argument | None = None, *, auto_pad: str | None = None,
        dilations: Sequence[int] | None = None, group: int | None = None,
        kernel_shape: Sequence[int] | None = None, pads: Sequence[int] | None = None,
        strides: Sequence[int] | None = None) -> Value:
    """Conv, by default with auto_pad='NOTSET', group=1."""
    return apply("Conv", [x, w, b], {"auto_pad": auto_pad, "dilations": dilations, "group": group,
        "kernel_shape": kernel_shape, "pads": pads, "strides": strides})[0]

def conv_integer(x: Argument, w: Argument, x_zero_point: Argument | None = None,
        w_zero_point: Argument | None = None, *, auto_pad: str | None = None,
        dilations: Sequence[int] | None = None, group: int | None = None,
        kernel_shape: Sequence[int] | None = None, pads: Sequence[int] | None = None,
        strides: Sequence[int] | None = None) -> Value:
    """ConvInteger, by default with auto_pad='NOTSET', group=1."""
    return apply("ConvInteger", [x, w, x_zero_point, w_zero_point], {"auto_pad": auto_pad,
        "dilations": dilations, "group": group, "kernel_shape": kernel_shape, "pads": pads,
        "strides": strides})[0]

def conv_transpose(x: Argument, w: Argument, b: Argument | None = None, *, auto_pad: str | None = None,
        dilations: Sequence[int] | None = None, group: int | None = None,
        kernel_shape: Sequence[int] | None = None, output_padding: Sequence[int] | None = None,
        output_shape: Sequence[int] | None = None, pads: Sequence[int] | None = None,
        strides: Sequence[int] | None = None) -> Value:
    """ConvTranspose, by default with auto_pad='NOTSET', group=1."""
    return apply("ConvTranspose", [x, w, b], {"auto_pad": auto_pad, "dilations": dilations, "group": group,
        "kernel_shape": kernel_shape, "output_padding": output_padding, "output_shape": output_shape,
        "pads": pads, "strides": strides})[0]

def cos(input: Argument) -> Value:
    """Cos."""
    return apply("Cos", [input])[0]

def cosh(input: Argument) -> Value:
    """Cosh."""
    return apply("Cosh", [input])[0]

def cumprod(x: Argument, axis: Argument, *, exclusive: int | None = None,
        reverse: int | None = None) -> Value:
    """CumProd, by default with exclusive=0, reverse=0."""
    return apply("CumProd", [x, axis], {"exclusive": exclusive, "reverse": reverse})[0]

def cumsum(x: Argument, axis: Argument, *, exclusive: int | None = None, reverse: int | None = None) -> Value:
    """CumSum, by default with exclusive=0, reverse=0."""
    return apply("CumSum", [x, axis], {"exclusive": exclusive, "reverse": reverse})[0]

def deform_conv(x: Argument, w: Argument, offset: Argument, b: Argument | None = None,
        mask: Argument | None = None, *, dilations: Sequence[int] | None = None, group: int | None = None,
        kernel_shape: Sequence[int] | None = None, offset_group: int | None = None,
        pads: Sequence[int] | None = None, strides: Sequence[int] | None = None) -> Value:
    """DeformConv, by default with group=1, offset_group=1."""
    return apply("DeformConv", [x, w, offset, b, mask], {"dilations": dilations, "group": group,
        "kernel_shape": kernel_shape, "offset_group": offset_group, "pads": pads, "strides": strides})[0]

def depth_to_space(input: Argument, blocksize: int, *, mode: str | None = None) -> Value:
    """DepthToSpace, by default with mode='DCR'."""
    return apply("DepthToSpace", [input], {"blocksize": blocksize, "mode": mode})[0]

def dequantize_linear(x: Argument, x_scale: Argument, x_zero_point: Argument | None = None, *,
        axis: int | None = None, block_size: int | None = None,
        output_dtype: DTypeLike | None = None) -> Value:
    """DequantizeLinear, by default with axis=1, block_size=0, output_dtype=0."""
    return apply("DequantizeLinear", [x, x_scale, x_zero_point], {"axis": axis, "block_size": block_size,
        "output_dtype": output_dtype})[0]

def dequantize_packed(x: Argument, *, format: str, output_dtype: DTypeLike | None = None,
        shape: Sequence[int]) -> Value:
    """DequantizePacked, by default with output_dtype=1."""
    return apply("DequantizePacked", [x], {"format": format, "output_dtype": output_dtype, "shape": shape})[0]

def det(x: Argument) -> Value:
    """Det."""
    return apply("Det", [x])[0]

def dft(input: Argument, dft_length: Argument | None = None, axis: Argument | None = None, *,
        inverse: int | None = None, onesided: int | None = None) -> Value:
    """DFT, by default with inverse=0, onesided=0."""
    return apply("DFT", [input, dft_length, axis], {"inverse": inverse, "onesided": onesided})[0]

def div(a: Argument, b: Argument) -> Value:
    """Div."""
    return apply("Div", [a, b])[0]

def dropout(data: Argument, ratio: Argument | None = None, training_mode: Argument | None = None, *,
        seed: int | None = None) -> Value:
    """Dropout."""
    return apply("Dropout", [data, ratio, training_mode], {"seed": seed})[0]

class DynamicQuantizeLinearResult(NamedTuple):
    y: Value
    y_scale: Value
    y_zero_point: Value

def dynamic_quantize_linear(x: Argument) -> DynamicQuantizeLinearResult:
    """DynamicQuantizeLinear."""
    return DynamicQuantizeLinearResult(*apply("DynamicQuantizeLinear", [x], outputs=3))
