// Builds the gate of a mixture of experts, saves it, and runs it. expert_gate.py builds the same graph.
//
//     build/expert_gate gate.onnx

#include <tensorgraft/ops.h>
#include <tensorgraft/tensorgraft.h>

#include <cmath>
#include <cstdio>

namespace tg = tensorgraft;
namespace ops = tensorgraft::ops;

namespace {

constexpr int64_t kWidth = 7168;
constexpr int64_t kExperts = 256;
constexpr int64_t kTokensKept = 4;
constexpr int64_t kExpertsChosen = 4;

tg::Graph build_gate() {
  const tg::Builder b("gate");
  const auto hidden = b.input("hidden", tg::DType::kFloat32, {"batch", "sequence", kWidth});
  const auto weight = b.input("weight", tg::DType::kFloat32, {kExperts, kWidth});
  const auto bias = b.input("bias", tg::DType::kFloat32, {kExperts});

  const auto scores = ops::sigmoid(ops::matmul(ops::reshape(hidden, {-1, kWidth}), ops::transpose(weight)));
  const auto biased = scores + bias;

  // Only the tokens whose two best scores have the largest sums keep their scores.
  const auto strength = ops::reduce_sum(ops::top_k(biased, 2).values, -1, {.keepdims = 0});
  const auto strongest = ops::top_k(strength, kTokensKept).indices;
  const auto marks = ops::scatter_elements(ops::constant_of_shape(ops::shape(strength)), strongest,
                                           std::vector<float>(kTokensKept, 1));
  const auto masked = ops::where(ops::index(marks, {ops::Slice(), ops::NewAxis()}) > 0, biased, 0);

  const auto experts = ops::top_k(masked, kExpertsChosen).indices;
  b.output("experts", experts);
  b.output("weights", ops::gather_elements(scores, experts, {.axis = 1}) / 1e-20 + 2.5);
  return b.graph();
}

/// Scattered numbers that are easy to make again in another language.
tg::Tensor wave(const tg::Shape& shape, double scale) {
  tg::Tensor tensor(tg::DType::kFloat32, shape);
  double position = 0;
  for (float& element : tensor.data<float>()) {
    element = static_cast<float>(scale * std::sin(position * position / static_cast<double>(shape[0])));
    ++position;
  }
  return tensor;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fprintf(stderr, "usage: expert_gate OUTPUT.onnx\n");
    return 2;
  }
  try {
    const tg::Graph graph = build_gate();
    graph.save(argv[1]);
    const tg::Outputs outputs = tg::Session(graph).run({{"hidden", wave({1, kTokensKept, kWidth}, 1)},
                                                        {"weight", wave({kExperts, kWidth}, 0.01)},
                                                        {"bias", wave({kExperts}, 0.1)}});
    int64_t count = 0;
    for (const int64_t expert : outputs.tensor("experts").data<int64_t>()) {
      std::printf("%d%c", static_cast<int>(expert), ++count % kExpertsChosen == 0 ? '\n' : ' ');
    }
  } catch (const tg::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  }
}
