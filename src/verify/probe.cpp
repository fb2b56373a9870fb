#include "verify/probe.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "core/arrays/convert.h"
#include "core/arrays/dtypes.h"
#include "core/fail.h"
#include "core/nearest.h"
#include "edit/scopes.h"
#include "edit/types.h"
#include "ops/registry.h"
#include "tensorgraft/edit.h"
#include "tensorgraft/session.h"
#include "verify/random_feeds.h"

namespace tensorgraft {
namespace {

/// The outermost Loop around the node.
std::optional<NodeRef> loop_around(const NodeRef& node) {
  std::optional<NodeRef> loop;
  for (auto owner = node.body().owner(); owner; owner = owner->body().owner()) {
    if (owner->get().is("Loop")) loop = owner;
  }
  return loop;
}

NodeRef choose_argmax(const Graph& graph, const std::string& name) {
  if (!name.empty()) {
    NodeRef node = find_node(graph, name);
    if (!node.get().is("ArgMax") || !loop_around(node))
      fail("{} is not an ArgMax inside a Loop", node.path());
    return node;
  }
  std::vector<NodeRef> candidates = find_nodes(graph, "ArgMax");
  std::erase_if(candidates, [](const NodeRef& node) { return !loop_around(node); });
  if (candidates.size() == 1) return candidates[0];
  if (candidates.empty()) fail("the model has no Loop with an ArgMax in it, so it is not a greedy decoder");
  std::vector<std::string> paths;
  paths.reserve(candidates.size());
  for (const NodeRef& node : candidates) paths.push_back(node.path());
  fail("{} nodes may pick the token; choose with --argmax among {}", paths.size(), listed(paths));
}

std::string choose_output(const Graph& graph, const std::string& name) {
  std::vector<std::string> candidates;
  for (const ValueInfo& output : graph.outputs()) {
    if (output.name == name) return name;
    const bool may_be_tokens =
        is_integer(output.dtype) && !output.is_sequence && (!output.shape || !output.shape->empty());
    if (may_be_tokens || !name.empty()) candidates.push_back(output.name);
  }
  if (!name.empty()) fail("the model has no output named '{}'{}", name, nearest_names(name, candidates));
  if (candidates.size() == 1) return candidates[0];
  if (candidates.empty()) fail("no output of the model is a list of integers; name one with --output");
  fail("{} outputs may hold the tokens; choose with --output among {}", candidates.size(),
       listed(candidates));
}

/// Whether a token that goes into the node can come out of it. Exporters mask tokens by arithmetic too.
bool carries_tokens(const Node& node) {
  return has_trait(node, kMovement) || has_trait(node, kReshape) || node.is("Identity") || node.is("Cast") ||
         node.is("Where") || node.is("Mul") || node.is("Add");
}

/// The integers with which the Loop compares the token that it has picked.
std::set<int64_t> compared_tokens(const NodeRef& argmax) {
  std::set<int64_t> tokens;
  std::unordered_set<NodeRef> seen;
  std::vector<ValueRef> pending = {argmax.output()};
  while (!pending.empty()) {
    const ValueRef value = pending.back();
    pending.pop_back();
    for (const Use& read : reads_of(value.get())) {
      const Node* owner = read.node->block().owner();
      const bool leaves_branch = read.node->is_return() && owner != nullptr && owner->is("If");
      if (leaves_branch && owner->output(read.index) != nullptr)
        pending.emplace_back(value.graph(), *owner->output(read.index));
    }
    for (const NodeRef& user : value.users()) {
      if (!seen.insert(user).second) continue;
      if (carries_tokens(user.get())) pending.push_back(user.output());
      if (!user.get().is("Equal")) continue;
      const ValueRef other = user.input(user.input(0) == value ? 1 : 0);
      const std::optional<Dims>& contents = other.get().type.contents;
      if (const std::optional<Tensor> constant = other.constant(); constant && constant->size() == 1) {
        tokens.insert(to_vector<int64_t>(*constant)[0]);
      } else if (contents && contents->size() == 1 && all_constant(*contents)) {
        tokens.insert(contents->front().value());
      }
    }
  }
  return tokens;
}

std::optional<int64_t> find_eos(const NodeRef& argmax) {
  const std::set<int64_t> tokens = compared_tokens(argmax);
  if (tokens.empty()) return std::nullopt;
  if (tokens.size() == 1) return *tokens.begin();
  std::vector<std::string> texts;
  texts.reserve(tokens.size());
  for (const int64_t token : tokens) texts.push_back(std::to_string(token));
  fail("{} tokens may end the text; choose with --eos among {}", texts.size(), listed(texts));
}

/// A dynamic size of the choice is a count of rows or of new tokens, and so is 1.
Tensor pinned_token(const NodeRef& argmax, int64_t token) {
  const std::optional<Dims> known = known_type(argmax.output().get()).shape;
  const Attribute* keepdims = argmax.get().attribute("keepdims");
  const bool drops_axis =
      keepdims != nullptr && keepdims->get<int64_t>() != nullptr && *keepdims->get<int64_t>() == 0;
  Shape shape;
  for (const Dim& size : known.value_or(Dims(drops_axis ? 1 : 2, 1)))
    shape.push_back(size.is_constant() ? size.value() : 1);
  Tensor tensor(DType::kInt64, shape);
  std::fill_n(tensor.data<int64_t>().data(), tensor.size(), token);
  return tensor;
}

/// Pins the sizes that inference knows, so that no encoder runs only to have its shape read.
void pin_known_integers(const Graph& graph) {
  const std::vector<ValueRef> values = find_values(graph);
  for (auto value = values.rbegin(); value != values.rend(); ++value) {
    const Type& type = value->get().type;
    const bool is_computed = value->producer() && !value->get().producer()->is("Constant");
    if (!is_computed || !type.is_static() || !type.contents || !all_constant(*type.contents)) continue;
    pin(*value, convert(Tensor::of(to_ints(*type.shape), to_ints(*type.contents)), type.dtype));
  }
}

void limit_trips(const NodeRef& loop, int64_t most) {
  const Graph& graph = loop.graph();
  const ValueRef limit = add_constant(graph, Tensor::of<int64_t>({}, {most}));
  if (loop.get().input(0) == nullptr) {
    // With a count and no condition, a Loop would ignore the condition that its body gives.
    set_input(loop, 0, limit);
    if (loop.get().input(1) == nullptr) set_input(loop, 1, add_constant(graph, Tensor::of<bool>({}, {true})));
    return;
  }
  const ValueRef is_lower = add_node(graph, "Less", {loop.input(0), limit}).output();
  set_input(loop, 0, add_node(graph, "Where", {is_lower, loop.input(0), limit}).output());
}

/// Runs a copy of the control graph that also gives the Loop's counter at each trip.
void run_control(const Feeds& all_feeds, const ProbeOptions& options, ProbeResult& result) {
  const Graph graph = copy(result.control);
  const NodeRef loop = find_node(graph, result.loop);
  limit_trips(loop, options.most_tokens + 1);
  expose(loop.bodies().at("body").inputs().at(0), result.output + "/trips");
  Feeds feeds;
  for (const ValueInfo& input : graph.inputs()) {
    if (all_feeds.contains(input.name)) feeds.emplace(input.name, all_feeds.at(input.name));
  }
  const Outputs outputs = Session(graph, {.threads = 1}).run(feeds, {.interrupted = options.interrupted});
  const std::vector<int64_t> tokens = to_vector<int64_t>(outputs[0].second.tensor());
  result.generated = outputs[1].second.tensor().size();
  result.stopped = result.generated <= options.most_tokens;
  result.length = static_cast<int64_t>(tokens.size());
  if (!tokens.empty()) result.last_token = tokens.back();
  // Some models start from their end token.
  const auto first_generated = tokens.end() - std::min(result.generated, result.length);
  result.has_eos = result.eos && std::find(first_generated, tokens.end(), *result.eos) != tokens.end();
}

}  // namespace

ProbeResult probe(const Graph& original, const ProbeOptions& options) {
  const Graph graph = copy(original);
  ProbeResult result{copy(graph)};
  const Graph& control = result.control;
  const NodeRef argmax = choose_argmax(control, options.argmax);
  const NodeRef loop = *loop_around(argmax);
  // The path of a node without a name changes when its results are pruned.
  if (loop.name().empty()) loop.get().name = loop.get().label();
  result.loop = loop.path();
  result.argmax = argmax.path();
  result.output = choose_output(control, options.output);
  for (const ValueInfo& output : graph.outputs()) {
    if (output.name != result.output) remove_output(control, output.name);
  }

  const Feeds feeds = random_feeds(graph, {}, {.shapes = options.shapes}).feeds;
  for (const auto& [name, feed] : feeds) {
    if (!feed.is_tensor()) continue;
    const Shape& shape = feed.tensor().shape();
    declare(find_value(control, name), feed.dtype(), std::vector<Dimension>(shape.begin(), shape.end()));
  }
  ensure_types(control.model());
  result.eos = options.eos ? options.eos : find_eos(argmax);
  const Tensor token = pinned_token(argmax, options.token);
  if (token.size() != 1) {
    fail("{} picks {} tokens at a time, but the probe follows one row", argmax.path(), token.size());
  }
  pin(argmax.output(), token);
  prune(control);
  pin_known_integers(control);
  prune(control, {.inputs = true});
  if (!loop.is_alive()) fail("output '{}' does not depend on {}", result.output, result.loop);
  run_control(feeds, options, result);
  return result;
}

}  // namespace tensorgraft
