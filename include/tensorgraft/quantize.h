#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensorgraft/session.h"

namespace tensorgraft {

struct QuantizeOptions {
  /// Typical inputs. With them int8 is static, int4 rounds better, and the error is measured.
  std::optional<std::vector<Feeds>> calibration;
  /// What errors call the samples, such as their files. One without a name goes by its position.
  std::vector<std::string> sample_names;
  /// The most that any output may be off on the samples. Just enough layers are kept wider to meet it.
  std::optional<double> max_error;
  /// How static int8 chooses the range of an activation: "margin", "minmax", "percentile" or "mse".
  std::string ranges = "margin";
  /// Has int8 scale its activations at run time even with samples, which then only measure.
  bool dynamic = false;
  /// Layers to leave as they are, by name or path, with `*` and `?` as wildcards.
  std::vector<std::string> keep;
  /// Has a model without samples timed on made-up inputs. By an input's name its shape, or by a dynamic
  /// dimension's name its size; any other is 1.
  std::optional<std::map<std::string, Shape>> shapes;
  int threads = 0;  ///< 0 for every CPU that the process may use.
  /// Told on the calling thread what is going on, and how much of that is done.
  std::function<void(std::string_view activity, int64_t done, int64_t total)> progress;
  /// As in RunOptions.
  std::function<bool()> interrupted;
};

/// A node with a weight.
struct QuantizedLayer {
  std::string name;  ///< Its label, which it has in the result too.
  std::string path;
  std::string op_type;
  std::string precision;  ///< That of its weight now, such as "int8" or "float32".
  std::string reason;     ///< Why it is wider than was asked for; empty if it is not.
  /// The error of the outputs when this layer alone is narrowed, and its square's part of all such squares.
  /// A layer that `max_error` kept wider has them too.
  std::optional<double> error;
  std::optional<double> share;
};

struct QuantizeReport {
  std::string to;
  size_t samples = 0;
  /// Of all the weights.
  uint64_t bytes_before = 0;
  uint64_t bytes_after = 0;
  /// For each output, over all the samples: the norm of the difference divided by the norm of the original.
  /// For one that does not hold floats it is the fraction of its elements that changed.
  std::vector<std::pair<std::string, double>> output_errors;
  /// The largest of those. There is none without samples.
  std::optional<double> error;
  /// Of one run on this machine, on the first sample or on made-up inputs.
  std::optional<double> seconds_before;
  std::optional<double> seconds_after;
  /// Those inputs, as in "x float32[1,3,224,224]"; or, without times, why there are none.
  std::string timing_note;
  std::vector<QuantizedLayer> layers;

  /// For people to read.
  std::string text() const;
};

/// Simplifies the graph and narrows its layers, in place, to "int8", "int4" or "float16". Inputs and outputs
/// keep their types. If it throws, the graph is as it was; if not, handles to its nodes have expired.
QuantizeReport quantize(const Graph& graph, std::string_view to, const QuantizeOptions& options = {});

}  // namespace tensorgraft
