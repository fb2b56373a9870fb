#include "generate/graph/length_choices.h"

#include <algorithm>
#include <unordered_map>

#include "core/arrays/dtypes.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

/// What a value depends on. Each includes those before it.
enum class Source { kNothing, kLength, kTokens };

class Search {
 public:
  explicit Search(const Block& main) {
    for (const Value* input : main.inputs()) {
      if (input->name == "attention_mask" || input->name == "position_ids" ||
          input->name == "cache_position") {
        sources_[input] = Source::kLength;
      } else if (input->name != "use_cache_branch" && !input->weight()) {
        sources_[input] = Source::kTokens;
      }
      if (input->name == "input_ids" && input->type.rank() == 2) {
        batch_ = (*input->type.shape)[0];
        tokens_ = (*input->type.shape)[1];
      }
    }
    visit(main, false);
  }

  LengthChoices found;

 private:
  Source source_of(const Value* value) const {
    if (value != nullptr && value->outer() != nullptr) return source_of(value->outer());
    const auto known = sources_.find(value);
    return known != sources_.end() ? known->second : Source::kNothing;
  }

  /// A model must give the same logits however many rows and tokens come at a time.
  bool ignores_length(const Value& value) const {
    const std::optional<Dims>& contents = value.type.contents;
    return contents && std::all_of(contents->begin(), contents->end(), [&](const Dim& element) {
             return element.is_constant() || element == batch_ || element == tokens_ ||
                    element == batch_ * tokens_;
           });
  }

  bool has_batch_axis(const Value& value) const {
    return value.type.rank() > 0 && !batch_.is_constant() && value.type.shape->front() == batch_;
  }

  /// Whether it has a few elements for the run or for each row, and so none for each token.
  bool is_small(const Value* value) const {
    constexpr int64_t kMostElements = 512;
    if (value == nullptr || !value->type.is_tensor() || !value->type.shape) return false;
    const Dim size = product(std::span(*value->type.shape).subspan(has_batch_axis(*value) ? 1 : 0));
    return size.is_constant() && size.value() <= kMostElements;
  }

  /// Most integers are sizes and offsets, which are meant to change. So a choice is a condition, the index of
  /// a table, or the last of a chain of floats.
  bool is_choice(const Value& value) const {
    return std::any_of(value.uses().begin(), value.uses().end(), [&](const Use& use) {
      const Node& reader = *use.node;
      if (reader.is("If") && reader.input(0) == &value) return true;
      if (!is_small(&value) || reader.is_return()) return false;
      if (value.type.dtype == DType::kBool) return true;
      const Value* result = reader.output();
      const bool gives_floats = result != nullptr && is_float(result->type.dtype);
      if (!is_float(value.type.dtype)) return reader.is("Gather") && use.index == 1 && gives_floats;
      return !reader.is("Range") && !(gives_floats && is_small(result));
    });
  }

  void visit(const Block& block, bool is_body) {
    for (const Node* node : block.nodes()) {
      Source source = Source::kNothing;
      for (const Value* input : node->inputs()) source = std::max(source, source_of(input));
      for (const Body& body : node->bodies()) {
        for (const Value* input : body.block->inputs()) sources_[input] = source;
        visit(*body.block, true);
        for (const Value* output : body.block->outputs()) source = std::max(source, source_of(output));
      }
      if (has_trait(*node, kShapeOnly)) source = std::min(source, Source::kLength);
      for (Value* result : node->outputs()) {
        if (result == nullptr || ignores_length(*result)) continue;
        sources_[result] = source;
        if (source != Source::kLength || !is_choice(*result)) continue;
        found.has_hidden = found.has_hidden || is_body;
        if (!is_body) found.choices.push_back({result, has_batch_axis(*result)});
      }
    }
  }

  std::unordered_map<const Value*, Source> sources_;
  Dim batch_;
  Dim tokens_;
};

}  // namespace

LengthChoices find_length_choices(const Block& main) { return Search(main).found; }

}  // namespace tensorgraft
