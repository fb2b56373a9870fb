"""Written by scripts/generate_ops.py: run `make operators` rather than edit it."""

from collections.abc import Sequence
from typing import NamedTuple

from tensorgraft._native import Value, apply
from tensorgraft.ops._arguments import Argument, Array, DTypeLike, several

# fmt: off
__all__ = ["einsum", "elu", "equal", "erf", "exp", "expand", "expm1", "eye_like", "flatten", "flex_attention",
    "floor", "gather", "gather_elements", "gather_nd", "geglu", "gelu", "gemm", "global_average_pool",
    "global_lp_pool", "global_max_pool", "greater", "greater_or_equal", "grid_sample", "group_normalization",
    "grouped_matmul", "gru", "hamming_window", "hann_window", "hard_sigmoid", "hard_swish", "hardmax",
    "identity", "imputer", "instance_normalization", "is_inf", "is_nan", "label_encoder",
    "layer_normalization", "leaky_relu", "less", "less_or_equal", "linear_attention", "linear_classifier",
    "linear_regressor", "log", "log1p", "log_cumsum_exp", "log_softmax", "lp_normalization", "lp_pool", "lrn",
    "lstm"]

def einsum(inputs: Sequence[Argument], equation: str) -> Value:
    """Einsum."""
    return apply("Einsum", [*several(inputs)], {"equation": equation})[0]

def elu(x: Argument, *, alpha: float | None = None) -> Value:
    """Elu, by default with alpha=1."""
    return apply("Elu", [x], {"alpha": alpha})[0]

def equal(a: Argument, b: Argument) -> Value:
    """Equal."""
    return apply("Equal", [a, b])[0]

def erf(input: Argument) -> Value:
    """Erf."""
    return apply("Erf", [input])[0]

def exp(input: Argument) -> Value:
    """Exp."""
    return apply("Exp", [input])[0]

def expand(input: Argument, shape: Argument) -> Value:
    """Expand."""
    return apply("Expand", [input, shape])[0]

def expm1(input: Argument) -> Value:
    """Expm1."""
    return apply("Expm1", [input])[0]

def eye_like(input: Argument, *, dtype: DTypeLike | None = None, k: int | None = None) -> Value:
    """EyeLike, by default with k=0."""
    return apply("EyeLike", [input], {"dtype": dtype, "k": k})[0]

def flatten(input: Argument, *, axis: int | None = None) -> Value:
    """Flatten, by default with axis=1."""
    return apply("Flatten", [input], {"axis": axis})[0]

def flex_attention(q: Argument, k: Argument, v: Argument, *, scale: float | None = None,
        softmax_precision: DTypeLike | None = None) -> Value:
    """ai.onnx.preview.FlexAttention."""
    return apply("FlexAttention", [q, k, v], {"scale": scale, "softmax_precision": softmax_precision},
        domain="ai.onnx.preview")[0]

def floor(x: Argument) -> Value:
    """Floor."""
    return apply("Floor", [x])[0]

def gather(data: Argument, indices: Argument, *, axis: int | None = None) -> Value:
    """Gather, by default with axis=0."""
    return apply("Gather", [data, indices], {"axis": axis})[0]

def gather_elements(data: Argument, indices: Argument, *, axis: int | None = None) -> Value:
    """GatherElements, by default with axis=0."""
    return apply("GatherElements", [data, indices], {"axis": axis})[0]

def gather_nd(data: Argument, indices: Argument, *, batch_dims: int | None = None) -> Value:
    """GatherND, by default with batch_dims=0."""
    return apply("GatherND", [data, indices], {"batch_dims": batch_dims})[0]

def geglu(a: Argument, b: Argument, *, approximate: str | None = None) -> Value:
    """GeGLU, by default with approximate='none'."""
    return apply("GeGLU", [a, b], {"approximate": approximate})[0]

def gelu(x: Argument, *, approximate: str | None = None) -> Value:
    """Gelu, by default with approximate='none'."""
    return apply("Gelu", [x], {"approximate": approximate})[0]

