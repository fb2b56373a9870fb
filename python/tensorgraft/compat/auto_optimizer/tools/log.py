"""The logger through which the commands print."""

import logging


def get_logger(name: str = "msit_debug_logger") -> logging.Logger:
    found = logging.getLogger(name)
    if not found.handlers:
        handler = logging.StreamHandler()
        handler.setFormatter(
            logging.Formatter("%(asctime)s - %(process)s - %(name)s - %(levelname)s - %(message)s")
        )
        found.addHandler(handler)
        found.setLevel(logging.INFO)
        found.propagate = False
    return found


logger = get_logger()


def set_logger_level(level: str = "info") -> None:
    logger.setLevel(level.upper())
