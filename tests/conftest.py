import os

# ONNX Runtime is only an oracle here, and should not report on our tests.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def pytest_addoption(parser):
    parser.addoption("--device", help="replay the tests with this as the tuned engine's default device")


def pytest_configure(config):
    device = config.getoption("--device")
    if device is None:
        return
    import tensorgraft as tg

    class SessionOnDevice(tg.Session):
        def __init__(self, model, **options):
            if options.get("engine", "tuned") == "tuned":
                options.setdefault("device", device)
            super().__init__(model, **options)

    tg.Session = SessionOnDevice
