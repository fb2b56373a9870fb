#include "generate/graph/context_length.h"

#include <charconv>

#include "core/fail.h"
#include "ops/call.h"
#include "ops/registry.h"
#include "rewrite/operands.h"

namespace tensorgraft {
namespace {

using Size = std::optional<int64_t>;

/// By how much a value of one element exceeds `base`, if that is fixed.
Size excess(const Value* value, const Dim& base = 0) {
  if (value == nullptr) return std::nullopt;
  const Dims contents = value->type.contents.value_or(to_dims(ints_of(value).value_or(Ints())));
  if (contents.size() != 1) return std::nullopt;
  const Dim difference = contents[0] - base;
  return difference.is_constant() ? Size(difference.value()) : std::nullopt;
}

Size size_along(const Value* table, int64_t axis) {
  if (table == nullptr || axis < -table->type.rank() || axis >= table->type.rank()) return std::nullopt;
  const Dim& size = (*table->type.shape)[axis < 0 ? axis + table->type.rank() : axis];
  return size.is_constant() ? Size(size.value()) : std::nullopt;
}

/// If the value holds the positions of the new tokens plus some number, that number.
Size offset_of_positions(const Value* value, const Dim& past) {
  int64_t offset = 0;
  while (value != nullptr && value->producer() != nullptr) {
    const Node& node = *value->producer();
    if (node.is("Range")) {
      const Size start = excess(node.input(0), past);
      return start && excess(node.input(2)) == 1 ? Size(offset + *start) : std::nullopt;
    }
    const Size added = node.is("Add") ? excess(node.input(1)) : std::nullopt;
    if (!added && !has_trait(node, kReshape) && !node.is("Cast") && !node.is("Expand")) return std::nullopt;
    offset += added.value_or(0);
    value = node.input(0);
  }
  const bool is_fed = value != nullptr && (value->name == "position_ids" || value->name == "cache_position");
  return is_fed ? Size(offset) : std::nullopt;
}

/// The table of cosines in which the node looks up positions, or null.
const Value* rotary_table(const Node& node) {
  if (node.is("GroupQueryAttention", kMicrosoftDomain))
    return Call(node).get_bool("do_rotary") ? node.input(7) : nullptr;
  if (node.is("RotaryEmbedding", kMicrosoftDomain)) return node.input(2);
  return node.is("RotaryEmbedding") && node.input(3) != nullptr ? node.input(1) : nullptr;
}

Size limit_of(const Node& node, const Dim& past, const Dim& tokens) {
  if (const Value* table = rotary_table(node)) return size_along(table, 0);
  Size size;
  Size offset;
  if (node.is("Gather")) {
    size = size_along(node.input(0), Call(node).get_int("axis"));
    offset = offset_of_positions(node.input(1), past);
  } else if (node.is("Slice")) {
    const Size axis = node.input(3) != nullptr ? excess(node.input(3)) : 0;
    size = axis ? size_along(node.input(0), *axis) : std::nullopt;
    offset = excess(node.input(2), past + tokens);
  }
  // An axis of one element is for broadcasting.
  return size > 1 && offset >= 0 && offset < size ? Size(*size - *offset) : std::nullopt;
}

Size stated_length(const ModelInfo& info) {
  for (const auto& [key, text] : info.metadata) {
    if (key != "context_length") continue;
    int64_t length = 0;
    const char* end = text.data() + text.size();
    if (std::from_chars(text.data(), end, length).ptr != end || length <= 0)
      fail(ErrorKind::kInvalidModel, "the metadata 'context_length' must be a count but is '{}'", text);
    return length;
  }
  return std::nullopt;
}

}  // namespace

std::optional<int64_t> context_length(const Model& model, const Dim& past, const Dim& tokens) {
  Size least = stated_length(model.info);
  for (const Node* node : model.main.nodes()) {
    const Size limit = limit_of(*node, past, tokens);
    if (limit && (!least || limit < least)) least = limit;
  }
  return least;
}

}  // namespace tensorgraft
