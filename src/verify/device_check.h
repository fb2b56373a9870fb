#pragma once

// Small seeded models that between them reach every kernel of the GPU back end.

#include <functional>
#include <string>
#include <vector>

#include "tensorgraft/ops.h"
#include "tensorgraft/session.h"

namespace tensorgraft {

/// Builds a case's graph, and its feeds.
class Sketch {
 public:
  /// Its floating-point inputs and weights are of that type.
  explicit Sketch(DType dtype = DType::kFloat32) : dtype_(dtype) {}

  /// Numbers between -1 and 1.
  ValueRef input(const Shape& shape);
  /// Whole numbers from `least` up to `end`.
  ValueRef input(const Shape& shape, DType dtype, int64_t least, int64_t end);
  /// Numbers between -`scale` and `scale`.
  ValueRef weight(const Shape& shape, double scale = 1);
  ValueRef weight(const Shape& shape, DType dtype, int64_t least, int64_t end);

  ValueRef node(const std::string& type, const Arguments& inputs, const AttributeMap& attributes = {},
                const std::string& domain = "") const;
  void output(const ValueRef& value);
  /// Makes a node whose results are all outputs.
  void outputs(size_t count, const std::string& type, const Arguments& inputs,
               const AttributeMap& attributes = {}, const std::string& domain = "");

  const Builder& builder() const { return builder_; }
  Feeds feeds(uint64_t seed) const;

 private:
  struct Numbers {
    DType dtype;
    Shape shape;
    double least;
    double end;

    Tensor draw(uint64_t seed, uint64_t stream) const;
  };

  ValueRef input_of(Numbers numbers);

  DType dtype_;
  Builder builder_;
  std::vector<Numbers> inputs_;
  uint64_t weights_ = 0;
  int outputs_ = 0;
};

struct DeviceCase {
  std::string name;
  void (*build)(Sketch&);
  DType dtype = DType::kFloat32;
  Precision precision = Precision::kFloat32;
  /// With other feeds each time. From the second on, CUDA replays a graph.
  int runs = 1;
  /// Whether the graph is a decoder, to be run by a Generator.
  bool generates = false;
};

std::vector<DeviceCase> device_cases();

struct Verdict {
  enum class Kind { kAgrees, kDiffers, kRanElsewhere, kFailed };

  Kind kind = Kind::kAgrees;
  std::string detail;
};

/// Runs a case on the device and on the reference engine. It throws only if it is interrupted.
Verdict check_on_device(const DeviceCase& device_case, const std::string& device);

}  // namespace tensorgraft
