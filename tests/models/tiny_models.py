"""Small models of each architecture, with seeded weights, and what transformers computes with them.

`make record-models` runs record_transformers.py, which writes recorded.npz.
"""

import functools
import json
import struct
import zlib
from pathlib import Path

import ml_dtypes
import numpy as np

RECORDED = Path(__file__).with_name("recorded.npz")
VOCABULARY = 40
TOKENS = np.random.default_rng(0).integers(3, VOCABULARY, (2, 14))
SOURCE = np.random.default_rng(1).integers(3, VOCABULARY, (2, 27))
SOURCE_MASK = (np.arange(27) < np.array([[27], [19]])).astype(np.int64)
FEATURES = np.random.default_rng(2).standard_normal((2, 10, 50)).astype(np.float32)

SPECIAL = {"vocab_size": VOCABULARY, "bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 0}
SIZES = SPECIAL | {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 64,
}
LLAMA = SIZES | {"model_type": "llama"}
GPT2 = SPECIAL | {"model_type": "gpt2", "n_embd": 32, "n_head": 4, "n_layer": 2, "n_positions": 64}
T5 = SPECIAL | {"model_type": "t5", "d_model": 24, "d_kv": 8, "d_ff": 40, "num_heads": 4, "num_layers": 2}
LONG_ROPE = {"type": "longrope", "short_factor": [1, 1.2, 1.5, 2], "long_factor": [2, 3, 7, 11]}
PHI = SIZES | {"model_type": "phi3"}
WIDE_HEADS = SIZES | {"head_dim": 16}

# They are spelled as published files are. The recording also has each as today's transformers writes it.
CONFIGS = {
    "llama": LLAMA | {"rms_norm_eps": 0.01},
    "smollm2": LLAMA | {"tie_word_embeddings": True, "rope_theta": 100000, "rope_interleaved": False},
    "llama_with_biases": LLAMA
    | {"attention_bias": True, "mlp_bias": True, "head_dim": 16, "hidden_act": "relu"},
    "llama3": LLAMA
    | {
        "rope_theta": 50.0,
        "rope_scaling": {
            "rope_type": "llama3",
            "factor": 8.0,
            "low_freq_factor": 1.0,
            "high_freq_factor": 4.0,
            "original_max_position_embeddings": 32,
        },
    },
    "linear_rope": LLAMA | {"rope_scaling": {"type": "linear", "factor": 4.0}},
    "dynamic_rope": LLAMA
    | {"max_position_embeddings": 8, "rope_scaling": {"type": "dynamic", "factor": 4.0}},
    "mistral": SIZES | {"model_type": "mistral", "sliding_window": 5},
    "mistral_without_window": SIZES | {"model_type": "mistral", "sliding_window": None},
    "qwen2": SIZES | {"model_type": "qwen2", "sliding_window": 3, "max_window_layers": 1},
    "qwen2_with_window": SIZES
    | {"model_type": "qwen2", "use_sliding_window": True, "sliding_window": 3, "max_window_layers": 1},
    "qwen3": WIDE_HEADS | {"model_type": "qwen3", "tie_word_embeddings": True},
    "qwen3_with_yarn": WIDE_HEADS
    | {
        "model_type": "qwen3",
        "rope_theta": 100.0,
        "rope_scaling": {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 256},
        "max_position_embeddings": 1024,
    },
    "phi3": PHI | {"sliding_window": 6, "partial_rotary_factor": 0.5},
    "phi3_short": PHI | {"rope_scaling": LONG_ROPE, "original_max_position_embeddings": 14},
    "phi3_long": PHI | {"rope_scaling": LONG_ROPE, "original_max_position_embeddings": 13},
    "gemma": WIDE_HEADS | {"model_type": "gemma", "num_key_value_heads": 1},
    "gemma2": WIDE_HEADS
    | {
        "model_type": "gemma2",
        "sliding_window": 4,
        "query_pre_attn_scalar": 9,
        "attn_logit_softcapping": 2.0,
        "final_logit_softcapping": 3.0,
    },
    "gemma3": WIDE_HEADS
    | {
        "model_type": "gemma3_text",
        "num_hidden_layers": 3,
        "sliding_window": 4,
        "sliding_window_pattern": 3,
        "query_pre_attn_scalar": 16,
        "rope_local_base_freq": 30.0,
        "rope_scaling": {"rope_type": "linear", "factor": 2.0},
    },
    "mixtral": SIZES | {"model_type": "mixtral", "num_local_experts": 4, "num_experts_per_tok": 2},
    "qwen3_moe": SIZES
    | {
        "model_type": "qwen3_moe",
        "num_experts": 5,
        "num_experts_per_tok": 3,
        "moe_intermediate_size": 16,
        "mlp_only_layers": [0],
    },
    "gpt2": GPT2,
    "gpt2_scaled_by_depth": GPT2
    | {"scale_attn_by_inverse_layer_idx": True, "n_inner": 40, "tie_word_embeddings": False},
    "t5": T5 | {"relative_attention_num_buckets": 8, "relative_attention_max_distance": 12},
    "flan_t5": T5
    | {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False, "num_decoder_layers": 3},
    "whisper": SPECIAL
    | {
        "model_type": "whisper",
        "d_model": 32,
        "num_mel_bins": 10,
        "max_source_positions": 25,
        "max_target_positions": 32,
        "encoder_layers": 2,
        "decoder_layers": 2,
        "encoder_attention_heads": 2,
        "decoder_attention_heads": 4,
        "encoder_ffn_dim": 40,
        "decoder_ffn_dim": 48,
        "decoder_start_token_id": 1,
    },
}
ENCODER_FEEDS = {
    "t5": {"input_ids": SOURCE, "attention_mask": SOURCE_MASK},
    "whisper": {"input_features": FEATURES},
}
WITH_ENCODER = [name for name, config in CONFIGS.items() if config["model_type"] in ENCODER_FEEDS]
DECODERS = [name for name in CONFIGS if name not in WITH_ENCODER]
DTYPES = {"float32": "F32", "float16": "F16", "bfloat16": "BF16", "float64": "F64", "int8": "I8"}


def seeded_weights(shapes):
    """Multiples of 1/256 below one, which bfloat16 and float16 hold exactly."""
    weights = {}
    for name, shape in shapes.items():
        # Unlike a Generator's, the stream of a RandomState is frozen.
        codes = np.random.RandomState(zlib.crc32(name.encode())).randint(-80, 81, shape)
        is_scale = len(shape) == 1 and name.endswith("weight")
        weights[name] = ((codes + 170 * is_scale) / 256).astype(np.float32)
    return weights


def safetensors_bytes(weights):
    header, end = {"__metadata__": {"format": "pt"}}, 0
    for name, array in weights.items():
        offsets = [end, end := end + array.nbytes]
        header[name] = {"dtype": DTYPES[array.dtype.name], "shape": array.shape, "data_offsets": offsets}
    text = json.dumps(header).encode()
    return b"".join([struct.pack("<Q", len(text)), text, *(array.tobytes() for array in weights.values())])


def write_folder(folder, config, weights, dtype=ml_dtypes.bfloat16):
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config, indent=2))
    stored = {name: array.astype(dtype) for name, array in weights.items()}
    (folder / "model.safetensors").write_bytes(safetensors_bytes(stored))
    return folder


@functools.cache
def recorded(key):
    with np.load(RECORDED) as arrays:
        return arrays[key]


def weights_of(name):
    return seeded_weights(json.loads(recorded(f"{name}.shapes").item()))


def tiny_folder(folder, name, **changes):
    return write_folder(folder, CONFIGS[name] | changes, weights_of(name))


def chirp():
    """Half a second of a rising tone in noise, and then silence up to Whisper's 30 seconds."""
    time = np.arange(8000) / 16000
    sound = 0.3 * np.sin(2 * np.pi * (100 + 7000 * time) * time) + np.random.RandomState(0).normal(
        0, 0.01, 8000
    )
    return np.pad(sound, (0, 472000)).astype(np.float32)


def empty_cache(graph, batch):
    pasts = (info for info in graph.inputs if info.name.startswith("past") and ".encoder." not in info.name)
    return {info.name: np.zeros((batch, info.shape[1], 0, info.shape[3]), np.float32) for info in pasts}
