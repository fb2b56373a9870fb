#include "kernels/low_precision/byte_rows.h"

#include <algorithm>
#include <cstring>

#include "kernels/low_precision/dot_tiles.h"
#include "kernels/simd/simd.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/low_precision/byte_rows.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "kernels/low_precision/codes-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorgraft::HWY_NAMESPACE {
namespace {

HWY_INLINE RowsSize joined_if_dense(RowsIn in, RowsOut out, RowsSize size) {
  const bool is_dense = in.stride == size.columns && out.stride == size.columns;
  return is_dense ? RowsSize{1, size.rows * size.columns} : size;
}

#if HWY_TARGET == HWY_AVX3
template <class Map>
HWY_INLINE void map_rows(RowsIn in, RowsOut out, RowsSize size, Map map) {
  const int64_t whole = size.columns / kByteLanes * kByteLanes;
  const uint64_t rest = first_bits(size.columns - whole);
  for (int64_t i = 0; i < size.rows; ++i, in.data += in.stride, out.data += out.stride) {
    for (int64_t j = 0; j < whole; j += kByteLanes)
      hn::StoreU(map(hn::LoadU(Bytes(), in.data + j)), Bytes(), out.data + j);
    if (rest == 0) continue;
    _mm512_mask_storeu_epi8(out.data + whole, rest,
                            map(ByteVector{_mm512_maskz_loadu_epi8(rest, in.data + whole)}).raw);
  }
}

/// AVX-512 VBMI picks from 128 bytes at once. Every CPU that has it has VNNI too.
HWY_INLINE bool look_up_with_vbmi(const uint8_t* table, RowsIn in, RowsOut out, RowsSize size) {
  if (dot_instructions() == DotInstructions::kNone || !__builtin_cpu_supports("avx512vbmi")) return false;
  const auto part = [&](int i) HWY_ATTR { return hn::LoadU(Bytes(), table + i * kByteLanes); };
  map_rows(in, out, size,
           [t0 = part(0), t1 = part(1), t2 = part(2), t3 = part(3)](ByteVector codes) HWY_ATTR {
             __m512i lower = codes.raw;
             __m512i upper = codes.raw;
             asm volatile("vpermi2b %2, %1, %0" : "+v"(lower) : "v"(t0.raw), "v"(t1.raw));
             asm volatile("vpermi2b %2, %1, %0" : "+v"(upper) : "v"(t2.raw), "v"(t3.raw));
             return ByteVector{_mm512_mask_blend_epi8(_mm512_movepi8_mask(codes.raw), lower, upper)};
           });
  return true;
}
#else
/// Takes the widest vectors that a row holds, of which the last overlaps the one before it.
template <int64_t kWidth>
HWY_INLINE void copy_rows_by(RowsIn in, RowsOut out, RowsSize size, uint8_t flip) {
  if constexpr (kWidth > 1) {
    if (size.columns < kWidth) return copy_rows_by<kWidth / 2>(in, out, size, flip);
  }
  const hn::CappedTag<uint8_t, kWidth> bytes;
  const int64_t last = size.columns - kWidth;
  for (int64_t i = 0; i < size.rows && last >= 0; ++i, in.data += in.stride, out.data += out.stride) {
    const auto copy = [&](int64_t j) HWY_ATTR {
      hn::StoreU(hn::Xor(hn::LoadU(bytes, in.data + j), hn::Set(bytes, flip)), bytes, out.data + j);
    };
    for (int64_t j = 0; j < last; j += kWidth) copy(j);
    copy(last);
  }
}
#endif

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
/// x86's shuffle picks from 16 bytes, and gives 0 for a negative index. A code less 16 * i is not negative
/// for the rows of its half of the table up to its own, so xor of those rows' differences leaves its row.
class ShuffledTable {
 public:
  HWY_INLINE explicit ShuffledTable(const uint8_t* table) {
    const auto row = [&](int i) HWY_ATTR { return hn::LoadDup128(Bytes(), table + 16 * i); };
    for (int i = 0; i < 16; ++i) differences_[i] = i % 8 == 0 ? row(i) : hn::Xor(row(i), row(i - 1));
  }

