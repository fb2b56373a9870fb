#include "ops/known_opsets.h"

#include "core/fail.h"
#include "ops/op.h"

namespace tensorgraft {
namespace {

struct KnownOpset {
  std::string_view domain;
  int newest;
};

constexpr KnownOpset kKnownOpsets[] = {
    {"", kNewestOpset},    {kMlDomain, 5},  {"ai.onnx.preview", 1},    {"ai.onnx.preview.training", 1},
    {kMicrosoftDomain, 1}, {kOwnDomain, 1}, {"tensorgraft.engine", 1}, {kServingDomain, kServingVersion},
};

/// Visits each version that is too new, of an import or of a node, which may have come from another model.
/// `M` is a Model, const or not.
template <class M, class Visit>
void for_each_newer(M& model, const Visit& visit) {
  const auto check = [&](const std::string& domain, auto& version) {
    for (const KnownOpset& known : kKnownOpsets) {
      if (known.domain == domain && version > known.newest) visit(known, version);
    }
  };
  const auto check_all = [&](auto& opsets, const Block& block) {
    for (auto& opset : opsets) check(opset.domain, opset.version);
    block.for_each_node([&](Node& node) { check(node.op.domain, node.op.version); });
  };
  check_all(model.info.opsets, model.main);
  for (const auto& function : model.functions) check_all(function->info.opsets, function->body);
}

}  // namespace

std::optional<std::string> find_newer_opset(const Model& model) {
  std::optional<std::string> found;
  for_each_newer(model, [&](const KnownOpset& known, int version) {
    if (found) return;
    found = fmt::format("the model uses opset {} of {}, and the newest that TensorGraft knows is {}", version,
                        known.domain.empty() ? "ai.onnx" : known.domain, known.newest);
  });
  return found;
}

void refuse_newer_opsets(const Model& model) {
  if (const std::optional<std::string> newer = find_newer_opset(model)) {
    fail(ErrorKind::kUnsupported,
         "{}; its operators may have changed since, so to read them as they were, load it with "
         "allow_newer_opset (--allow-newer-opset)",
         *newer);
  }
}

void restate_under_known_opsets(Model& model) {
  for_each_newer(model, [](const KnownOpset& known, int& version) { version = known.newest; });
}

}  // namespace tensorgraft
