// A plug-in with two operators. It needs TensorGraft's headers and none of its libraries:
//
//   c++ -std=c++20 -O2 -shared -fPIC -I"$(python -c 'import tensorgraft; print(tensorgraft.get_include())')"
//       operators.cpp -o operators.so

#include <tensorgraft/operator.h>

#include <cmath>
#include <stdexcept>

namespace {

namespace tg = tensorgraft;

void infer_swiglu(tg::InferCall& call) {
  const auto shape = call.shape(0);
  if (shape.size() != 2) throw std::invalid_argument("x must be a matrix");
  call.set_result(0, tg::DType::kFloat32, {shape[0], shape[1] / 2});
  if (shape[1].value() % 2 != 0) throw std::invalid_argument("x must have an even number of columns");
}

/// The left half of each row gates the right half.
void swiglu(tg::ComputeCall& call) {
  const int64_t half = call.shape(0)[1] / 2;
  const float beta = call.get_float("beta");
  const auto x = call.input<float>(0);
  const auto y = call.result<float>();
  call.for_ranges(call.shape(0)[0], 20 * half, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      for (int64_t i = 0; i < half; ++i) {
        const float gate = x[2 * row * half + i];
        y[row * half + i] = gate / (1 + std::exp(-beta * gate)) * x[(2 * row + 1) * half + i];
      }
    }
  });
}

void count_tokens(tg::ComputeCall& call) {
  const auto counts = call.updated<int64_t>(0);
  const auto tokens = call.input<int64_t>(1);
  for (const int64_t token : tokens) {
    if (token < 0 || token >= std::ssize(counts)) throw std::out_of_range("a token has no count");
  }
  for (const int64_t token : tokens) ++counts[token];
}

}  // namespace

TENSORGRAFT_PLUGIN(operators) {
  operators.add("SwiGlu", "example")
      .input("x")
      .float_attribute("beta", 1)
      .infer(infer_swiglu)
      .compute(swiglu);
  operators.add("CountTokens", "example").updated_input("counts").input("tokens").compute(count_tokens);
}
