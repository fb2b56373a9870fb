// MoeGate, a token at a time, and Experts, which sorts the tokens by expert and runs only the chosen ones.

#include "ops/fused/moe_parts.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "core/memory/memory.h"
#include "cpu/lowering.h"
#include "kernels/vector/mask_math.h"
#include "kernels/vector/row_math.h"
#include "kernels/vector/vector_math.h"
#include "ops/inference.h"

namespace tensorgraft {
namespace {

/// Routes tokens in the calling thread's scratch memory.
class Router {
 public:
  Router(const GateSettings& gate, int64_t experts) : gate_(gate), experts_(experts) {
    const int64_t row = room_for_largest(experts);
    scores_ = reinterpret_cast<float*>(thread_scratch(row * (4 * sizeof(float) + sizeof(int64_t))));
    choice_ = scores_ + row;
    strengths_ = choice_ + row;
    room_ = reinterpret_cast<int32_t*>(strengths_ + row);
    kept_ = reinterpret_cast<int64_t*>(room_ + row);
  }

  void route(const float* logits, const float* bias, float* weights, int64_t* indices) const {
    const float* scores = gate_.scoring == GateSettings::Scoring::kNone ? logits : scores_;
    if (gate_.scoring == GateSettings::Scoring::kSigmoid)
      activate({Activation::Kind::kSigmoid}, logits, scores_, experts_);
    if (gate_.scoring == GateSettings::Scoring::kSoftmax) softmax_rows(logits, scores_, 1, experts_);
    if (bias != nullptr) {
      combine(Arithmetic::kAdd, {scores}, {bias}, choice_, experts_);
    } else {
      std::copy_n(scores, experts_, choice_);
    }
    if (gate_.kept_groups < gate_.groups) fill_weak_groups();
    find_largest(choice_, experts_, gate_.k, room_, indices);
    double total = 0;
    for (int64_t i = 0; i < gate_.k; ++i) total += weights[i] = scores[indices[i]];
    const float divisor = gate_.normalize ? static_cast<float>(total) + gate_.epsilon : 1;
    for (int64_t i = 0; i < gate_.k; ++i) weights[i] = weights[i] / divisor * gate_.scale;
  }

 private:
  void fill_weak_groups() const {
    const int64_t size = experts_ / gate_.groups;
    for (int64_t group = 0; group < gate_.groups; ++group) {
      const float* members = choice_ + group * size;
      std::array<int64_t, 2> best{};
      find_largest(members, size, gate_.group_terms, room_, best.data());
      strengths_[group] = gate_.group_terms == 2 ? members[best[0]] + members[best[1]] : members[best[0]];
    }
    find_largest(strengths_, gate_.groups, gate_.kept_groups, room_, kept_);
    // The room is free again, and notes which groups stay.
    std::fill_n(room_, gate_.groups, 0);
    for (int64_t i = 0; i < gate_.kept_groups; ++i) room_[kept_[i]] = 1;
    for (int64_t group = 0; group < gate_.groups; ++group) {
      if (room_[group] == 0) std::fill_n(choice_ + group * size, size, gate_.fill);
    }
  }

  const GateSettings& gate_;
  int64_t experts_;
  float* scores_;
  float* choice_;
  float* strengths_;
  int32_t* room_;
  int64_t* kept_;
};

bool bind_gate(Binder& b) {
  const int64_t experts = b.input(0).shape.back();
  if (!b.all_float32() || !b.call().has_output(0) || !b.call().has_output(1) || experts > INT32_MAX / 2)
    return false;
  b.emit([gate = GateSettings::of(b.call()), experts, tokens = b.input(0).size() / experts,
          logits = b.dense_input(0).place, bias = b.dense_input(1).place, weights = b.dense_output(0).place,
          indices = b.dense_output(1).place](const Frame& f) {
    f.threads().for_ranges(tokens, experts * (gate.k + 8), [&](int64_t begin, int64_t end) {
      const Router router(gate, experts);
      for (int64_t token = begin; token < end; ++token) {
        router.route(f.at(logits) + token * experts, f.at(bias), f.at(weights) + token * gate.k,
                     f.at<int64_t>(indices) + token * gate.k);
      }
    });
  });
  return true;
}

/// One matrix and bias for each expert.
struct Projection {
  const std::vector<PackedMatrix>* packed;  ///< Empty unless the matrices are constant.
  Place matrices;
  Place biases;
  int64_t from;
  int64_t to;