  HWY_INLINE ByteVector operator()(ByteVector codes) const {
    ByteVector index = hn::And(codes, hn::Set(Bytes(), 127));
    ByteVector lower = hn::TableLookupBytesOr0(differences_[0], index);
    ByteVector upper = hn::TableLookupBytesOr0(differences_[8], index);
#pragma GCC unroll 7
    for (int i = 1; i < 8; ++i) {
      index = hn::Sub(index, hn::Set(Bytes(), 16));
      lower = hn::Xor(lower, hn::TableLookupBytesOr0(differences_[i], index));
      upper = hn::Xor(upper, hn::TableLookupBytesOr0(differences_[8 + i], index));
      // Otherwise GCC shuffles everything before it combines anything, and spills.
      asm("" : "+v"(lower.raw), "+v"(upper.raw), "+v"(index.raw));
    }
    return hn::IfThenElse(hn::TestBit(codes, hn::Set(Bytes(), 128)), upper, lower);
  }

 private:
  ByteVector differences_[16];
};
#endif

template <int kPlanes>
HWY_INLINE int64_t interleave_vectors(RowsIn in, int64_t count, uint8_t flip, uint8_t* out) {
  int64_t i = 0;
  for (; i + kByteLanes <= count; i += kByteLanes, out += kPlanes * kByteLanes) {
    const auto plane = [&](int p) HWY_ATTR {
      return hn::Xor(hn::LoadU(Bytes(), in.at(p, i).data), hn::Set(Bytes(), flip));
    };
    if constexpr (kPlanes == 3) {
      hn::StoreInterleaved3(plane(0), plane(1), plane(2), Bytes(), out);
    } else {
      hn::StoreInterleaved4(plane(0), plane(1), plane(2), plane(3), Bytes(), out);
    }
  }
  return i;
}

}  // namespace

void copy_rows_leaf(RowsIn in, RowsOut out, RowsSize size, uint8_t flip) {
  size = joined_if_dense(in, out, size);
#if HWY_TARGET == HWY_AVX3
  map_rows(in, out, size,
           [flips = hn::Set(Bytes(), flip)](ByteVector v) HWY_ATTR { return hn::Xor(v, flips); });
#else
  copy_rows_by<kByteLanes>(in, out, size, flip);
#endif
}

void look_up_rows_leaf(const uint8_t* table, RowsIn in, RowsOut out, RowsSize size) {
  size = joined_if_dense(in, out, size);
#if HWY_TARGET == HWY_AVX3
  if (!look_up_with_vbmi(table, in, out, size)) map_rows(in, out, size, ShuffledTable(table));
#elif HWY_TARGET == HWY_AVX2
  const ShuffledTable shuffled(table);
  const auto look_up = [&](const uint8_t* from, uint8_t* to, int64_t count) HWY_ATTR {
    convert_all<kByteLanes>(from, to, count, [&](const uint8_t* codes, uint8_t* results) HWY_ATTR {
      hn::StoreU(shuffled(hn::LoadU(Bytes(), codes)), Bytes(), results);
    });
  };
  // Short rows that are not whole vectors are put end to end.
  constexpr int64_t kTile = 4096;
  if (size.columns % kByteLanes == 0 || size.columns > kTile / 4) {
    for (int64_t i = 0; i < size.rows; ++i) look_up(in.at(i, 0).data, out.at(i, 0).data, size.columns);
    return;
  }
  HWY_ALIGN uint8_t tile[kTile];
  for (int64_t i = 0; i < size.rows; i += kTile / size.columns) {
    const RowsSize part = {std::min(kTile / size.columns, size.rows - i), size.columns};
    copy_rows_leaf(in.at(i, 0), {tile, size.columns}, part, 0);
    look_up(tile, tile, part.rows * size.columns);
    copy_rows_leaf({tile, size.columns}, out.at(i, 0), part, 0);
  }
#else
  for (int64_t i = 0; i < size.rows; ++i, in.data += in.stride, out.data += out.stride) {
#pragma GCC unroll 8
    for (int64_t j = 0; j < size.columns; ++j) out.data[j] = table[in.data[j]];
  }
#endif
}

