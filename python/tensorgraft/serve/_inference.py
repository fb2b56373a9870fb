"""The Open Inference Protocol's request for inference, with Triton's extension for binary tensors."""

import math
from typing import Any

from tensorgraft.serve import _tensors
from tensorgraft.serve._exchange import Exchange, parse_json, to_json
from tensorgraft.serve._refusals import RefusalError
from tensorgraft.serve._schema import FLAG, IGNORED, TEXT, array, integer, one_of, record
from tensorgraft.serve._tensor_models import Port, TensorModel
from tensorgraft.serve._tensors import DATATYPES, DTYPES, Array

_HEADER_LENGTH = "inference-header-content-length"
_SIZE = integer(0, 2**63 - 1)

_INPUT = record(
    {"name": TEXT, "shape": array(_SIZE, most=32), "datatype": one_of(*DTYPES)},
    data=array({}),
    parameters=record(binary_data_size=_SIZE),
)
_OUTPUT = record({"name": TEXT}, parameters=record(binary_data=FLAG))
REQUEST = record(
    {"inputs": array(_INPUT, most=4096)},
    id=TEXT,
    outputs=array(_OUTPUT, most=4096),
    parameters=record(binary_data_output=FLAG, priority=IGNORED, timeout=IGNORED),
)


def describe(port: Port) -> dict[str, Any]:
    shape = [-1] if port.shape is None else port.shape
    return {"name": port.name, "datatype": port.datatype or "ANY", "shape": shape}


def example_for(model: TensorModel) -> dict[str, Any] | None:
    """A request of the right form, if that is short."""
    inputs = []
    for port in model.inputs:
        shape = [abs(size) for size in describe(port)["shape"]]
        if math.prod(shape) > 64:
            return None
        data = [{"BYTES": "text", "BOOL": True}.get(port.datatype or "", 1)] * math.prod(shape)
        inputs.append({"name": port.name, "shape": shape, "datatype": port.datatype or "FP32", "data": data})
    return {"inputs": inputs}


def _refuse_stranger(what: str, name: str, known: list[str]) -> None:
    if name not in known:
        raise RefusalError(400, f"the model has no {what} '{name}'; its {what}s are {known}")


def _read_inputs(inputs: list[Any], binary: memoryview, model: TensorModel, most: int) -> dict[str, Any]:
    ports = {port.name: port for port in model.inputs}
    feeds = {}
    for tensor in inputs:
        name, size = tensor["name"], tensor.get("parameters", {}).get("binary_data_size")
        _refuse_stranger("input", name, list(ports))
        if name in feeds:
            raise RefusalError(400, f"input '{name}' is given twice")
        if ("data" in tensor) == (size is not None):
            raise RefusalError(400, f"input '{name}' needs either data or a binary_data_size")
        if size is not None and size > len(binary):
            raise RefusalError(400, f"input '{name}' should have {size} bytes, but {len(binary)} are left")
        reader = _tensors.Reader(name, tensor["datatype"], tensor["shape"], most)
        if size is None:
            feeds[name] = ports[name].admit(reader.from_json(tensor["data"]))
        else:
            feeds[name], binary = ports[name].admit(reader.from_binary(binary[:size])), binary[size:]
    if binary:
        raise RefusalError(400, f"{len(binary)} bytes of the body belong to no input")
    for port in model.inputs:
        if port.is_required and port.name not in feeds:
            raise RefusalError(400, f"input '{port.name}' is missing")
    return feeds


async def _read(exchange: Exchange, model: TensorModel) -> tuple[dict[str, Any], dict[str, Any]]:
    body = await exchange.read()
    length = exchange.count_in(_HEADER_LENGTH) or len(body)
    if length > len(body):
        raise RefusalError(
            400, f"the header {_HEADER_LENGTH} is {length}, but the body has {len(body)} bytes"
        )
    request = parse_json(body[:length], REQUEST)
    binary = memoryview(body)[length:]
    return request, _read_inputs(request.pop("inputs"), binary, model, exchange.limits.tensor_bytes)


def _chosen(request: dict[str, Any], results: dict[str, Array]) -> dict[str, bool]:
    """The outputs to send, and whether in binary."""
    usual = request.get("parameters", {}).get("binary_data_output", False)
    chosen = {}
    for output in request.get("outputs") or [{"name": name} for name in results]:
        _refuse_stranger("output", output["name"], list(results))
        chosen[output["name"]] = output.get("parameters", {}).get("binary_data", usual)
    return chosen


async def infer(exchange: Exchange, model: TensorModel, name: str, version: int) -> None:
    request, feeds = await _read(exchange, model)
    results = await model.run(feeds)
    chosen = _chosen(request, results)
    if sum(results[output].nbytes for output in chosen) > (most := exchange.limits.tensor_bytes):
        raise RefusalError(413, f"the outputs are over the limit of {most} bytes")
    outputs: list[dict[str, Any]] = []
    pieces = []
    for output, is_binary in chosen.items():
        result = results[output]
        outputs.append({"name": output, "datatype": DATATYPES[result.dtype], "shape": result.shape})
        if is_binary:
            pieces.append(_tensors.to_binary(result))
            outputs[-1]["parameters"] = {"binary_data_size": len(pieces[-1])}
        else:
            outputs[-1]["data"] = _tensors.to_data(output, result)
    answer = {"model_name": name, "model_version": str(version), "outputs": outputs}
    head = to_json(answer | ({"id": request["id"]} if "id" in request else {}))
    if not pieces:
        await exchange.answer(head, "application/json")
    else:
        headers = {_HEADER_LENGTH: str(len(head))}
        await exchange.answer(b"".join([head, *pieces]), "application/octet-stream", headers=headers)
