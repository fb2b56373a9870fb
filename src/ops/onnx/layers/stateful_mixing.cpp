// Operators that mix tokens through a state of fixed size: LinearAttention and CausalConvWithState.

#include <algorithm>
#include <cmath>

#include "core/arrays/vector_loop.h"
#include "core/threads/watch.h"
#include "ops/input_checks.h"
#include "ops/kernel.h"
#include "ops/registry.h"
#include "ops/routines.h"

namespace tensorgraft {
namespace {

enum Input { kQuery, kKey, kValue, kPastState, kDecay, kBeta };

struct HeadCounts {
  explicit HeadCounts(const Call& call)
      : query(positive_attribute(call, "q_num_heads")),
        key(positive_attribute(call, "kv_num_heads")),
        value(call.get_int("v_num_heads") == 0 ? key : positive_attribute(call, "v_num_heads")),
        output(std::max(query, value)) {
    if (call.get_int("v_num_heads") != 0 && query != key) {
      fail(ErrorKind::kInvalidModel,
           "with 'v_num_heads', the {} query heads must be as many as the {} key heads", query, key);
    }
    divide_evenly(query, key, "the number of query heads");
    divide_evenly(value, key, "the number of value heads");
  }

  int64_t query, key, value, output;
};

/// A gate is [batch, tokens, width], with one of two widths. It is given exactly if the rule uses it.
void check_gate(const Inference& in, Input input, std::string_view name, bool is_used, const Dim& narrow,
                const Dim& wide) {
  if (in.has_input(input) != is_used) {
    fail(ErrorKind::kInvalidModel, "the update rule '{}' {} the input '{}'", in.get_string("update_rule"),
         is_used ? "needs" : "does not take", name);
  }
  if (!is_used) return;
  const Dim& width = in.shape_of_rank(input, 3)[2];
  expect_shape(in, input, name,
               {in.shape(kQuery)[0], in.shape(kQuery)[1], differ(width, narrow) ? wide : width});
}

void infer_linear_attention(Inference& in) {
  in.output(0).dtype = in.type(kQuery).dtype;
  in.output(1).dtype = in.output(2).dtype = in.type(in.has_input(kPastState) ? kPastState : kQuery).dtype;
  const HeadCounts heads(in);
  const Dims& q = in.shape_of_rank(kQuery, 3);
  const Dim rows = divide_evenly(q[2], heads.query, "the query's last size");
  const Dim columns = divide_evenly(in.shape_of_rank(kValue, 3)[2], heads.value, "the value's last size");
  if (rows == 0 || columns == 0)
    fail("the heads of {} or {} are empty", in.describe(kQuery), in.describe(kValue));
  const Dims state{q[0], heads.value, rows, columns};
  in.output(0).shape = {q[0], q[1], columns * heads.output};
  in.output(1).shape = state;
  in.output(2).shape = {q[0], q[1], heads.value, rows, columns};
  expect_shape(in, kKey, "the key", {q[0], q[1], rows * heads.key});
  expect_shape(in, kValue, "the value", {q[0], q[1], columns * heads.value});
  expect_shape(in, kPastState, "past_state", state);
  const int rule = choice_attribute(in, "update_rule", {"linear", "gated", "delta", "gated_delta"});
  check_gate(in, kDecay, "decay", rule % 2 == 1, heads.value, rows * heads.value);
  check_gate(in, kBeta, "beta", rule >= 2, 1, heads.value);
}

/// One head's state: a row for each element of a key, and a column for each element of a value.
struct State {
  /// `step` is 0 if one factor serves all rows.
  void decay(const float* logarithms, int64_t step) const {
    for (int64_t row = 0; row < rows; ++row) {
      vector_loop(columns, [out = data + row * columns,
                            factor = std::exp(logarithms[row * step])](int64_t i) { out[i] *= factor; });
    }
  }

  void read(const float* key, float scale, float* out) const {
    std::fill_n(out, columns, 0.0F);
    for (int64_t row = 0; row < rows; ++row) {
      vector_loop(columns, [out, in = data + row * columns, factor = scale * key[row]](int64_t i) {
        out[i] += factor * in[i];
      });
    }
  }

  void write(const float* key, const float* value) const {
    for (int64_t row = 0; row < rows; ++row) {
      vector_loop(columns, [value, out = data + row * columns, factor = key[row]](int64_t i) {
        out[i] += factor * value[i];
      });
    }
  }

