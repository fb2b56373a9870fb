#include "kernels/attention/attention.h"

#include "cpu/lowering.h"
#include "cpu/matrix_batch.h"
#include "ops/fused/attention_parts.h"
#include "ops/inference.h"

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

/// The inputs that FedStates adds if the keys and values are in pieces.
enum { kKeyPool = In::kCount, kKeyTable, kValuePool, kValueTable };

/// The first piece of a pool, in place of the keys or values themselves.
Array first_piece(Array pool, bool is_transposed) {
  pool.shape[0] = 1;
  if (is_transposed) {
    std::swap(pool.shape[2], pool.shape[3]);
    std::swap(pool.strides[2], pool.strides[3]);
  }
  return pool;
}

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
  Heads heads = {
      .out = MatrixBatch(output_with_contiguous_rows(b), leading),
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
