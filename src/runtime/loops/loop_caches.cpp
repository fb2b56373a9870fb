#include "runtime/loops/loop_caches.h"

#include <algorithm>
#include <optional>

#include "core/arrays/dtypes.h"
#include "ops/fused/attention_parts.h"
#include "rewrite/operands.h"
#include "runtime/loops/loop_body.h"
#include "runtime/state/append.h"

namespace tensorgraft {
namespace {

using In = AttentionInputs;
constexpr int kControls = LoopBody::kControls;

int carried_count(const Block& body) {
  const Node* loop = body.owner();
  const bool is_sound = loop != nullptr && loop->is("Loop") &&
                        loop->inputs().size() == body.inputs().size() &&
                        body.outputs().size() == loop->outputs().size() + 1 &&
                        loop->inputs().size() <= loop->outputs().size() + kControls;
  return is_sound ? static_cast<int>(body.inputs().size()) - kControls : 0;
}

/// A carried value that one Concat extends by a known amount; its `start` and `end` are not set.
std::optional<LoopCache> steady_growth(const Block& body, int state) {
  const Value* before = body.inputs()[kControls + state];
  Node* concat = made_by(body.outputs()[1 + state], "Concat");
  if (concat == nullptr || concat->inputs().size() != 2 || concat->input(0) != before || !concat->input(1))
    return std::nullopt;
  const Type& piece = concat->input(1)->type;
  const int rank = piece.rank();
  if (!piece.shape || !piece.is_tensor() || !before->type.is_tensor() || before->type.rank() != rank)
    return std::nullopt;
  int64_t axis = Call(*concat).get_int("axis");
  if (axis < -rank || axis >= rank) return std::nullopt;
  if (axis < 0) axis += rank;
  const Dim& added = (*piece.shape)[axis];
  if (!added.is_constant() || added.value() < 1) return std::nullopt;
  return LoopCache{state, static_cast<int>(axis), added.value(), concat};
}

/// Whether the Concat cannot fail.
bool pieces_fit(const LoopCache& cache) {
  const Type& whole = cache.concat->input(0)->type;
  const Type& piece = cache.concat->input(1)->type;
  Dims shape = whole.shape.value();
  shape[cache.axis] = cache.added;
  return shape == piece.shape && whole.dtype == piece.dtype && whole.dtype != DType::kUndefined &&
         whole.dtype != DType::kString;
}

/// Whether only an end could hide keys from it.
bool is_unmasked_attention(const Node& node) {
  if (!node.is("FusedAttention", kOwnDomain)) return false;
  for (size_t i = 0; i < In::kSink; ++i) {
    const Value* input = node.input(i);
    if (i <= In::kValues ? input == nullptr || input->type.dtype != DType::kFloat32 : input != nullptr)
      return false;
  }
  return true;
}

/// A cache, and the attention nodes that read it.
struct Candidate {
  /// Follows `value`, in which the cache grows along `axis`. False if anything else reads it.
  bool collect_readers(const Value* value, int64_t axis, int transposes = 0) {
    constexpr int kMostTransposes = 4;
    return std::all_of(value->uses().begin(), value->uses().end(), [&](const Use& use) {
      Node& node = *use.node;
      if (node.is_return()) return transposes == 0 && use.index == 1 + cache.state;
      if (node.is("Transpose")) {
        const std::optional<Ints> order = permutation_of(node);
        return order && node.output() != nullptr && transposes < kMostTransposes &&
               collect_readers(node.output(), std::find(order->begin(), order->end(), axis) - order->begin(),
                               transposes + 1);
      }
      const int64_t from_back = value->type.rank() - axis;
      const bool is_keys = use.index == In::kKeys && from_back == 1;
      if (!is_unmasked_attention(node) || (!is_keys && (use.index != In::kValues || from_back != 2)))
        return false;
      (is_keys ? as_keys : as_values).push_back(&node);
      return true;
    });
  }

