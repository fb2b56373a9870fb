#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/memory/memory_space.h"
#include "rewrite/driver.h"
#include "runtime/plan/step.h"

namespace tensorgraft {

class Placement;
class Routines;

/// A node's step, or none.
struct Lowered {
  std::unique_ptr<Step> step;
  /// The constant inputs of which the step has its own copy, so that the engine need keep none. Such a step
  /// cannot leave its work to the reference kernel.
  std::vector<size_t> taken;
};

/// What a device gives the runtime. One serves one compiled program, and holds the weights that it has
/// prepared.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  /// As profiles show it.
  virtual std::string name() const = 0;
  /// Where its steps read and write.
  virtual const MemorySpace& memory() const = 0;

  /// Is shown the graph as it was written, before any rule has changed it.
  virtual void survey(Block& /*main*/) {}
  /// Whether it has steps for the engine's operators on 8-bit codes. The first back end decides.
  virtual bool wants_integer_fusions() const { return true; }

  /// Whether it wants the node, going by the types that are known while compiling.
  virtual bool takes(const Node& node) const = 0;
  /// The fusions that only it wants. They run after the engine's own, and join what `placement` lets them.
  virtual Rules rules(Placement& /*placement*/) const { return {}; }
  /// Is called once for each node that it takes, and each Group that its rules made. A node without a step
  /// goes to the next back end, and in the end to its reference kernel.
  virtual Lowered lower(const Node& node, const Threads& threads) = 0;

  /// The memory of the weights that it has prepared.
  virtual size_t weight_bytes() const { return 0; }
  /// Quicker routines for the reference kernels, which run on the host; or null.
  virtual const Routines* routines() const { return nullptr; }
};

/// In order of preference.
using Backends = std::vector<std::shared_ptr<Backend>>;

}  // namespace tensorgraft