def gemm(a: Argument, b: Argument, c: Argument | None = None, *, alpha: float | None = None,
        beta: float | None = None, trans_a: int | None = None, trans_b: int | None = None) -> Value:
    """Gemm, by default with alpha=1, beta=1, transA=0, transB=0."""
    return apply("Gemm", [a, b, c], {"alpha": alpha, "beta": beta, "transA": trans_a, "transB": trans_b})[0]

def global_average_pool(x: Argument) -> Value:
    """GlobalAveragePool."""
    return apply("GlobalAveragePool", [x])[0]

def global_lp_pool(x: Argument, *, p: int | None = None) -> Value:
    """GlobalLpPool, by default with p=2."""
    return apply("GlobalLpPool", [x], {"p": p})[0]

def global_max_pool(x: Argument) -> Value:
    """GlobalMaxPool."""
    return apply("GlobalMaxPool", [x])[0]

def greater(a: Argument, b: Argument) -> Value:
    """Greater."""
    return apply("Greater", [a, b])[0]

def greater_or_equal(a: Argument, b: Argument) -> Value:
    """GreaterOrEqual."""
    return apply("GreaterOrEqual", [a, b])[0]

def grid_sample(x: Argument, grid: Argument, *, align_corners: int | None = None, mode: str | None = None,
        padding_mode: str | None = None) -> Value:
    """GridSample, by default with align_corners=0, mode='linear', padding_mode='zeros'."""
    return apply("GridSample", [x, grid], {"align_corners": align_corners, "mode": mode,
        "padding_mode": padding_mode})[0]

def group_normalization(x: Argument, scale: Argument, bias: Argument, num_groups: int, *,
        epsilon: float | None = None, stash_type: DTypeLike | None = None) -> Value:
    """GroupNormalization, by default with epsilon=1e-05, stash_type=1."""
    return apply("GroupNormalization", [x, scale, bias], {"epsilon": epsilon, "num_groups": num_groups,
        "stash_type": stash_type})[0]

def grouped_matmul(input: Argument, weights: Argument, group_indices: Argument, bias: Argument | None = None,
        *, trans_b: int | None = None) -> Value:
    """GroupedMatMul, by default with transB=0."""
    return apply("GroupedMatMul", [input, weights, group_indices, bias], {"transB": trans_b})[0]

class GRUResult(NamedTuple):
    y: Value
    y_h: Value

def gru(x: Argument, w: Argument, r: Argument, b: Argument | None = None,
        sequence_lens: Argument | None = None, initial_h: Argument | None = None, *,
        activation_alpha: Sequence[float] | None = None, activation_beta: Sequence[float] | None = None,
        activations: Sequence[str] | None = None, clip: float | None = None, direction: str | None = None,
        hidden_size: int | None = None, layout: int | None = None,
        linear_before_reset: int | None = None) -> GRUResult:
    """GRU, by default with direction='forward', layout=0, linear_before_reset=0."""
    return GRUResult(*apply("GRU", [x, w, r, b, sequence_lens, initial_h],
        {"activation_alpha": activation_alpha, "activation_beta": activation_beta, "activations": activations,
        "clip": clip, "direction": direction, "hidden_size": hidden_size, "layout": layout,
        "linear_before_reset": linear_before_reset}, outputs=2))

def hamming_window(size: Argument, *, alpha: float | None = None, beta: float | None = None,
        output_datatype: DTypeLike | None = None, periodic: int | None = None) -> Value:
    """HammingWindow, by default with alpha=0.54, beta=0.46, output_datatype=1, periodic=1."""
    return apply("HammingWindow", [size], {"alpha": alpha, "beta": beta, "output_datatype": output_datatype,
        "periodic": periodic})[0]

def hann_window(size: Argument, *, output_datatype: DTypeLike | None = None,
        periodic: int | None = None) -> Value:
    """HannWindow, by default with output_datatype=1, periodic=1."""
    return apply("HannWindow", [size], {"output_datatype": output_datatype, "periodic": periodic})[0]

def hard_sigmoid(x: Argument, *, alpha: float | None = None, beta: float | None = None) -> Value:
    """HardSigmoid, by default with alpha=0.2, beta=0.5."""
    return apply("HardSigmoid", [x], {"alpha": alpha, "beta": beta})[0]

