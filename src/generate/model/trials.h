#pragma once

// What only running a decoder shows. An export may have been traced with one token, and a sliding window or
// ALiBi may count positions in the cache.

#include "generate/model/decoder.h"

namespace tensorgraft {

/// Whether tokens that follow others in one run get the logits that they would get one at a time.
bool reads_several_tokens(Decoder& decoder);

/// Whether a token's logits and entries stay as they are in a run whose rows have room for `entries`, packed
/// or with a masked gap.
bool ignores_room(Decoder& decoder, int64_t entries, bool is_packed);

}  // namespace tensorgraft
