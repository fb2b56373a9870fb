"""ONNX Runtime's names for TensorGraft's exceptions. Its catch-alls catch them all."""

import tensorgraft as tg

Fail = tg.Error
RuntimeException = tg.Error
InvalidArgument = tg.InvalidArgumentError
InvalidGraph = tg.InvalidModelError
InvalidProtobuf = tg.InvalidModelError
NoSuchFile = tg.FileError
NotImplemented = tg.UnsupportedError
NoModel = tg.InvalidModelError
EngineError = tg.Error
EPFail = tg.Error