  LoopCache cache;
  Dim first_length;
  std::vector<Node*> as_keys;
  std::vector<Node*> as_values;
};

/// Whether each attention that reads the candidate has its other half in one that is always as long.
bool has_partners(const Candidate& one, const std::vector<Candidate>& all) {
  const auto are_partnered = [&](auto own, auto others) {
    return std::all_of((one.*own).begin(), (one.*own).end(), [&](const Node* reader) {
      return std::any_of(all.begin(), all.end(), [&](const Candidate& other) {
        return other.first_length == one.first_length && other.cache.added == one.cache.added &&
               std::count((other.*others).begin(), (other.*others).end(), reader) > 0;
      });
    });
  };
  return are_partnered(&Candidate::as_keys, &Candidate::as_values) &&
         are_partnered(&Candidate::as_values, &Candidate::as_keys);
}

/// Whether the node takes the last `added` elements along the axis, and all of every other.
bool slices_last_piece(const Node& node, const LoopCache& growth) {
  if (!node.is("Slice") || node.output() == nullptr) return false;
  constexpr int64_t kBeyondAnyLength = int64_t{1} << 48;
  const int rank = growth.concat->input(0)->type.rank();
  const std::optional<Ints> ends = list_of(node, "ends", 2);
  const std::optional<Ints> axes = list_of(node, "axes", 3);
  const std::optional<Ints> steps = list_of(node, "steps", 4);
  return list_of(node, "starts", 1) == Ints{-growth.added} && ends && ends->size() == 1 &&
         ends->front() >= kBeyondAnyLength &&
         (axes == Ints{growth.axis} || axes == Ints{growth.axis - rank}) &&
         (steps == Ints() || steps == Ints{1});
}

bool carry_last_piece(Node& loop, Block& body, int state) {
  const std::optional<LoopCache> growth = steady_growth(body, state);
  if (!growth || loop.input(kControls + state) == nullptr) return false;
  const std::vector<Use>& uses = growth->concat->input(0)->uses();
  const auto slice = std::find_if(uses.begin(), uses.end(), [&](const Use& use) {
    return use.index == 0 && slices_last_piece(*use.node, *growth);
  });
  if (slice == uses.end()) return false;
  Node* node = slice->node;
  Emitter e(loop);
  Values inputs = loop.inputs();
  inputs.push_back(e("Slice", {inputs[kControls + state], e.ints({-growth->added}), e.ints({INT64_MAX}),
                               e.ints({growth->axis})}));
  loop.set_inputs(inputs);
  loop.add_output();
  body.add_output(growth->concat->input(1));
  node->output()->replace_uses_with(body.add_input(node->output()->name));
  body.erase(node);
  return true;
}

}  // namespace

std::vector<LoopCache> open_caches(Block& body) {
  std::vector<Candidate> candidates;
  for (int state = 0; state < carried_count(body); ++state) {
    const std::optional<LoopCache> cache = steady_growth(body, state);
    const Value* first = body.owner()->input(kControls + state);
    if (!cache || !pieces_fit(*cache) || cache->concat->input(0)->uses().size() != 1 || first == nullptr ||
        first->type.rank() != cache->concat->input(0)->type.rank())
      continue;
    Candidate candidate = {*cache, first->type.shape.value()[cache->axis]};
    if (candidate.collect_readers(cache->concat->output(), cache->axis))
      candidates.push_back(std::move(candidate));
  }
  while (true) {
    const auto lone = std::find_if(candidates.begin(), candidates.end(),
                                   [&](const Candidate& one) { return !has_partners(one, candidates); });
    if (lone == candidates.end()) break;
    candidates.erase(lone);
  }
  std::vector<LoopCache> caches;
  for (Candidate& candidate : candidates) {
    LoopCache& cache = caches.emplace_back(candidate.cache);
    for (Value** length : {&cache.start, &cache.end})
      *length = body.add_constant("", make_weight(Tensor::zeros(DType::kInt64, {})));
    Node& append = *cache.concat;
    append.set_inputs({append.input(0), append.input(1), cache.start});
    append_in_place(append, append.input(0), nullptr);
    for (Node* attention : candidate.as_keys) {
      Values inputs = attention->inputs();
      inputs.resize(In::kCount);
      inputs[In::kEnds] = cache.end;
      attention->set_inputs(inputs);
    }
  }
  return caches;
}

bool carry_last_pieces(Block& main) {
  std::vector<Node*> loops;
  main.for_each_node([&](Node& node) {
    // A new carried value would have to go ahead of any scan outputs.
    if (node.is("Loop") && node.body("body") != nullptr &&
        node.inputs().size() == node.outputs().size() + kControls)
      loops.push_back(&node);
  });
  bool has_changed = false;
  for (Node* loop : loops) {
    Block& body = *loop->body("body");
    for (int state = carried_count(body); state-- > 0;) has_changed |= carry_last_piece(*loop, body, state);
  }
  return has_changed;
}

}  // namespace tensorgraft
