"""Model files that need not be valid graphs yet."""

import os
import tempfile
from pathlib import Path

import onnx
from onnx.external_data_helper import load_external_data_for_model

import tensorgraft as tg


def read(path: str | os.PathLike[str]) -> onnx.ModelProto:
    try:
        model = onnx.load(path, format="protobuf")
        if not model.HasField("graph"):
            raise tg.InvalidModelError(f"{path} holds no ONNX graph")
    except Exception:
        tg.load(path, mapped=True)  # For its word on what is wrong with a bad file.
        raise
    return model


def write(model: onnx.ModelProto, path: Path, is_external: bool, has_own_files: bool) -> None:
    """The files appear only once all are written, and the model's comes last."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        onnx.save_model(
            model,
            draft,
            format="protobuf",
            save_as_external_data=is_external,
            all_tensors_to_one_file=not has_own_files,
            location=f"{path.name}.data",
        )
        for file in sorted(draft.parent.iterdir(), key=lambda file: file == draft):
            file.replace(path.with_name(file.name))


def message_of(graph: tg.Graph) -> onnx.ModelProto:
    """It goes through a file, as protobuf cannot read more than 2 GB at once."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        graph.save(path)
        model = onnx.load_model_from_string(path.read_bytes())
        load_external_data_for_model(model, folder)
    # The graph that takes it over has the other domains already.
    del model.opset_import[:]
    return model
