#pragma once

#include <span>

#include "runtime/state/state.h"
#include "session/programs.h"

namespace tensorgraft {

/// A Session some of whose inputs come from its caller's States, which each run extends. Threads may share
/// it, each with States of its own.
class StatefulSession {
 public:
  StatefulSession(const Graph& graph, std::vector<StatePorts> ports, const SessionOptions& options);

  /// The neighbouring rows that a run takes. The model sees `past` entries of each, which is no fewer than
  /// the row's length, and must add `added` more.
  struct Window {
    int64_t first_row;
    int64_t rows;
    int64_t past;
    int64_t added;
  };

  /// There is a State for each of the ports. Beyond their lengths, which stay as they are, the rows then hold
  /// what the model gave there. Returns the model's other outputs.
  Outputs run(Feeds feeds, std::span<State> states, const Window& window) const;

  int threads() const { return programs_.threads().count(); }

 private:
  std::vector<StatePorts> ports_;
  Programs programs_;
};

}  // namespace tensorgraft