  float* data;
  int64_t rows, columns;
};

void linear_attention(KernelCall& k) {
  const HeadCounts heads(k);
  const Shape& shape = k.input(kQuery).shape();
  const int64_t tokens = shape[1];
  const int64_t rows = shape[2] / heads.query;
  const int64_t columns = k.input(kValue).shape()[2] / heads.value;
  const int64_t size = rows * columns;
  const auto scale =
      static_cast<float>(k.get_float("scale") != 0 ? k.get_float("scale") : 1 / std::sqrt(rows));
  const auto in = [&](Input index) { return k.has_input(index) ? k.input_as<float>(index).data() : nullptr; };
  const auto out = [&](size_t index) {
    return k.has_output(index) ? k.output_as<float>(index).data() : nullptr;
  };
  const auto width = [&](Input index) { return k.has_input(index) ? k.input(index).shape()[2] : 0; };
  const float* queries = in(kQuery);
  const float* keys = in(kKey);
  const float* values = in(kValue);
  const float* past = in(kPastState);
  const float* decays = in(kDecay);
  const float* betas = in(kBeta);
  float* results = k.output_as<float>(0).data();
  float* present = k.output_as<float>(1).data();
  float* history = out(2);
  const int64_t decays_per_head = width(kDecay) / heads.value;
  const int64_t betas_per_token = width(kBeta);
  const int64_t readers = heads.output / heads.value;

  k.threads().for_ranges(shape[0] * heads.value, (tokens + 1) * size, [&](int64_t begin, int64_t end) {
    std::vector<float> change(columns);
    for (int64_t task = begin; task < end; ++task) {
      const State state{present + task * size, rows, columns};
      past != nullptr ? std::copy_n(past + task * size, size, state.data)
                      : std::fill_n(state.data, size, 0.0F);
      for (int64_t t = 0; t < tokens; ++t) {
        pace(size * readers);
        const int64_t token = task / heads.value * tokens + t;
        const int64_t head = token * heads.value + task % heads.value;
        const float* key = keys + head / (heads.value / heads.key) * rows;
        const float* value = values + head * columns;
        if (decays != nullptr) state.decay(decays + head * decays_per_head, decays_per_head > 1 ? 1 : 0);
        if (betas != nullptr) {
          const float beta = betas[betas_per_token > 1 ? head : token];
          state.read(key, 1, change.data());
          for (int64_t i = 0; i < columns; ++i) change[i] = beta * (value[i] - change[i]);
        }
        state.write(key, betas != nullptr ? change.data() : value);
        for (int64_t reader = head * readers; reader < (head + 1) * readers; ++reader) {
          state.read(queries + reader / (heads.output / heads.query) * rows, scale,
                     results + reader * columns);
        }
        if (history != nullptr) std::copy_n(state.data, size, history + head * size);
      }
    }
  });
}

void infer_causal_conv(Inference& in) {
  same_as_input(in);
  in.output(1).dtype = in.type(0).dtype;
  expect_dtype_of_first(in, {1, 2, 3});
  const Dims& x = in.shape_of_rank(0, 3);
  const Dim& taps = in.shape_of_rank(1, 3)[2];
  if (taps == 0) fail("the weights {} have no taps", in.describe(1));
  const int64_t dilation = in.get_int("dilation");
  if (dilation < 1)
    fail(ErrorKind::kInvalidModel, "attribute 'dilation' must be positive but is {}", dilation);
  const Dims state{x[0], x[1], (taps - 1) * dilation};
  in.output(1).shape = state;
  expect_shape(in, 1, "the weights", {x[1], 1, taps});
  expect_shape(in, 2, "the bias", {x[1]});
  expect_shape(in, 3, "past_state", state);
}

/// No version takes doubles, and narrower floats are computed as float32.
void causal_conv(KernelCall& k) {
  const bool has_activation = choice_attribute(k, "activation", {"none", "silu", "swish"}) != 0;
  const Shape& shape = k.input().shape();
  const int64_t length = shape[2];
  const int64_t taps = k.input(1).shape()[2];
  const int64_t dilation = k.get_int("dilation");
  const int64_t kept = k.output_shape(1)[2];
  const float* x = k.input_as<float>(0).data();
  const float* weights = k.input_as<float>(1).data();
  const float* bias = k.has_input(2) ? k.input_as<float>(2).data() : nullptr;
  const float* past = k.has_input(3) ? k.input_as<float>(3).data() : nullptr;
  float* y = k.output_as<float>(0).data();
  float* present = k.output_as<float>(1).data();
  if (kept + length == 0) return;
  k.threads().for_ranges(shape[0] * shape[1], (length + 8) * taps, [&](int64_t begin, int64_t end) {
    std::vector<float> line(kept + length);
    for (int64_t row = begin; row < end; ++row) {
      const int64_t channel = row % shape[1];
      if (past != nullptr) std::copy_n(past + row * kept, kept, line.data());
      std::copy_n(x + row * length, length, line.data() + kept);
      float* out = y + row * length;
      std::fill_n(out, length, bias != nullptr ? bias[channel] : 0);
      for (int64_t tap = 0; tap < taps; ++tap) {
        pace(length);
        vector_loop(length, [out, in = line.data() + tap * dilation, weight = weights[channel * taps + tap]](
                                int64_t i) { out[i] += weight * in[i]; });
      }
      std::copy_n(line.data() + length, kept, present + row * kept);
    }
    float* written = y + begin * length;
    if (has_activation) k.routines().activate({Activation::Kind::kSwish, 1}, written, (end - begin) * length);
  });
}

}  // namespace

void add_stateful_mixing(Registry& registry) {
  registry.add(Op("LinearAttention")
                   .since(27)
                   .inputs(3, 6)
                   .outputs(2, 3)
                   .required("q_num_heads")
                   .required("kv_num_heads")
                   .attribute("v_num_heads", 0)
                   .attribute("update_rule", "gated_delta")
                   .attribute("scale", 0.0)
                   .attribute("chunk_size", 64)
                   .infer(infer_linear_attention)
                   .reference(linear_attention));
  registry.add(Op("CausalConvWithState")
                   .since(27)
                   .inputs(2, 4)
                   .outputs(2)
                   .attribute("activation", "none")
                   .attribute("dilation", 1)
                   .infer(infer_causal_conv)
                   .reference(causal_conv));
}

}  // namespace tensorgraft
