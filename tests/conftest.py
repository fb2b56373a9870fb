import os

# ONNX Runtime is only an oracle here, and should not report on our tests.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