  void apply(const Frame& f, int64_t expert, const float* x, int64_t rows, float* y,
             const Activation& activation, const Threads& threads) const {
    const Epilogue epilogue = {.bias = biases.buffer < 0 ? nullptr : f.at(biases) + expert * to,
                               .activation = activation};
    if (!packed->empty()) return gemm(x, from, rows, (*packed)[expert], y, to, epilogue, threads);
    gemm(x, from, rows, MatrixView{f.at(matrices) + expert * from * to, from, to, 1, from}, y, to, epilogue,
         threads);
  }
};

/// One run of Experts. A slot is one choice of one token; sorted by expert, the slots are the rows.
struct Mixture {
  int64_t tokens, k, experts;
  Projection inner, outer;
  std::optional<Projection> linear;
  Activation activation;
  std::optional<float> limit;
  float beta;
  Place x, weights, chosen, y;
  // Scratch memory.
  Place first_rows, row_of_slot, rows, hidden, factors;

  void operator()(const Frame& f) const {
    const int64_t active = sort_slots(f);
    const int64_t size = inner.from;
    const int64_t* row_of = f.at<int64_t>(row_of_slot);
    f.threads().for_ranges(tokens * k, size, [&](int64_t begin, int64_t end) {
      for (int64_t slot = begin; slot < end; ++slot) {
        std::copy_n(f.at(x) + slot / k * size, size, f.at(rows) + row_of[slot] * size);
      }
    });
    // Threads take whole experts where there are enough to even out their different loads.
    const bool by_expert = active >= 8 * f.threads().count();
    (by_expert ? f.threads() : Threads()).for_each(experts, [&](int64_t expert) {
      run_expert(f, expert, by_expert ? Threads() : f.threads());
    });
    f.threads().for_ranges(tokens, k * size, [&](int64_t begin, int64_t end) {
      for (int64_t token = begin; token < end; ++token) mix(f, token);
    });
  }

  /// Fills in `first_rows` and `row_of_slot`, and returns how many experts have work.
  int64_t sort_slots(const Frame& f) const {
    auto* first = f.at<int64_t>(first_rows);
    const auto expert_of = [&](int64_t slot) {
      const int64_t index = f.at<int64_t>(chosen)[slot];
      if (index < -experts || index >= experts)
        fail("index {} is out of range for {} experts", index, experts);
      return index < 0 ? index + experts : index;
    };
    std::fill_n(first, experts + 1, 0);
    int64_t active = 0;
    for (int64_t slot = 0; slot < tokens * k; ++slot) active += first[expert_of(slot)]++ == 0 ? 1 : 0;
    std::partial_sum(first, first + experts + 1, first);
    for (int64_t slot = tokens * k; slot-- > 0;) f.at<int64_t>(row_of_slot)[slot] = --first[expert_of(slot)];
    return active;
  }

  /// Replaces the expert's rows by its results.
  void run_expert(const Frame& f, int64_t expert, const Threads& threads) const {
    const int64_t first = f.at<int64_t>(first_rows)[expert];
    const int64_t count = f.at<int64_t>(first_rows)[expert + 1] - first;
    if (count == 0) return;
    float* own = f.at(rows) + first * inner.from;
    float* h = f.at(hidden) + first * inner.to;
    const int64_t floats = count * inner.to;
    inner.apply(f, expert, own, count, h,
                limit ? Activation{Activation::Kind::kClip, -INFINITY, *limit} : activation, threads);
    if (limit) activate(activation, h, h, floats);
    if (linear) {
      float* factor = f.at(factors) + first * inner.to;
      linear->apply(f, expert, own, count, factor,
                    limit ? Activation{Activation::Kind::kClip, -*limit, *limit} : Activation(), threads);
      if (beta != 0) combine(Arithmetic::kAdd, {factor}, {&beta, true}, factor, floats);
      combine(Arithmetic::kMul, {h}, {factor}, h, floats);
    }
    outer.apply(f, expert, h, count, own, {}, threads);
  }

