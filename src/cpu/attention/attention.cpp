#include "kernels/attention/attention.h"

#include <algorithm>

#include "cpu/lowering.h"
#include "cpu/matrix_batch.h"
#include "ops/fused/attention_parts.h"
#include "ops/inference.h"
#include "runtime/state/append.h"

namespace tensorgraft {
namespace {

using In = AttentionInputs;

Attention::Strides strides_of(const MatrixBatch& batch) {
  return {batch.row_stride(), batch.column_stride()};
}

/// Where the matrices of every head lie.
struct Heads {
  MatrixBatch out, q, transposed_k, v, mask, coarse, fine, keep, starts, ends, sink, k_pieces, v_pieces;

  Attention::Head at(const Frame& f, int64_t i, int64_t group) const {
    return {out.at(f, i),
            q.at(f, i),
            transposed_k.at(f, i / group),
            v.at(f, i / group),
            mask.at(f, i),
            coarse.at(f, i),
            fine.at(f, i),
            keep.at<uint8_t>(f, i),
            starts.at<int64_t>(f, i),
            ends.at<int64_t>(f, i),
            sink.at(f, i),
            k_pieces.at<int64_t>(f, i / group),
            v_pieces.at<int64_t>(f, i / group)};
  }
};

using enum PieceInputs::Input;

/// The first piece of a pool, in place of the keys or values themselves.
Array first_piece(Array pool, bool is_transposed) {
  pool.shape[0] = 1;
  if (is_transposed) {
    std::swap(pool.shape[2], pool.shape[3]);
    std::swap(pool.strides[2], pool.strides[3]);
  }
  return pool;
}

/// Packed tokens come as rows of one query each. Where many neighbours list the same pieces they are one
/// text's, and are run as its queries, which share a pass over the keys.
class PackedRows {
 public:
  /// Fewer stay apart, so that a proposal gets the very sums that the same token would get in a later step.
  static constexpr int64_t kLeastJoined = 16;

  PackedRows(Binder& b, const Array& out, const Attention& apart)
      : apart_(apart), joined_(apart), rows_(out.shape[0]), table_(b.dense_input(kKeyTable)) {
    const auto between_rows = [](const Array& array) {
      return array.rank() == 4 && array.shape[0] > 1 ? array.strides[0] : 0;
    };
    joined_.heads = out.shape[1];
    joined_.out.row = between_rows(out);
    joined_.q.row = between_rows(with_contiguous_rows(b, In::kQueries));
    joined_.mask.row = between_rows(with_contiguous_rows(b, In::kMask));
    joined_.keep.row = between_rows(with_contiguous_rows(b, In::kKeep));
    joined_.starts.row = between_rows(b.input(In::kStarts));
    joined_.ends.row = between_rows(b.input(In::kEnds));
    joined_.sink.row = between_rows(b.input(In::kSink));
  }

  static bool are_in(Binder& b) {
    const Ints& shape = b.output_shape();
    return b.call().has_input(kKeyTable) && !b.call().has_input(In::kRowBias) && shape.size() == 4 &&
           shape[2] == 1 && shape[0] >= kLeastJoined && b.input(kKeyTable).shape[0] == shape[0] &&
           b.input(kKeyTable).place == b.input(kValueTable).place;
  }

  void run(const Frame& f, const Heads& heads) const {
    const int64_t width = table_.shape.back();
    const int64_t* table = f.at<int64_t>(table_.place);
    const auto run_rows = [&](Attention attention, int64_t first, int64_t lanes, int64_t queries) {
      attention.heads = lanes * joined_.heads;
      attention.queries = queries;
      if (lanes > 0)
        attention.run([&](int64_t i) { return heads.at(f, first * joined_.heads + i, attention.group); },
                      f.threads());
    };
    int64_t done = 0;
    for (int64_t first = 0, end = 0; first < rows_; first = end) {
      const int64_t* pieces = table + first * width;
      while (end < rows_ && std::equal(pieces, pieces + width, table + end * width)) ++end;
      if (end - first < kLeastJoined) continue;
      run_rows(apart_, done, first - done, 1);
      run_rows(joined_, first, 1, end - first);
      done = end;
    }
    run_rows(apart_, done, rows_ - done, 1);
  }

