#include "quantise/observe.h"

#include <cmath>
#include <cstring>
#include <mutex>

#include "ops/fused/group.h"
#include "ops/kernel.h"
#include "ops/named_op.h"
#include "quantise/layers.h"

namespace tensorgraft::quantise {
namespace {

/// A run's kernels are called on its own thread. In any other run the operator only copies.
thread_local const Observer::Record* current_record = nullptr;

void run_observe(KernelCall& k) {
  const Tensor& x = k.input();
  Tensor copy = k.allocate();
  if (x.size() == 0) return;
  std::memcpy(copy.bytes(), x.bytes(), x.byte_size());
  if (current_record != nullptr) (*current_record)(k.get_int("index"), convert(x, DType::kFloat32));
}

void define_observe() {
  NamedOp op("Observe", kEngineDomain);
  op.add_input("x", NamedOp::Use::kRead);
  op.required("index", Op::kInt);
  op.compute = run_observe;
  add_named_ops({op});
}

Graph observing(const Model& model, const Values& values) {
  static std::once_flag defined;
  std::call_once(defined, define_observe);
  const ModelCopy copy(model);
  for (size_t i = 0; i < values.size(); ++i) {
    Value* value = copy.map.at(values[i]);
    Block& block = value->block();
    Node* next = value->producer() != nullptr ? value->producer()->next() : block.first_node();
    Node* observe = block.add_node({std::string(kEngineDomain), "Observe", 1}, {}, 1, next);
    observe->set_attribute({"index", i});
    for (const Use& use : value->uses()) {
      if (observe->name.empty() && !use.node->is_return()) observe->name = use.node->label();
    }
    value->replace_uses_with(observe->output());
    observe->set_inputs({value});
  }
  return copy.graph;
}

}  // namespace

Observer::Observer(const Model& model, const Values& values, Record record, const Job& job)
    : record_(std::move(record)), job_(job), session_(job.compile(observing(model, values))) {}

void Observer::run(const Feeds& feeds, const RunOptions& options) const {
  struct Scope {
    const Record* outer;
    ~Scope() { current_record = outer; }
  } const scope{std::exchange(current_record, &record_)};
  session_.run(feeds, options);
}

void Observer::run_samples(std::string_view activity) const {
  job_.for_each_sample(activity, [&](size_t /*index*/, const Feeds& feeds) { run(feeds); });
}

void expect_finite(const Tensor& floats) {
  if (const float largest = largest_magnitude(floats.data<float>()); !std::isfinite(largest)) {
    fail("its input holds {}; leave out the sample, or keep the layer as it is",
         std::isnan(largest) ? "NaN" : "an infinity");
  }
}

}  // namespace tensorgraft::quantise
