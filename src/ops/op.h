#pragma once

#include <climits>
#include <string>
#include <string_view>
#include <vector>

#include "ir/attribute.h"

namespace tensorgraft {

class Expansion;
class Inference;
class KernelCall;

inline constexpr std::string_view kMlDomain = "ai.onnx.ml";
inline constexpr std::string_view kMicrosoftDomain = "com.microsoft";
inline constexpr std::string_view kOwnDomain = "tensorgraft";

/// The newest version of the default operator set that we know.
inline constexpr int kNewestOpset = 29;

/// What passes may assume about an operator.
enum Trait : unsigned {
  kRandom = 1U << 0,       ///< Two runs may differ, so it is never folded or merged.
  kElementwise = 1U << 1,  ///< Each output element depends only on the broadcast inputs at its position.
  kCommutative = 1U << 2,  ///< The order of the inputs does not matter.
  kReshape = 1U << 3,      ///< The first output has the first input's elements, in the same order.
  kShapeOnly = 1U << 4,    ///< Reads the shapes of its inputs and not their elements.
  kMovement = 1U << 5,     ///< Copies elements without computing on them, so any element type will do.
  kWidens = 1U << 6,  ///< Its expansion gets float16 and bfloat16 as float32, and rounds only its results.
};

/// All that we know of one operator over a range of versions. It needs a `reference` with an `infer`, or
/// else an `expand`, which stands in for whichever of those is missing.
class Op {
 public:
  static constexpr int kAny = INT_MAX;

  /// What an attribute holds. The record of a standard operator may leave that to ONNX's schema.
  enum Kind : char { kUnstated = '?', kInt = 'i', kFloat = 'f', kString = 's', kInts = 'I' };
  struct Setting {
    std::string name;
    Kind kind = kUnstated;
    bool is_required = false;
  };

  explicit Op(std::string_view type, std::string_view domain = "");
  Op(const Op& other);
  ~Op();

  /// The first operator-set version of this record. It holds until the `since` of the next one.
  Op& since(int version);
  /// How many inputs and outputs a node may have; one of each unless told. The first `least` inputs are
  /// required.
  Op& inputs(int least, int most);
  Op& inputs(int count) { return inputs(count, count); }
  Op& outputs(int least, int most);
  Op& outputs(int count) { return outputs(count, count); }

  /// The same for an operator that ONNX does not define, by names, as in "x w bias?": a question mark makes
  /// one optional. They become the parameters and results of the builder's function. A node may have up to
  /// `most`, of which the function lacks those beyond the names.
  Op& inputs(std::string_view names, int most = 0);
  Op& outputs(std::string_view names, int most = 0);

  /// An attribute with a default.
  Op& attribute(Attribute fallback);
  Op& attribute(const char* name, int64_t fallback);
  Op& attribute(const char* name, int fallback) { return attribute(name, int64_t{fallback}); }
  Op& attribute(const char* name, double fallback);
  Op& attribute(const char* name, const char* fallback);
  Op& attribute(const char* name, Ints fallback);
  Op& optional(std::string name, Kind kind = kUnstated);
  Op& required(std::string name, Kind kind = kUnstated);
  Op& body(const char* name);

  Op& traits(unsigned traits);
  /// Sets the output types from the input types, and refuses inputs that do not fit.
  Op& infer(void (*function)(Inference&));
  /// Called after `infer` while compiling, if the first output is small enough to have its contents followed.
  Op& track(void (*function)(Inference&));
  Op& reference(void (*function)(KernelCall&));
  /// Defines the operator by simpler ones.
  Op& expand(void (*function)(Expansion&));

  bool has(Trait trait) const { return (trait_bits & trait) != 0; }
  /// Null if the operator has no such attribute.
  const Setting* setting(std::string_view name) const;
  std::vector<std::string> attribute_names() const;

  std::string type;
  std::string domain;
  int first_version = 1;
  int least_inputs = 1;
  int most_inputs = 1;
  int least_outputs = 1;
  int most_outputs = 1;
  std::vector<std::string> input_names;
  std::vector<size_t> optional_inputs;  ///< Of those with names.
  std::vector<std::string> output_names;
  std::vector<Setting> settings;  ///< Every attribute, but for the `bodies`.
  Attributes defaults;
  std::vector<std::string> bodies;
  unsigned trait_bits = 0;
  void (*infer_function)(Inference&) = nullptr;
  void (*track_function)(Inference&) = nullptr;
  void (*reference_function)(KernelCall&) = nullptr;
  void (*expand_function)(Expansion&) = nullptr;
};

}  // namespace tensorgraft
