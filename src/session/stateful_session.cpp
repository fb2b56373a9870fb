#include "session/stateful_session.h"

#include <utility>

#include "core/arrays/convert.h"
#include "core/fail.h"
#include "ir/clone.h"
#include "runtime/feeds.h"

namespace tensorgraft {

StatefulSession::StatefulSession(const Graph& graph, std::vector<StatePorts> ports,
                                 const SessionOptions& options)
    : ports_(std::move(ports)), programs_(clone(graph.model()), {.states = ports_}, options) {}

Outputs StatefulSession::run(Feeds feeds, std::span<State> states, const Window& window) const {
  const auto [first_row, rows, past, added] = window;
  const int64_t end = past + added;
  // Choosing a program takes only their shapes.
  for (size_t i = 0; i < states.size(); ++i) feeds[ports_[i].input] = states[i].view(0, rows, past).datum;
  const Block& main = programs_.model().main;
  const std::vector<const Datum*> matched = match_feeds(main, feeds);
  const std::shared_ptr<const Program> program = programs_.choose(matched, {.states = ports_});
  const FedStates& fed = program->states();

  std::vector<SlotValue> arguments = program->arguments_from(matched);
  for (size_t i = 0; i < states.size(); ++i) {
    State& state = states[i];
    state.move_to(*fed.feeds[i].memory);
    if (state.has_short_pieces() && !fed.takes_pieces) state.make_rows_whole();
    for (int64_t row = first_row; row < first_row + rows; ++row) state.reserve(row, end);
    arguments[fed.feeds[i].input] = state.view(first_row, rows, past);
    if (fed.feeds[i].is_in_place)
      arguments.insert(arguments.end(), {state.held_pool(), {state.table(first_row, rows, end)}});
  }
  std::vector<Datum> results = program->run(std::move(arguments));

  for (size_t i = 0; i < states.size(); ++i) {
    const FedStates::Feed& feed = fed.feeds[i];
    const Tensor present = std::exchange(results[feed.output], {}).tensor();
    const Tensor expected = states[i].view(first_row, rows, end).datum.tensor();
    const DType dtype = feed.is_in_place ? expected.dtype() : present.dtype();
    const Shape shape = feed.is_in_place ? to_vector<int64_t>(present) : present.shape();
    if (dtype != expected.dtype() || shape != expected.shape()) {
      fail(ErrorKind::kUnsupported, "output '{}' must be {} but is {}", ports_[i].output, describe(expected),
           describe(dtype, shape));
    }
    for (int64_t row = 0; row < rows && !feed.is_in_place; ++row) {
      const int64_t length = states[i].length(first_row + row);
      states[i]
          .row(first_row + row)
          .write(length, Row(dtype, shape, FedStates::kAxis).whole(present.bytes(), row), length,
                 end - length);
    }
  }
  Outputs outputs;
  for (size_t i = 0; i < results.size(); ++i) {
    if (!results[i].is_none()) outputs.emplace_back(main.ports()[i].name, std::move(results[i]));
  }
  return outputs;
}

}  // namespace tensorgraft
