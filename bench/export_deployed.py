#!/usr/bin/env python3
"""Write the PyTorch models of `make bench-architectures`, as export.py does: NAME.onnx and NAME.npz.

    export_deployed.py OUT_DIR [NAME ...]

A name that ends in _dynamo comes from PyTorch's newer exporter, and the others from the TorchScript one.
"""

from deployed import diffusion, recommenders, speech, time_series, vision
from export import main

if __name__ == "__main__":
    main(
        vision.EXPORTS | speech.EXPORTS | diffusion.EXPORTS | recommenders.EXPORTS | time_series.EXPORTS,
        __doc__,
    )
