#pragma once

#include <random>
#include <string>
#include <string_view>

namespace tensorgraft::fuzz {

using Random = std::mt19937_64;

/// Cuts the bytes short, or changes a few of them.
std::string damage_bytes(std::string_view bytes, Random& random);

/// Changes, drops or repeats fields of a protobuf message at any depth, and keeps its lengths right, so that
/// the damage gets past the reader. It needs no schema. Fields may also come from `donor`, another message.
std::string mutate_fields(std::string_view message, std::string_view donor, Random& random);

}  // namespace tensorgraft::fuzz
