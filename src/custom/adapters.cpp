#include "custom/adapters.h"

#include <deque>

#include "custom/results.h"
#include "ops/inference.h"
#include "ops/kernel.h"
#include "ops/named_op.h"

namespace tensorgraft {
namespace {

template <class Face>
class CallAdapter : public Face {
 public:
  explicit CallAdapter(const Call& call) : call_(call) {}

  bool has_input(size_t input) final { return call_.has_input(input); }
  int64_t get_int(const char* name) final { return call_.get_int(name); }
  float get_float(const char* name) final { return call_.get_float(name); }
  const char* get_string(const char* name) final { return call_.get_string(name).c_str(); }
  std::span<const int64_t> get_ints(const char* name) final { return call_.get_ints(name); }
  std::span<const float> get_floats(const char* name) final { return call_.get_floats(name); }

 protected:
  const NamedOp& op() const { return static_cast<const NamedOp&>(call_.op()); }

  size_t checked_result(size_t result) const {
    if (result >= op().result_count()) fail("{} has no result {}", op().type, result);
    return result;
  }

 private:
  Call call_;
};

class InferAdapter final : public CallAdapter<InferCall>, Size::Algebra {
 public:
  explicit InferAdapter(Inference& in) : CallAdapter(in), in_(&in) {}

  DType dtype(size_t input) override { return in_->dtype(input); }

  std::span<const Size> shape(size_t input) override {
    std::vector<Size>& sizes = shapes_.emplace_back();
    for (const Dim& dim : in_->shape(input)) sizes.push_back(to_size(dim));
    return sizes;
  }

  Size unknown_size() override { return to_size(Dim::unknown()); }

  void set_result(size_t result, DType dtype, std::span<const Size> shape) override {
    Dims dims;
    for (const Size size : shape) dims.push_back(to_dim(size));
    declare_result(*in_, checked_result(result), dtype, std::move(dims));
  }

 private:
  Size combine(char operation, Size a, Size b) override {
    return to_size(combine_sizes(operation, to_dim(a), to_dim(b)));
  }
  bool differ(Size a, Size b) override { return tensorgraft::differ(to_dim(a), to_dim(b)); }
  int64_t value(int64_t number) override { return expressions_.at(number).value(); }

  Dim to_dim(Size size) const { return size.is_known() ? size.value() : expressions_.at(number_of(size)); }
  Size to_size(const Dim& dim) {
    if (dim.is_constant()) return dim.value();
    expressions_.push_back(dim);
    return expression(static_cast<int64_t>(expressions_.size()) - 1);
  }

  Inference* in_;
  Dims expressions_;
  std::deque<std::vector<Size>> shapes_;
};

class ComputeAdapter final : public CallAdapter<ComputeCall> {
 public:
  explicit ComputeAdapter(KernelCall& k) : CallAdapter(k), k_(&k), is_taken_(op().result_count()) {}

  DType dtype(size_t input) override { return k_->input(input).dtype(); }
  std::span<const int64_t> shape(size_t input) override { return k_->input(input).shape(); }

  void resize_result(size_t result, std::span<const int64_t> shape) override {
    if (is_taken_[checked_result(result)]) fail("result {} has its shape already", result);
    allocate_result(*k_, result, k_->output_type(result).dtype, {shape.begin(), shape.end()});
    is_taken_[result] = true;
  }

  void check_results() const {
    for (size_t i = 0; i < is_taken_.size(); ++i) {
      if (!is_taken_[i] && k_->allocate(i).size() > 0) fail("{} did not write result {}", op().type, i);
    }
  }

 private:
  std::span<std::byte> elements(Role role, size_t index, DType dtype) override {
    if (role == Role::kResult) is_taken_[checked_result(index)] = true;
    Tensor tensor = role == Role::kInput
                        ? k_->input(index)
                        : k_->allocate(role == Role::kResult ? index : op().output_of(index));
    if (dtype != DType::kUndefined && dtype != tensor.dtype()) {
      fail("{} must be {} but is {}",
           role == Role::kResult ? fmt::format("result {}", index) : op().input_names[index], name_of(dtype),
           describe(tensor));
    }
    return {tensor.bytes(), tensor.byte_size()};
  }

  void run_ranges(int64_t size, int64_t cost, void* task, void (*call)(void*, int64_t, int64_t)) override {
    if (size <= 0) return;
    k_->threads().for_ranges(size, std::max<int64_t>(cost, 1),
                             [&](int64_t begin, int64_t end) { call(task, begin, end); });
  }

  KernelCall* k_;
  std::vector<bool> is_taken_;
};

void guarded(FunctionRef<void()> body) {
  try {
    body();
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    fail("{}", error.what());
  } catch (...) {
    fail("the operator threw something that is not a std::exception");
  }
}

}  // namespace

void infer_through(void (*function)(InferCall&), Inference& in) {
  InferAdapter adapter(in);
  guarded([&] { function(adapter); });
  for (size_t i = 0; i < in.output_count(); ++i) {
    const bool is_result = i < static_cast<const NamedOp&>(in.op()).result_count();
    if (is_result && !in.output(i).shape) fail("`infer` of {} did not set result {}", in.op().type, i);
  }
}

void compute_through(void (*function)(ComputeCall&), KernelCall& k) {
  ComputeAdapter adapter(k);
  guarded([&] { function(adapter); });
  adapter.check_results();
}

}  // namespace tensorgraft