def hard_swish(x: Argument) -> Value:
    """HardSwish."""
    return apply("HardSwish", [x])[0]

def hardmax(input: Argument, *, axis: int | None = None) -> Value:
    """Hardmax, by default with axis=-1."""
    return apply("Hardmax", [input], {"axis": axis})[0]

def identity(input: Argument) -> Value:
    """Identity."""
    return apply("Identity", [input])[0]

def imputer(x: Argument, *, imputed_value_floats: Sequence[float] | None = None,
        imputed_value_int64s: Sequence[int] | None = None, replaced_value_float: float | None = None,
        replaced_value_int64: int | None = None) -> Value:
    """ai.onnx.ml.Imputer, by default with replaced_value_float=0, replaced_value_int64=0."""
    return apply("Imputer", [x], {"imputed_value_floats": imputed_value_floats,
        "imputed_value_int64s": imputed_value_int64s, "replaced_value_float": replaced_value_float,
        "replaced_value_int64": replaced_value_int64}, domain="ai.onnx.ml")[0]

def instance_normalization(input: Argument, scale: Argument, b: Argument, *,
        epsilon: float | None = None) -> Value:
    """InstanceNormalization, by default with epsilon=1e-05."""
    return apply("InstanceNormalization", [input, scale, b], {"epsilon": epsilon})[0]

def is_inf(x: Argument, *, detect_negative: int | None = None, detect_positive: int | None = None) -> Value:
    """IsInf, by default with detect_negative=1, detect_positive=1."""
    return apply("IsInf", [x], {"detect_negative": detect_negative, "detect_positive": detect_positive})[0]

def is_nan(x: Argument) -> Value:
    """IsNaN."""
    return apply("IsNaN", [x])[0]

def label_encoder(x: Argument, *, default_float: float | None = None, default_int64: int | None = None,
        default_string: str | None = None, default_tensor: Array | None = None,
        keys_floats: Sequence[float] | None = None, keys_int64s: Sequence[int] | None = None,
        keys_strings: Sequence[str] | None = None, keys_tensor: Array | None = None,
        values_floats: Sequence[float] | None = None, values_int64s: Sequence[int] | None = None,
        values_strings: Sequence[str] | None = None, values_tensor: Array | None = None) -> Value:
    """ai.onnx.ml.LabelEncoder, by default with default_float=-0, default_int64=-1,
    default_string='_Unused'."""
    return apply("LabelEncoder", [x], {"default_float": default_float, "default_int64": default_int64,
        "default_string": default_string, "default_tensor": default_tensor, "keys_floats": keys_floats,
        "keys_int64s": keys_int64s, "keys_strings": keys_strings, "keys_tensor": keys_tensor,
        "values_floats": values_floats, "values_int64s": values_int64s, "values_strings": values_strings,
        "values_tensor": values_tensor}, domain="ai.onnx.ml")[0]

def layer_normalization(x: Argument, scale: Argument, b: Argument | None = None, *, axis: int | None = None,
        epsilon: float | None = None, stash_type: DTypeLike | None = None) -> Value:
    """LayerNormalization, by default with axis=-1, epsilon=1e-05, stash_type=1."""
    return apply("LayerNormalization", [x, scale, b], {"axis": axis, "epsilon": epsilon,
        "stash_type": stash_type})[0]

def leaky_relu(x: Argument, *, alpha: float | None = None) -> Value:
    """LeakyRelu, by default with alpha=0.01."""
    return apply("LeakyRelu", [x], {"alpha": alpha})[0]

def less(a: Argument, b: Argument) -> Value:
    """Less."""
    return apply("Less", [a, b])[0]

def less_or_equal(a: Argument, b: Argument) -> Value:
    """LessOrEqual."""
    return apply("LessOrEqual", [a, b])[0]

class LinearAttentionResult(NamedTuple):
    output: Value
    present_state: Value

