#pragma once

#include <functional>

#include "quantise/job.h"

namespace tensorgraft::quantise {

/// Runs a model, and shows some of its values as they are made. Those in a body are shown on every trip. None
/// is kept, so this takes little more memory than a plain run.
class Observer {
 public:
  /// Gets a value's position in the list, and its elements as float32. Its errors name the value's reader.
  using Record = std::function<void(size_t, const Tensor&)>;

  /// The values are of `model`, at any depth, and hold floats.
  Observer(const Model& model, const Values& values, Record record, const Job& job);

  void run(const Feeds& feeds, const RunOptions& options = {}) const;
  void run_samples(std::string_view activity) const;

 private:
  Record record_;
  const Job& job_;
  Session session_;
};

/// Throws unless all the elements of a layer's input are finite.
void expect_finite(const Tensor& floats);

}  // namespace tensorgraft::quantise
