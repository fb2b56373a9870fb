"""Return codes and exceptions."""

from tensorgraft import Error

SUCCESS = 0
BAD_PARAMETER = 145000
NOT_INITIALISED = 145001
BAD_SHAPE = 145021
BAD_DTYPE = 145022
QUEUE_EMPTY = 207013
QUEUE_FULL = 207014
INTERNAL = 545000
END_OF_SEQUENCE = 1343225863
UDF_FAILED = 564000
UDF_EXITING = 564004


class DfException(Error):
    def __init__(self, obj: object, error_code: int = BAD_PARAMETER) -> None:
        super().__init__(str(obj), error_code)
        self.message = str(obj)
        self.error_code = error_code

    def __str__(self) -> str:
        return f"DfException:{self.error_code}:{self.message}"


class DfAbortException(DfException):
    """Ends a node's call without a traceback in the log."""
