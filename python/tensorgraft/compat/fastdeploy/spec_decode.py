"""The choices of FastDeploy's speculative decoding that its operators take."""

from enum import IntEnum


class VerifyStrategy(IntEnum):
    """What `verify_draft_tokens` compares a proposal with."""

    TOPP = 0
    GREEDY = 1
    TARGET_MATCH = 2
