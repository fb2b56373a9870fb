#pragma once

#include "rewrite/stages.h"

namespace tensorgraft {

enum class AttentionOperator { kStandard, kAscend };

/// The stages for a file under `opset`, in which attention is written as that operator wherever it can be.
/// Elsewhere it stays in plain operators, or with `fuse` as FusedAttention.
Stages stages_with_attention(AttentionOperator target, int opset, bool fuse);

}  // namespace tensorgraft
