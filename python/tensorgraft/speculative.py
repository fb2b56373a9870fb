"""The speculative-decoding operators. Each runs on arrays, in place, or adds a node to a graph."""

from tensorgraft._operators import Operator

DOMAIN = "tensorgraft.speculative"

draft_model_postprocess = Operator("draft_model_postprocess", DOMAIN)
draft_model_preprocess = Operator("draft_model_preprocess", DOMAIN)
draft_model_update = Operator("draft_model_update", DOMAIN)
ngram_match = Operator("ngram_match", DOMAIN)
speculate_set_stop_value_multi_seqs = Operator("speculate_set_stop_value_multi_seqs", DOMAIN)
speculate_update = Operator("speculate_update", DOMAIN)
speculate_verify = Operator("speculate_verify", DOMAIN)
top_p_candidates = Operator("top_p_candidates", DOMAIN)
