from typing import Any, NoReturn

from tensorgraft import UnsupportedError


def onnx2om(path_onnx: str, converter: str, **options: Any) -> NoReturn:
    raise UnsupportedError(
        f"only Ascend's {converter} can make an .om file of {path_onnx}, for Ascend hardware"
    )
