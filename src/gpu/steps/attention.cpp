// FusedAttention and RotaryEmbedding.

#include <bit>

#include "core/arrays/dtypes.h"
#include "gpu/lowering.h"
#include "ops/fused/attention_parts.h"
#include "runtime/state/append.h"

namespace tensorgraft::gpu {
namespace {

using In = AttentionInputs;

using enum PieceInputs::Input;

/// Gives a kernel on kernels/scores.cl its arrays. The heads that share keys and values become an axis.
class Heads {
 public:
  Heads(Launch& launch, IntSpan leading, int64_t group)
      : launch_(&launch), shape_(leading.begin(), leading.end()) {
    if (shape_.empty()) shape_.push_back(1);
    shape_.back() /= group;
    shape_.push_back(group);
  }

  /// One with a matrix for each head of the queries, or for each head of the keys.
  void add(const std::string& name, const Array& array, bool is_shared = false) {
    name == "out" ? launch_->writes(name, array) : launch_->reads(name, array);
    if (array.dtype == DType::kUndefined) return;
    Array matrices = array;
    for (; matrices.rank() < 2; matrices.strides.insert(matrices.strides.begin(), 0))
      matrices.shape.insert(matrices.shape.begin(), 1);
    Ints shape(shape_.begin(), shape_.end() - 1);
    if (!is_shared) shape.back() *= shape_.back();
    shape.insert(shape.end(), matrices.shape.end() - 2, matrices.shape.end());
    Ints strides = strides_as(matrices, shape);
    launch_->size(name + "_row", shape.end()[-2] == 1 ? 0 : strides.end()[-2]);
    launch_->size(name + "_column", shape.back() == 1 ? 0 : strides.back());
    strides.resize(strides.size() - 2);
    strides.push_back(is_shared ? 0 : strides.back());
    if (!is_shared) strides.end()[-2] *= shape_.back();
    walkers_.emplace_back(name, std::move(strides));
  }

  /// A pool of pieces, with the table that lists each row's.
  void add_pieces(const std::string& name, const Array& pool, const Array& table) {
    launch_->size(name + "_piece", pool.strides[0]).size(name + "_pool", pool.size());
    add(name, sliced(pool, 0, 0, 1), true);
    add(name + "_pieces", table, true);
  }

  void finish() { launch_->nest("head", shape_, walkers_); }

