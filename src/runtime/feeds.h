#pragma once

#include <vector>

#include "ir/block.h"
#include "tensorgraft/session.h"

namespace tensorgraft {

/// The feed for each of the block's inputs, or null where there is none. Throws if a feed has a name,
/// type or shape that the model does not accept.
std::vector<const Datum*> match_feeds(const Block& block, const Feeds& feeds);

/// Whether dimensions that have the same name were fed the same size.
bool names_agree(const Block& block, const std::vector<const Datum*>& feeds);

}  // namespace tensorgraft
