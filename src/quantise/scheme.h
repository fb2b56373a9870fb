#pragma once

#include <memory>
#include <span>
#include <string>

#include "quantise/job.h"
#include "quantise/layers.h"

namespace tensorgraft::quantise {

enum class Width { kNarrow, kMiddle, kOriginal };

/// One of the things that a model can be quantised to. It learns what it needs of the prepared model when it
/// is made, and can then narrow any copy of that, in any choice of widths.
class Scheme {
 public:
  virtual ~Scheme() = default;

  /// Why the layer has to stay as it is; empty if it need not.
  virtual std::string obstacle(const Layer& layer) const = 0;
  /// Whether `kMiddle` is a width of its own.
  virtual bool has_middle() const { return false; }
  /// The type of the layer's weight at a width other than the original.
  virtual std::string precision(const Layer& layer, Width width) const = 0;

  /// Rewrites the layers of a copy. Each has the width at its `number`, and may come with dead nodes.
  virtual void write(Model& copy, const Layers& layers, std::span<const Width> widths) = 0;
};

/// `layers` are those that may be narrowed.
std::unique_ptr<Scheme> int8_scheme(const Model& model, const Layers& layers, const Job& job);
std::unique_ptr<Scheme> int4_scheme(const Model& model, const Layers& layers, const Job& job);
std::unique_ptr<Scheme> float16_scheme(const Graph& graph, const Layers& layers, const Job& job);

}  // namespace tensorgraft::quantise
