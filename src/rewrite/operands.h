#pragma once

// What rules ask about the values that they meet. Each answer holds whatever the graph's inputs are.

#include <optional>
#include <span>
#include <string>

#include "ops/emitter.h"

namespace tensorgraft {

/// The value of a floating-point constant of one element.
std::optional<double> scalar_of(const Value* value);

/// The number that every element equals, if there is one. It sees through broadcasts too large to fold.
std::optional<double> uniform_value(const Value* value);

/// The elements of a small integer constant.
std::optional<Ints> ints_of(const Value* value);

/// A list that older versions of an operator take as an attribute and newer ones as an input. It is empty if
/// the node gives neither, and nothing if it is not known until the graph runs.
std::optional<Ints> list_of(const Node& node, std::string_view attribute, size_t input);

/// What a Pad adds before each axis of its input and then after each.
std::optional<Ints> pads_of(const Node& pad);

/// A Transpose's order of axes.
std::optional<Ints> permutation_of(const Node& transpose);

/// The default-domain node of this type that makes `value`, or null.
Node* made_by(const Value* value, std::string_view type);

bool same_shape(const Value* a, const Value* b);

/// Whether `value` is a finite constant that, broadcast with `target`, varies along `axis` alone and does not
/// enlarge it. A negative axis counts from the back.
bool is_per_channel(const Value* value, const Value* target, int axis);

/// The elements of a constant for which `is_per_channel` holds, as a list of `channels`.
Value* channel_list(Emitter& e, Value* value, int64_t channels);

/// A bias beyond this may be there to cancel a large mean. Scaling the two apart, or adding to it, would
/// round them separately, and lose a small difference.
inline constexpr double kLargestFoldedBias = 128;

/// Whether `bias` is a constant whose elements stay within that, times those of `factors`: one, or one for
/// each.
bool is_small_bias(const Value* bias, std::span<const double> factors);

/// A constant target, of sizes, 0s and a -1, with which Reshape turns `from` into `to` even if they are
/// empty.
std::optional<Ints> reshape_target(const Dims& from, const Dims& to);

/// "'x' is also read by Neg_3", for the reason of a near miss.
std::string describe_other_use(const Value& value, const Use& use);

}  // namespace tensorgraft