void interleave_planes_leaf(RowsIn in, RowsSize planes, uint8_t flip, uint8_t* out) {
  const int64_t done = planes.rows == 3   ? interleave_vectors<3>(in, planes.columns, flip, out)
                       : planes.rows == 4 ? interleave_vectors<4>(in, planes.columns, flip, out)
                                          : 0;
  for (int64_t p = 0; p < planes.rows; ++p) {
    for (int64_t i = done; i < planes.columns; ++i) out[i * planes.rows + p] = *in.at(p, i).data ^ flip;
  }
}

void add_codes_leaf(const CodeSum& sum, const uint8_t* a, const uint8_t* b, uint8_t* out, int64_t count) {
  const CodeSum s = sum;
  const float to_result = 1 / s.result.scale;
  const Vector from_a = splat(s.a.scale * to_result);
  const Vector from_b = splat(s.b.scale * to_result);
  const Vector low = splat(std::clamp(s.low * to_result, -256.F, 256.F));
  const Vector high = splat(std::clamp(s.high * to_result, -256.F, 256.F));
  const auto centred = [](const uint8_t* codes, ByteCoding coding) HWY_ATTR {
    return hn::ConvertTo(Floats(),
                         hn::Sub(load_codes(codes, coding.flip()), hn::Set(Sums(), coding.unsigned_zero())));
  };
  const auto add = [&](const uint8_t* x, const uint8_t* y, uint8_t* to) HWY_ATTR {
    Vector values[kCodeVectors];
#pragma GCC unroll 4
    for (int j = 0; j < kCodeVectors; ++j) {
      const Vector first = hn::Mul(centred(x + j * kLanes, s.a), from_a);
      values[j] = clamp_to_codes(hn::MulAdd(centred(y + j * kLanes, s.b), from_b, first), low, high);
    }
    store_codes(values, s.result.unsigned_zero(), s.result.flip(), to);
  };
  int64_t i = 0;
  for (; i + kCodeWidth <= count; i += kCodeWidth) add(a + i, b + i, out + i);
  uint8_t last[2][kCodeWidth] = {};
  std::copy(a + i, a + count, last[0]);
  std::copy(b + i, b + count, last[1]);
  add(last[0], last[1], last[0]);
  std::copy_n(last[0], count - i, out + i);
}

void largest_bytes_leaf(std::span<const uint8_t* const> starts, std::span<const int64_t> offsets,
                        uint8_t flip, uint8_t* out, int64_t count) {
  const uint8_t* end = out + std::ssize(starts) * count;
  for (const uint8_t* start : starts) {
    for (int64_t i = 0; i < count; i += kByteLanes) {
      auto largest = hn::Zero(Bytes());
      for (const int64_t offset : offsets) largest = hn::Max(largest, hn::LoadU(Bytes(), start + offset + i));
      // What a vector has to spare, the next row overwrites.
      uint8_t last[kByteLanes];
      const bool fits = end - (out + i) >= kByteLanes;
      hn::StoreU(hn::Xor(largest, hn::Set(Bytes(), flip)), Bytes(), fits ? out + i : last);
      if (!fits) std::memcpy(out + i, last, std::min(kByteLanes, count - i));
    }
    out += count;
  }
}

}  // namespace tensorgraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorgraft {

void copy_rows(RowsIn in, RowsOut out, RowsSize size, uint8_t flip) {
  TENSORGRAFT_DISPATCH(copy_rows_leaf)(in, out, size, flip);
}

void look_up_rows(const uint8_t* table, RowsIn in, RowsOut out, RowsSize size) {
  TENSORGRAFT_DISPATCH(look_up_rows_leaf)(table, in, out, size);
}

void interleave_planes(RowsIn in, RowsSize planes, uint8_t flip, uint8_t* out) {
  TENSORGRAFT_DISPATCH(interleave_planes_leaf)(in, planes, flip, out);
}

void add_codes(const CodeSum& sum, const uint8_t* a, const uint8_t* b, uint8_t* out, int64_t count) {
  TENSORGRAFT_DISPATCH(add_codes_leaf)(sum, a, b, out, count);
}

void largest_bytes(std::span<const uint8_t* const> starts, std::span<const int64_t> offsets, uint8_t flip,
                   uint8_t* out, int64_t count) {
  TENSORGRAFT_DISPATCH(largest_bytes_leaf)(starts, offsets, flip, out, count);
}

}  // namespace tensorgraft
#endif
