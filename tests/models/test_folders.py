"""The files of a model's folder: their forms, and what is refused."""

import json
import struct

import numpy as np
import pytest
import tiny_models as tiny
from test_architectures import assert_logits, feeds_for
from tiny_models import CONFIGS, tiny_folder, weights_of, write_folder

import tensorgraft as tg
from programs import command


def assert_runs(model, name):
    session = tg.Session(model)
    assert_logits(session.run(feeds_for(session, name))["logits"], name)


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
@pytest.mark.parametrize("name", ["phi3", "mixtral", "whisper"])
def test_element_types(name, dtype, tmp_path):
    assert_runs(write_folder(tmp_path, CONFIGS[name], weights_of(name), dtype), name)


def write_shards(folder, name):
    (folder / "config.json").write_text(json.dumps(CONFIGS[name]))
    weights = weights_of(name)
    places = {key: f"model-{i % 3}.safetensors" for i, key in enumerate(weights)}
    for shard in set(places.values()):
        inside = {key: array for key, array in weights.items() if places[key] == shard}
        (folder / shard).write_bytes(tiny.safetensors_bytes(inside))
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    return places


def test_shards(tmp_path):
    places = write_shards(tmp_path, "mixtral")
    assert_runs(tmp_path, "mixtral")
    first = next(iter(places))
    for place, error, message in [
        ("model-1.safetensors", tg.InvalidModelError, "which lacks it"),
        ("../model-0.safetensors", tg.InvalidModelError, "not the name of a file beside it"),
        ("model-7.safetensors", tg.FileError, "model-7.safetensors does not exist"),
    ]:
        index = {"weight_map": places | {first: place}}
        (tmp_path / "model.safetensors.index.json").write_text(json.dumps(index))
        with pytest.raises(error, match=message):
            tg.load(tmp_path)


def test_experts_stored_in_one_weight(tmp_path):
    weights = weights_of("qwen3_moe")
    experts = "model.layers.1.mlp.experts"
    gate, up, down = (
        np.stack([weights.pop(f"{experts}.{i}.{kind}_proj.weight") for i in range(5)])
        for kind in ("gate", "up", "down")
    )
    weights |= {f"{experts}.gate_up_proj": np.concatenate([gate, up], 1), f"{experts}.down_proj": down}
    assert_runs(write_folder(tmp_path, CONFIGS["qwen3_moe"], weights), "qwen3_moe")


def test_copy_of_a_tied_weight_is_shared(tmp_path):
    weights = weights_of("smollm2")
    weights["lm_head.weight"] = weights["model.embed_tokens.weight"]
    graph = tg.load(write_folder(tmp_path, CONFIGS["smollm2"], weights))
    assert "lm_head.weight" not in graph.text()
    assert_runs(graph, "smollm2")


def test_graph_outlives_its_files(tmp_path):
    weights = weights_of("llama")
    # Only a file of a megabyte is mapped.
    weights["model.layers.0.self_attn.rotary_emb.inv_freq"] = np.zeros(1 << 20)
    write_folder(tmp_path, CONFIGS["llama"], weights)
    graph, session = tg.load(tmp_path), tg.Session(tmp_path)
    (tmp_path / "model.safetensors").write_bytes(b"")
    assert_runs(graph, "llama")
    assert_logits(session.run(feeds_for(session, "llama"))["logits"], "llama")


def test_the_command_takes_a_folder(tmp_path):
    assert "GroupQueryAttention" in command("inspect", tiny_folder(tmp_path, "qwen2"))
    command("quantize", tmp_path, "-o", tmp_path / "small.onnx", "--to", "int4")
    assert "MatMulNBits" in command("inspect", tmp_path / "small.onnx")


