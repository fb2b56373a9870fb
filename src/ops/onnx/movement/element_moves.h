#pragma once

#include <array>
#include <string>

#include "core/arrays/shape.h"
#include "core/threads/threads.h"

namespace tensorgraft {

/// Calls `body(T{})` with a type that is copied as an element of `dtype` is: a string, or so many bytes.
template <class Body>
void with_movable_type(DType dtype, Body body) {
  if (dtype == DType::kString) return body(std::string());
  switch (size_of(dtype)) {
    case 1:
      return body(std::array<std::byte, 1>());
    case 2:
      return body(std::array<std::byte, 2>());
    case 4:
      return body(std::array<std::byte, 4>());
    case 8:
      return body(std::array<std::byte, 8>());
    default:
      return body(std::array<std::byte, 16>());
  }
}

/// Writes `count` copies of one element.
void fill_elements(DType dtype, const std::byte* element, std::byte* to, int64_t count);

/// Fills `to`, in row-major order, with a strided view of `from` that starts at element `offset`.
void copy_view(const Tensor& from, int64_t offset, IntSpan shape, IntSpan strides, Tensor to,
               const Threads& threads);

/// Fills `to` with `from`, read as an array of `shape`, with its axes in the given order.
void copy_permuted(const Tensor& from, IntSpan shape, IntSpan order, Tensor to, const Threads& threads);

/// Reads `from` as `planes` equal parts, each a list of blocks of `block` elements, and fills `to` with the
/// blocks at `positions` of each part in turn. The positions must be in range.
void take_blocks(const Tensor& from, int64_t planes, IntSpan positions, int64_t block, Tensor to,
                 const Threads& threads);

}  // namespace tensorgraft