 private:
  Launch* launch_;
  Ints shape_;
  Launch::Walkers walkers_;
};

bool bind_attention(Binding& b) {
  const Inference& call = b.call();
  const Ints shape = b->output_shape();
  const IntSpan leading = IntSpan(shape).first(shape.size() - 2);
  const int64_t queries = shape.end()[-2];
  const int64_t keys = call.shape(In::kKeys).back().value();
  const int64_t head_size = call.shape(In::kQueries).back().value();
  const int64_t value_size = shape.back();
  constexpr int64_t kFewQueries = 4;
  Launch launch(queries <= kFewQueries ? "few_queries" : "attention");

  Heads heads(launch, leading, call.get_int("group"));
  heads.add("q", b->input(In::kQueries));
  if (call.has_input(kKeyPool)) {
    heads.add_pieces("k", b->input(kKeyPool), b->dense_input(kKeyTable));
    heads.add_pieces("v", b->input(kValuePool), b->dense_input(kValueTable));
    launch.size("piece_length", b->input(kKeyPool).shape[2]);
  } else {
    Ints order = row_major(call.rank(In::kKeys));
    std::swap(order.back(), order.end()[-2]);
    heads.add("k", transposed(b->input(In::kKeys), order), true);
    heads.add("v", b->input(In::kValues), true);
  }
  for (const auto& [name, input] : {std::pair("mask", In::kMask),
                                    {"coarse", In::kRowBias},
                                    {"fine", In::kColumnBias},
                                    {"keep", In::kKeep},
                                    {"starts", In::kStarts},
                                    {"ends", In::kEnds},
                                    {"sink", In::kSink}})
    heads.add(name, b->input(input));
  Ints order = b->preferred_order();
  if (order.back() != std::ssize(order) - 1) order = row_major(static_cast<int>(order.size()));
  heads.add("out", b->narrow_output(0, order));
  heads.finish();
  launch.size("queries", queries)
      .size("keys", keys)
      .size("head_size", head_size)
      .size("value_size", value_size)
      .size("grid_width", call.has_input(In::kColumnBias) ? call.shape(In::kColumnBias).back().value() : 1)
      .size("keep_mode", call.get_int("keep_mode"))
      .size("zeroed", call.get_int("zero_masked_rows"))
      .real("scale", call.get_float("scale"))
      .real("softcap", call.get_float("softcap"));

  const int64_t count = element_count(leading);
  b->count_multiplies(count * queries * keys * (head_size + value_size));
  if (queries <= kFewQueries) {
    const auto width =
        static_cast<int64_t>(std::bit_ceil<uint64_t>(std::min<int64_t>(value_size, Launch::kThreads)));
    b.emit(launch.size("width", width), count * queries * divide_up(value_size, width), Launch::kThreads);
    return true;
  }
  constexpr int64_t kTile = 64;
  constexpr int kTileThreads = 128;
  const int64_t tiles = value_size > kTile ? 2 : 1;
  b.choose_tile(launch.define("VALUE_TILES", tiles));
  b.emit(launch, count * divide_up(queries, kTile) * divide_up(value_size, tiles * kTile), kTileThreads);
  return true;
}

Bind lower_attention(Lowering& l) {
  for (const size_t input : {In::kQueries, In::kKeys, In::kValues}) l.multiplies(input);
  return bind_attention;
}

bool bind_rotary(Binding& b) {
  enum { kX, kCos, kSin, kPositions };
  const Inference& call = b.call();
  const int64_t rows = call.shape(kCos)[0].value();
  if (rows == 0 || !is_float(call.dtype(kCos)) || !is_float(call.dtype(kSin))) return false;
  if (call.has_input(kPositions)) {
    b.check_integers(kPositions, [rows](int64_t row) {
      if (row < 0 || row >= rows) fail("position {} is out of range for caches of {} rows", row, rows);
    });
  }
  const Array& given = b->input(kX);
  const Array cosines = b->dense_input(kCos);
  const Array sines = b->dense_input(kSin);
  const Array positions = b->dense_input(kPositions);
  // As [batch, heads, tokens, size].
  const auto by_heads = [&](const Array& array) {
    return array.rank() == 4 ? array
                             : transposed(split_axis(array, 2, call.get_int("num_heads")), Ints{0, 2, 1, 3});
  };
  const Array x = by_heads(given);
  const Array y = by_heads(b->narrow_output(0, given.order()));
  const bool is_shared = (call.has_input(kPositions) ? positions : cosines).shape[0] == 1;
  Launch launch("rotary");
  launch.reads("x", x)
      .reads("cosines", cosines)
      .reads("sines", sines)
      .reads("positions", positions)
      .writes("y", y)
      .size("pairs", cosines.shape.back())
      .size("cache_rows", rows)
      .size("x_step", x.strides[3])
      .size("is_interleaved", call.get_bool("interleaved"));
  add_nest(launch, "element", y.shape, y.order(),
           {{"x", x.strides},
            {"y", y.strides},
            {"token", {is_shared ? 0 : x.shape[2], 0, 1, 0}},
            {"place", position_along(3, 4)}});
  b.emit_each(launch, y.size());
  return true;
}

}  // namespace

void add_attention_steps(StepTable& table) {
  table.add("FusedAttention", StepTable::kFloats, lower_attention, kOwnDomain);
  table.add<bind_rotary>("RotaryEmbedding", StepTable::kFloats);
}

}  // namespace tensorgraft::gpu
