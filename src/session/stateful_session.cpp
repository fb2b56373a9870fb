#include "session/stateful_session.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/arrays/convert.h"
#include "core/fail.h"
#include "runtime/feeds.h"
#include "runtime/profiler.h"
#include "runtime/state/fed_rows.h"

namespace tensorgraft {
namespace {

/// Those that grow come first, so that they have the numbers of their feeds.
std::vector<StatePorts> in_groups(std::vector<StatePorts> ports) {
  std::vector<StatePorts> sources = ports;
  std::erase_if(ports, [](const StatePorts& names) { return names.output.empty(); });
  std::erase_if(sources, [](const StatePorts& names) { return !names.output.empty(); });
  ports.insert(ports.end(), sources.begin(), sources.end());
  return ports;
}

/// Attention over packed tokens is bound to a length that is rounded up, but stops at each row's end.
void count_only_entries(Profile& profile, const Ints& ends, int64_t length) {
  const int64_t entries = std::accumulate(ends.begin(), ends.end(), int64_t{0}) / std::ssize(ends);
  for (Profile::Step& step : profile.steps) {
    if (step.type != "FusedAttention") continue;
    step.flops = step.flops / length * entries;
    step.bytes = step.bytes / length * entries;
  }
}

}  // namespace

StatefulSession::StatefulSession(std::shared_ptr<Model> model, std::vector<StatePorts> ports,
                                 const SessionOptions& options)
    : ports_(in_groups(std::move(ports))), programs_(std::move(model), {.states = ports_}, options) {
  const FedStates& fed = programs_.usual().states();
  auto names = ports_.begin();
  for (const auto& [group, store] : {std::pair(&fed.growing, &store_), {&fed.sources, &source_store_}}) {
    for (const FedStates::Feed& feed : group->feeds) {
      const Type& type =
          (*std::ranges::find(programs_.model().main.inputs(), names++->input, &Value::name))->type;
      store->add_pool(type.dtype, type.shape->at(1).value(), type.shape->at(3).value(), *feed.memory);
    }
  }
}

bool StatefulSession::can_pack(const FedStates& fed) const {
  return FedRows::suits(store_, fed.growing) &&
         (fed.sources.feeds.empty() || FedRows::suits(source_store_, fed.sources));
}

CachedRow StatefulSession::add_source(std::span<const Tensor> tensors) {
  CachedRow row;
  if (tensors.empty()) return row;
  const int64_t length = tensors[0].rank() == 4 ? tensors[0].shape()[FedStates::kAxis] : 0;
  if (length == 0)
    fail("the encoder must give [1,heads,length,size] with some length, but gives {}", describe(tensors[0]));
  source_store_.reserve(row, length);
  const Ints pieces = row.pieces();
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Tensor& tensor = tensors[i];
    const Tensor expected = FedRows::stand_in(source_store_.pools()[i], 1, length).datum.tensor();
    if (tensor.dtype() != expected.dtype() || tensor.shape() != expected.shape()) {
      fail("input '{}' must be {}, but the encoder gives {}", ports_[store_.pools().size() + i].input,
           describe(expected), describe(tensor));
    }
    source_store_.row(i, pieces).write(
        0, Row(tensor.dtype(), tensor.shape(), FedStates::kAxis).whole(tensor.bytes(), 0), 0, length,
        programs_.threads());
  }
  row.extend(length);
  return row;
}

bool StatefulSession::set_feeds(Feeds feeds, const Sizes& sizes) {
  bool is_as_before = proven_ && sizes_ == sizes;
  for (auto& [name, datum] : feeds) {
    Datum& own = feeds_[name];
    is_as_before = is_as_before && own.is_tensor() && own.tensor().shape() == datum.tensor().shape();
    own = std::move(datum);
  }
  if (is_as_before) return true;
  proven_.reset();
  sizes_ = sizes;
  auto names = ports_.begin();
  for (const auto& [store, length] :
       {std::pair(&store_, sizes.past), {&source_store_, sizes.source_length}}) {
    for (const SlotValue& pool : store->pools()) {
      const Shape& shape = pool.datum.tensor().shape();
      feeds_[names++->input] =
          Tensor::borrow(pool.datum.dtype(), {sizes.lanes, shape[1], length, shape[3]}, nullptr);
    }
  }
  return false;
}

