#include "ops/onnx/elementwise/elementwise.h"

#include <algorithm>

#include "core/arrays/loop_nest.h"
#include "ops/input_checks.h"
#include "ops/onnx/movement/element_moves.h"

namespace tensorgraft {
namespace {

constexpr size_t kMostInputs = 3;

/// Feeds a loop with runs in which each input either advances or repeats one element. A repeated element is
/// spread over a small buffer, so that every loop needs only its contiguous form.
class RunFeeder {
 public:
  RunFeeder(std::span<const Tensor> inputs, const std::array<bool, kMostInputs>& repeats, Tensor& output,
            ElementLoop loop)
      : count_(inputs.size()), output_(output.bytes()), output_size_(size_of(output.dtype())), loop_(loop) {
    for (size_t i = 0; i < count_; ++i) {
      Source& source = sources_[i];
      source.dtype = inputs[i].dtype();
      source.base = inputs[i].bytes();
      source.size = static_cast<int64_t>(size_of(source.dtype));
      source.repeats = repeats[i];
      if (repeats[i])
        longest_ = std::min(longest_, source.dtype == DType::kString ? 1 : kBufferBytes / source.size);
    }
  }

  /// `offsets` has one for each input and then one for the output.
  void run(const int64_t* offsets, int64_t length) {
    std::array<const std::byte*, kMostInputs> pointers{};
    for (size_t i = 0; i < count_; ++i) {
      Source& source = sources_[i];
      pointers[i] = source.base + offsets[i] * source.size;
      if (!source.repeats || longest_ == 1 || length == 1) continue;
      fill_elements(source.dtype, pointers[i], source.buffer.data(), std::min(length, longest_));
      pointers[i] = source.buffer.data();
    }
    for (int64_t done = 0; done < length;) {
      const int64_t part = std::min(longest_, length - done);
      loop_(pointers.data(), output_ + (offsets[count_] + done) * output_size_, part);
      done += part;
      for (size_t i = 0; i < count_; ++i) pointers[i] += sources_[i].repeats ? 0 : part * sources_[i].size;
    }
  }

 private:
  static constexpr int64_t kBufferBytes = 1024;

  struct Source {
    alignas(16) std::array<std::byte, kBufferBytes> buffer;
    const std::byte* base;
    int64_t size;
    DType dtype;
    bool repeats;
  };

  std::array<Source, kMostInputs> sources_;
  size_t count_;
  std::byte* output_;
  size_t output_size_;
  int64_t longest_ = INT64_MAX;
  ElementLoop loop_;
};

void map_leading_inputs(KernelCall& k, size_t count, DType operand, DType result, int64_t cost,
                        ElementLoop loop) {
  std::array<Tensor, kMostInputs> inputs;
  for (size_t i = 0; i < count; ++i) inputs.at(i) = convert(k.input(i), operand);
  Tensor output = k.allocate();
  if (output.dtype() == result) return map_broadcast({inputs.data(), count}, output, k.threads(), cost, loop);
  Tensor staged(result, output.shape());
  map_broadcast({inputs.data(), count}, staged, k.threads(), cost, loop);
  convert_into(staged, output);
}

}  // namespace

void infer_broadcast_output(Inference& in, DType dtype) {
  in.output().dtype = dtype;
  if (in.version() < 7 && in.has("axis") && in.get_int("axis") != in.rank(0) - in.rank(1)) {
    fail(ErrorKind::kUnsupported,
         "broadcasting along axis {} is not supported; convert the model to opset 7 or later",
         in.get_int("axis"));
  }
  Dims shape = in.shape(0);
  for (size_t i = 1; i < in.input_count(); ++i) shape = broadcast_shapes(shape, in.shape(i));
  in.output().shape = std::move(shape);
}

void infer_broadcast_same_type(Inference& in) { infer_broadcast_output(in, shared_dtype(in)); }

void map_broadcast(std::span<const Tensor> inputs, Tensor& output, const Threads& threads, int64_t cost,
                   ElementLoop loop) {
  std::array<bool, kMostInputs> repeats{};
  bool is_one_run = true;
  for (size_t i = 0; i < inputs.size(); ++i) {
    repeats.at(i) = inputs[i].size() != output.size();
    is_one_run = is_one_run && (!repeats[i] || inputs[i].size() == 1);
  }
  if (is_one_run) {
    return threads.for_ranges(output.size(), cost, [&](int64_t begin, int64_t end) {
      std::array<int64_t, kMostInputs + 1> offsets{};
      for (size_t i = 0; i <= inputs.size(); ++i) offsets[i] = i < inputs.size() && repeats[i] ? 0 : begin;
      RunFeeder(inputs, repeats, output, loop).run(offsets.data(), end - begin);
    });
  }
  std::vector<Ints> strides;
  for (const Tensor& input : inputs) strides.push_back(broadcast_strides(input.shape(), output.shape()));
  strides.push_back(dense_strides(output.shape()));
  const LoopNest nest(output.shape(), strides);
  for (size_t i = 0; i < inputs.size(); ++i) repeats[i] = nest.inner_stride(i) == 0;
  threads.for_ranges(output.size(), cost, [&](int64_t begin, int64_t end) {
    RunFeeder feeder(inputs, repeats, output, loop);
    nest.for_each_run(begin, end,
                      [&](const int64_t* offsets, int64_t length) { feeder.run(offsets, length); });
  });
}

void map_inputs(KernelCall& k, DType operand, DType result, int64_t cost, ElementLoop loop) {
  map_leading_inputs(k, k.input_count(), operand, result, cost, loop);
}

void map_first_input(KernelCall& k, DType operand, DType result, int64_t cost, ElementLoop loop) {
  map_leading_inputs(k, 1, operand, result, cost, loop);
}

Op unary_op(std::string_view type, int since, void (*reference)(KernelCall&)) {
  return Op(type).since(since).traits(kElementwise).infer(same_as_input).reference(reference);
}

Op binary_op(std::string_view type, int since, void (*reference)(KernelCall&)) {
  return Op(type)
      .since(since)
      .inputs(2)
      .traits(kElementwise)
      .infer(infer_broadcast_same_type)
      .reference(reference);
}

}  // namespace tensorgraft