  void mix(const Frame& f, int64_t token) const {
    const int64_t size = inner.from;
    float* out = f.at(y) + token * size;
    for (int64_t slot = token * k; slot < (token + 1) * k; ++slot) {
      float* row = f.at(rows) + f.at<int64_t>(row_of_slot)[slot] * size;
      const bool is_first = slot == token * k;
      combine(Arithmetic::kMul, {row}, {f.at(weights) + slot, true}, is_first ? out : row, size);
      if (!is_first) combine(Arithmetic::kAdd, {out}, {row}, out, size);
    }
  }
};

class ExpertsStep final : public Step {
 public:
  explicit ExpertsStep(Lowering& l) {
    for (const size_t input : {kInner, kOuter, kLinear}) {
      const WeightPtr weight = l.constant(input);
      if (!weight || weight->shape().size() != 3) continue;
      const int64_t to = weight->shape()[1];
      const int64_t from = weight->shape()[2];
      for (int64_t expert = 0; expert < weight->shape()[0]; ++expert) {
        const std::byte* matrix = weight->unaligned_bytes() + expert * from * to * sizeof(float);
        packed_[input].push_back(l.store().pack(MatrixView{matrix, from, to, 1, from}, l.threads()));
      }
      l.take(input);
    }
  }

  bool bind(Binder& b) const override {
    const Call& call = b.call();
    const Ints shape = to_ints(b.call().shape(kInner));
    const int64_t tokens = b.input(kTokens).shape[0];
    const int64_t k = b.input(kChosenExperts).shape[1];
    const int64_t width = shape[1];
    const int64_t size = shape[2];
    if (b.input(kTokens).dtype != DType::kFloat32 || width == 0) return false;
    if (k == 0) fail("each token needs an expert, but the indices are {}", b.call().describe(kChosenExperts));
    const auto projection = [&](size_t input, int64_t from, int64_t to) {
      const Place matrices = packed_[input].empty() ? b.dense_input(input).place : Place();
      return Projection{&packed_[input], matrices, b.dense_input(input + 1).place, from, to};
    };
    const auto floats_by_slot = [&](int64_t count) {
      return b.scratch(element_count(Ints{tokens, k, count}) * sizeof(float));
    };
    const bool is_gated = call.has_input(kLinear);
    b.count_multiplies(tokens * k * size * width * (is_gated ? 3 : 2));
    b.emit(Mixture{.tokens = tokens,
                   .k = k,
                   .experts = shape[0],
                   .inner = projection(kInner, size, width),
                   .outer = projection(kOuter, width, size),
                   .linear = is_gated ? std::optional(projection(kLinear, size, width)) : std::nullopt,
                   .activation = expert_activation(call),
                   .limit = call.has("limit") ? std::optional(call.get_float("limit")) : std::nullopt,
                   .beta = call.get_float("beta"),
                   .x = b.dense_input(kTokens).place,
                   .weights = b.dense_input(kRoutingWeights).place,
                   .chosen = b.dense_input(kChosenExperts).place,
                   .y = b.dense_output().place,
                   .first_rows = b.scratch((shape[0] + 1) * sizeof(int64_t)),
                   .row_of_slot = b.scratch(tokens * k * sizeof(int64_t)),
                   .rows = floats_by_slot(size),
                   .hidden = floats_by_slot(width),
                   .factors = is_gated ? floats_by_slot(width) : Place()});
    return true;
  }

 private:
  std::array<std::vector<PackedMatrix>, kLinear + 1> packed_;  ///< By input.
};

}  // namespace

void add_moe_steps(StepTable& table) {
  table.add<bind_gate>("MoeGate", kOwnDomain);
  table.add("Experts", kOwnDomain,
            [](Lowering& l) -> std::unique_ptr<Step> { return std::make_unique<ExpertsStep>(l); });
}

}  // namespace tensorgraft