 private:
  Attention apart_;
  Attention joined_;
  int64_t rows_;
  Array table_;
};

template <bool kAllowsBFloat16>
bool bind_attention(Binder& b) {
  if (b.input(In::kQueries).dtype != DType::kFloat32 || b.input(In::kKeys).size() == 0) return false;
  const Call& call = b.call();
  const Ints& shape = b.output_shape();
  const IntSpan leading = IntSpan(shape).first(shape.size() - 2);
  const int64_t group = call.get_int("group");
  Ints groups(leading.begin(), leading.end());
  if (group > 1) groups.back() /= group;
  const auto as_it_lies = [&](size_t input) { return MatrixBatch(b.input(input), leading); };
  const auto by_rows = [&](size_t input) { return MatrixBatch(with_contiguous_rows(b, input), leading); };
  const Array& key_pool = b.input(kKeyPool);
  const Array& value_pool = b.input(kValuePool);
  const bool has_pieces = call.has_input(kKeyPool);
  const Array out = output_with_contiguous_rows(b);
  Heads heads = {
      .out = MatrixBatch(out, leading),
      .q = by_rows(In::kQueries),
      .transposed_k = MatrixBatch(has_pieces ? first_piece(key_pool, true) : b.input(In::kKeys), groups),
      .v = MatrixBatch(has_pieces ? first_piece(value_pool, false) : b.input(In::kValues), groups),
      .mask = by_rows(In::kMask),
      .coarse = as_it_lies(In::kRowBias),
      .fine = by_rows(In::kColumnBias),
      .keep = by_rows(In::kKeep),
      .starts = as_it_lies(In::kStarts),
      .ends = as_it_lies(In::kEnds),
      .sink = as_it_lies(In::kSink),
      .k_pieces = MatrixBatch(b.input(kKeyTable), groups),
      .v_pieces = MatrixBatch(b.input(kValueTable), groups)};
  const Attention attention = {
      .heads = element_count(leading),
      .queries = shape[shape.size() - 2],
      .keys = b.input(In::kKeys).shape.back(),
      .head_size = b.input(In::kQueries).shape.back(),
      .value_size = shape.back(),
      .grid_width = call.has_input(In::kColumnBias) ? b.input(In::kColumnBias).shape.back() : 1,
      .out = strides_of(heads.out),
      .q = strides_of(heads.q),
      .k = {heads.transposed_k.column_stride(), heads.transposed_k.row_stride()},
      .v = strides_of(heads.v),
      .mask = strides_of(heads.mask),
      .coarse = strides_of(heads.coarse),
      .fine = strides_of(heads.fine),
      .keep = strides_of(heads.keep),
      .starts = strides_of(heads.starts),
      .ends = strides_of(heads.ends),
      .sink = strides_of(heads.sink),
      .scale = call.get_float("scale"),
      .softcap = call.get_float("softcap"),
      .zeroed = static_cast<Attention::Zeroed>(call.get_int("zero_masked_rows")),
      .keep_mode = static_cast<KeepMode>(call.get_int("keep_mode")),
      .group = group,
      .allows_bfloat16 = kAllowsBFloat16,
      .pieces = has_pieces ? Attention::Pieces{key_pool.shape[2], key_pool.strides[0], value_pool.strides[0]}
                           : Attention::Pieces(),
  };
  b.count_multiplies(attention.heads * attention.queries * attention.keys *
                     (attention.head_size + attention.value_size));
  if (PackedRows::are_in(b)) {
    b.emit([rows = PackedRows(b, out, attention), heads = std::move(heads)](const Frame& f) {
      rows.run(f, heads);
    });
    return true;
  }
  b.emit([attention, heads = std::move(heads)](const Frame& f) {
    attention.run([&](int64_t i) { return heads.at(f, i, attention.group); }, f.threads());
  });
  return true;
}

std::unique_ptr<Step> lower_attention(Lowering& l) {
  return plain_step(l.store().allows_bfloat16() ? bind_attention<true> : bind_attention<false>);
}

}  // namespace

void add_attention_steps(StepTable& table) { table.add("FusedAttention", kOwnDomain, lower_attention); }

}  // namespace tensorgraft
