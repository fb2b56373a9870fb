"""The modules from which scripts import ONNX Runtime's exceptions and classes."""
