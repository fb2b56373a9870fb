"""The published 8-bit MiniLM against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from huggingface_hub import errors, hf_hub_download

from harness import check_model, declare, run_onnxruntime


def test_every_layer_agrees_given_the_same_activations():
    try:
        model = onnx.load(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"))
    except (OSError, errors.HfHubHTTPError, errors.LocalEntryNotFoundError) as error:
        pytest.skip(f"the model cannot be downloaded: {error}")
    ids = np.random.default_rng(0).integers(1000, 20000, (2, 13))
    mask = (np.arange(13) < [[13], [9]]).astype(np.int64)
    feeds = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
    quantisers = [node for node in model.graph.node if node.op_type == "DynamicQuantizeLinear"]
    model.graph.output.extend(onnx.ValueInfoProto(name=node.input[0]) for node in quantisers)
    expected = tuple(run_onnxruntime(model, feeds))
    # Quantising amplifies a difference in the last bit, so each quantiser is fed ONNX Runtime's input.
    for node, activation in zip(quantisers, expected[1:], strict=True):
        name = node.input[0] = f"fed {node.input[0]}"
        model.graph.input.append(declare(name, activation))
        feeds[name] = activation
    check_model(model, feeds, expected, rtol=0, atol=1e-4)
