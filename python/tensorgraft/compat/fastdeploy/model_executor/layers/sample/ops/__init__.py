"""The operators that FastDeploy's sampler calls."""

from .speculate_logprob_utils import *  # noqa: F403
