#pragma once

// Checks that the `infer` of many operators share. Each throws an Error only for what is
// wrong whatever the symbols turn out to be. Those that take a name or a list pass over an input that was
// left out.

#include <initializer_list>
#include <string_view>

#include "ops/inference.h"

namespace tensorgraft {

/// The shape of an input that must have at least this rank.
const Dims& shape_of_least_rank(const Inference& in, size_t input, int rank);

/// `name` is what the specification calls the input.
void expect_shape(const Inference& in, size_t input, std::string_view name, const Dims& expected);

/// The input must broadcast to `target` without making it larger.
void expect_broadcast_to(const Inference& in, size_t input, std::string_view name, const Dims& target);

/// The inputs must have the element type of input 0.
void expect_dtype_of_first(const Inference& in, std::initializer_list<size_t> inputs);

/// The element type that the inputs from `first` on share, or kUndefined if none is known. Throws if two
/// differ.
DType shared_dtype(const Inference& in, size_t first = 0);

/// Throws if the input's element type is known and is another.
void expect_dtype_of(const Inference& in, size_t input, DType dtype);

/// Throws if the input is known to hold more or less than one element.
void expect_one_element(const Inference& in, size_t input);

void expect_integers(const Inference& in, size_t input, std::string_view name);

/// An integer attribute that must lie between 1 and 2^31 - 1.
int64_t positive_attribute(const Call& call, std::string_view name);

/// The position of a string attribute among `choices`. Throws if it is none of them.
int choice_attribute(const Call& call, std::string_view name,
                     std::initializer_list<std::string_view> choices);

/// `size / parts`. Throws if it leaves a remainder; `what` names the size.
Dim divide_evenly(const Dim& size, const Dim& parts, std::string_view what);

}  // namespace tensorgraft
