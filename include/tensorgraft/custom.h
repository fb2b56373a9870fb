#pragma once

// Adds operators to the process, and calls them on tensors. operator.h says how one is written.

#include <filesystem>
#include <string>
#include <vector>

#include "tensorgraft/handles.h"
#include "tensorgraft/operator.h"
#include "tensorgraft/tensor.h"

namespace tensorgraft {

struct OperatorName {
  std::string name;
  std::string domain;
};

/// The domain of the speculative-decoding operators.
inline constexpr const char* kSpeculativeDomain = "tensorgraft.speculative";

/// Adds all the operators that `define` describes, or throws and adds none. They stay for good.
std::vector<OperatorName> define_operators(void (*define)(OperatorSet&));

/// The same for a shared library with a TENSORGRAFT_PLUGIN, whose code this runs. Loading one again only
/// lists its operators.
std::vector<OperatorName> load_plugin(const std::filesystem::path& path);

/// Runs a user's or a speculative-decoding operator without a graph. It writes to the inputs that the
/// operator updates, and returns its results. An undefined tensor leaves an optional input out.
std::vector<Tensor> call_operator(const OperatorName& name, const std::vector<Tensor>& inputs,
                                  const AttributeMap& attributes = {}, int threads = 0);

}  // namespace tensorgraft