Outputs StatefulSession::run(Feeds feeds, const Window& window) {
  const auto& [lanes, past, added, is_packed] = window;
  const int64_t count = std::ssize(lanes);
  std::vector<CachedRow*> rows;
  std::vector<CachedRow*> sources;
  Ints starts;
  Ints ends;
  Ints source_ends;
  for (const Lane& lane : lanes) {
    store_.reserve(*lane.entries, lane.start + added);
    rows.push_back(lane.entries);
    sources.push_back(lane.source);
    starts.push_back(is_packed ? lane.start : past);
    ends.push_back(starts.back() + added);
    source_ends.push_back(lane.source != nullptr ? lane.source->length() : 0);
  }
  const int64_t source_length = std::ranges::max(source_ends);

  const bool is_as_before = set_feeds(std::move(feeds), {count, past, added, source_length});
  const Block& main = programs_.model().main;
  const std::vector<const Datum*> matched = match_feeds(main, feeds_);
  std::shared_ptr<const Program> program = std::move(proven_);
  if (!is_as_before) program = programs_.choose(matched, {.states = ports_});
  const FedStates& fed = program->states();
  if (is_packed && !can_pack(fed)) fail(ErrorKind::kUnsupported, "the model cannot read packed tokens");

  std::vector<SlotValue> arguments = program->arguments_from(matched);
  if (fed.is_open)
    arguments.insert(arguments.end(),
                     {{Tensor::of({count}, starts)}, {Tensor::of<int64_t>({1}, {past + added})}});
  const bool has_gaps =
      !is_packed && std::ranges::any_of(lanes, [&](const Lane& lane) { return lane.start != window.past; });
  const FedRows growing(store_, fed.growing, std::move(rows), past, past + added,
                        has_gaps || !FedRows::suits(store_, fed.growing));
  growing.pass(arguments, fed.is_open, ends);
  if (!fed.sources.feeds.empty()) {
    FedRows(source_store_, fed.sources, std::move(sources), source_length, source_length,
            !FedRows::suits(source_store_, fed.sources))
        .pass(arguments, fed.is_open, source_ends);
  }
  std::vector<Datum> results = profiles_ == nullptr
                                   ? program->run(std::move(arguments))
                                   : run_profiled(*program, std::move(arguments), profiles_->emplace_back());
  if (profiles_ != nullptr && is_packed && fed.sources.feeds.empty())
    count_only_entries(profiles_->back(), ends, past + added);

  for (size_t i = 0; i < fed.growing.feeds.size(); ++i) {
    const FedStates::Feed& feed = fed.growing.feeds[i];
    const Datum result = std::exchange(results[feed.output], {});
    if (is_as_before && !growing.is_copied()) continue;
    const Tensor& present = result.tensor();
    const Tensor expected = FedRows::stand_in(store_.pools()[i], count, past + added).datum.tensor();
    const DType dtype = feed.takes_pool ? expected.dtype() : present.dtype();
    const Shape shape = feed.takes_pool ? to_vector<int64_t>(present) : present.shape();
    if (dtype != expected.dtype() || shape != expected.shape()) {
      fail(ErrorKind::kUnsupported, "output '{}' must be {} but is {}", ports_[i].output, describe(expected),
           describe(dtype, shape));
    }
    for (int64_t row = 0; row < count; ++row) {
      const int64_t start = lanes[row].start;
      growing.keep(i, row, start, ports_[i].closes_gaps ? start : past, added,
                   feed.takes_pool ? Tensor() : present);
    }
  }
  proven_ = std::move(program);
  Outputs outputs;
  for (size_t i = 0; i < results.size(); ++i) {
    if (!results[i].is_none()) outputs.emplace_back(main.ports()[i].name, std::move(results[i]));
  }
  return outputs;
}

}  // namespace tensorgraft