def test_config_from_windows(tmp_path):
    config = tiny_folder(tmp_path, "llama") / "config.json"
    config.write_text(config.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert_runs(tmp_path, "llama")


def test_settings_without_effect_are_accepted(tmp_path):
    inert = {"_name_or_path": "x", "torch_dtype": "bfloat16", "attention_dropout": 0.1, "novelty": None}
    assert_runs(tiny_folder(tmp_path, "llama", pruned_heads={}, **inert), "llama")


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("llama", {"model_type": "mamba"}, 'model_type is "mamba", .* llama, mistral'),
        ("llama", {"architectures": ["LlamaForTokenClassification"]}, "LlamaForTokenClassification"),
        ("llama", {"residual_multiplier": 0.2}, "residual_multiplier is 0.2, .* does not know"),
        ("llama", {"sliding_window": 4}, "sliding_window is 4"),
        ("llama", {"hidden_act": "xielu"}, 'hidden_act is "xielu"'),
        ("llama", {"rope_interleaved": True}, "rope_interleaved is true"),
        ("llama", {"partial_rotary_factor": 0.5}, "partial_rotary_factor"),
        ("llama", {"rope_scaling": {"type": "wavy"}}, 'rope_scaling.type is "wavy"'),
        ("llama", {"rope_scaling": {"type": "linear", "factor": 2, "alpha": 3}}, "rope_scaling.alpha is 3"),
        ("llama", {"quantization_config": {"quant_method": "awq"}}, "quantization_config"),
        ("llama", {"pruned_heads": {"0": [1]}}, "pruned_heads.0"),
        ("llama", {"num_hidden_layers": 1}, "weight 'model.layers.1.input_layernorm.weight', for which"),
        ("qwen3", {"layer_types": ["full_attention", "linear_attention"]}, "linear_attention"),
        ("gemma3", {"use_bidirectional_attention": True}, "use_bidirectional_attention"),
        ("mixtral", {"hidden_act": "gelu"}, "experts must use silu"),
        ("gpt2", {"add_cross_attention": True}, "add_cross_attention"),
        ("t5", {"feed_forward_proj": "gated-mish"}, "gated-mish"),
        ("whisper", {"scale_embedding": True}, "scale_embedding"),
    ],
)
def test_unknown_things_are_refused_by_name(name, changes, message, tmp_path):
    with pytest.raises(tg.UnsupportedError, match=message):
        tg.load(tiny_folder(tmp_path, name, **changes))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"hidden_size": None}, "hidden_size is null, but must be a whole number"),
        ({"hidden_size": "32"}, 'hidden_size is "32"'),
        ({"num_attention_heads": 0}, "num_attention_heads is 0"),
        ({"num_key_value_heads": 3}, "must divide"),
        ({"rms_norm_eps": -1}, "rms_norm_eps is -1"),
        ({"tie_word_embeddings": "false"}, "must be true or false"),
        ({"num_hidden_layers": 2**31 - 1}, "lacks the weight 'model.layers.2.input_layernorm.weight'"),
        ({"head_dim": 2**31 - 2}, r"q_proj.weight' has the shape \[32,32\]"),
    ],
)
def test_impossible_settings(changes, message, tmp_path):
    with pytest.raises(tg.InvalidModelError, match=message):
        tg.load(tiny_folder(tmp_path, "llama", **changes))


def with_header(header, data=bytes(8)):
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


PAIR = {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"PK\x03\x04" + bytes(40), "not a safetensors file"),
        (with_header({"a": PAIR})[:20], "cut short within its header"),
        (with_header({"a": PAIR})[:-3], "ends 3 bytes after the file does"),
        (struct.pack("<Q", 2) + b"{]", "not JSON"),
        (with_header({"a": 3}), "'a' is damaged: it has no dtype"),
        (with_header({"a": PAIR | {"shape": [3]}}), r"8 bytes do not make a float32\[3\]"),
        (with_header({"a": PAIR | {"shape": [-2]}}), "shape holds -2"),
        (with_header({"a": PAIR | {"shape": [2**40, 2**40]}}), "'a' is damaged"),
        (with_header({"a": PAIR | {"data_offsets": [8, 0]}}), "data_offsets are"),
        (with_header({"a": PAIR, "b": PAIR}), "'a' and 'b' overlap"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damaged_weights(content, message, tmp_path):
    (tiny_folder(tmp_path, "llama") / "model.safetensors").write_bytes(content)
    with pytest.raises(tg.InvalidModelError, match=message):
        tg.load(tmp_path)


def test_other_things_in_place_of_a_model(tmp_path):
    weights = write_folder(tmp_path, CONFIGS["llama"], weights_of("llama"), np.int8) / "model.safetensors"
    with pytest.raises(tg.UnsupportedError, match="is int8"):
        tg.load(tmp_path)
    with pytest.raises(tg.InvalidModelError, match="load its folder"):
        tg.load(weights)
    with pytest.raises(tg.InvalidArgumentError, match="has no encoder"):
        tg.load(tmp_path, part="encoder")
    with pytest.raises(tg.InvalidArgumentError, match="part must be"):
        tg.load(tmp_path, part="head")
    weights.rename(tmp_path / "pytorch_model.bin")
    with pytest.raises(tg.UnsupportedError, match="a pickle"):
        tg.load(tmp_path)
    (tmp_path / "config.json").write_text("[" * 100000 + "]" * 100000)
    with pytest.raises(tg.InvalidModelError, match="must hold a JSON object"):
        tg.load(tmp_path)
