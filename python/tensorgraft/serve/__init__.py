"""A web server for a model, a pipeline or a language model. It needs the extra `serve`.

>>> from tensorgraft import serve
>>> serve.run(serve.App("model.onnx"), port=8000)
"""

from tensorgraft._errors import UnsupportedError

try:
    from tensorgraft.serve._app import App
    from tensorgraft.serve._limits import Limits
    from tensorgraft.serve._server import run
except ModuleNotFoundError as error:
    raise UnsupportedError(f"serving needs {error.name}; install tensorgraft[serve]") from None

__all__ = ["App", "Limits", "run"]