def linear_attention(query: Argument, key: Argument, value: Argument, past_state: Argument | None = None,
        decay: Argument | None = None, beta: Argument | None = None, *, chunk_size: int | None = None,
        kv_num_heads: int, q_num_heads: int, scale: float | None = None, update_rule: str | None = None,
        v_num_heads: int | None = None) -> LinearAttentionResult:
    """LinearAttention, by default with chunk_size=64, scale=0, update_rule='gated_delta', v_num_heads=0."""
    return LinearAttentionResult(*apply("LinearAttention", [query, key, value, past_state, decay, beta],
        {"chunk_size": chunk_size, "kv_num_heads": kv_num_heads, "q_num_heads": q_num_heads, "scale": scale,
        "update_rule": update_rule, "v_num_heads": v_num_heads}, outputs=2))

class LinearClassifierResult(NamedTuple):
    y: Value
    z: Value

def linear_classifier(x: Argument, coefficients: Sequence[float], *,
        classlabels_ints: Sequence[int] | None = None, classlabels_strings: Sequence[str] | None = None,
        intercepts: Sequence[float] | None = None, multi_class: int | None = None,
        post_transform: str | None = None) -> LinearClassifierResult:
    """ai.onnx.ml.LinearClassifier, by default with multi_class=0, post_transform='NONE'."""
    return LinearClassifierResult(*apply("LinearClassifier", [x], {"classlabels_ints": classlabels_ints,
        "classlabels_strings": classlabels_strings, "coefficients": coefficients, "intercepts": intercepts,
        "multi_class": multi_class, "post_transform": post_transform}, outputs=2, domain="ai.onnx.ml"))

def linear_regressor(x: Argument, *, coefficients: Sequence[float] | None = None,
        intercepts: Sequence[float] | None = None, post_transform: str | None = None,
        targets: int | None = None) -> Value:
    """ai.onnx.ml.LinearRegressor, by default with post_transform='NONE', targets=1."""
    return apply("LinearRegressor", [x], {"coefficients": coefficients, "intercepts": intercepts,
        "post_transform": post_transform, "targets": targets}, domain="ai.onnx.ml")[0]

def log(input: Argument) -> Value:
    """Log."""
    return apply("Log", [input])[0]

def log1p(input: Argument) -> Value:
    """Log1p."""
    return apply("Log1p", [input])[0]

def log_cumsum_exp(x: Argument, *, axis: int | None = None) -> Value:
    """LogCumSumExp, by default with axis=0."""
    return apply("LogCumSumExp", [x], {"axis": axis})[0]

def log_softmax(input: Argument, *, axis: int | None = None) -> Value:
    """LogSoftmax, by default with axis=-1."""
    return apply("LogSoftmax", [input], {"axis": axis})[0]

def lp_normalization(input: Argument, *, axis: int | None = None, p: int | None = None) -> Value:
    """LpNormalization, by default with axis=-1, p=2."""
    return apply("LpNormalization", [input], {"axis": axis, "p": p})[0]

def lp_pool(x: Argument, kernel_shape: Sequence[int], *, auto_pad: str | None = None,
        ceil_mode: int | None = None, dilations: Sequence[int] | None = None, p: int | None = None,
        pads: Sequence[int] | None = None, strides: Sequence[int] | None = None) -> Value:
    """LpPool, by default with auto_pad='NOTSET', ceil_mode=0, p=2."""
    return apply("LpPool", [x], {"auto_pad": auto_pad, "ceil_mode": ceil_mode, "dilations": dilations,
        "kernel_shape": kernel_shape, "p": p, "pads": pads, "strides": strides})[0]

def lrn(x: Argument, size: int, *, alpha: float | None = None, beta: float | None = None,
        bias: float | None = None) -> Value:
    """LRN, by default with alpha=0.0001, beta=0.75, bias=1."""
    return apply("LRN", [x], {"alpha": alpha, "beta": beta, "bias": bias, "size": size})[0]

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
    """LSTM, by default with direction='forward', input_forget=0, layout=0."""
    return LSTMResult(*apply("LSTM", [x, w, r, b, sequence_lens, initial_h, initial_c, p],
        {"activation_alpha": activation_alpha, "activation_beta": activation_beta, "activations": activations,
        "clip": clip, "direction": direction, "hidden_size": hidden_size, "input_forget": input_forget,
        "layout": layout}, outputs=3))
