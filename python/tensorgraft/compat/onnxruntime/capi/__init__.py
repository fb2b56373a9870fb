"""The place from which scripts import ONNX Runtime's exceptions."""
