#pragma once

#include <functional>
#include <map>
#include <unordered_map>

#include "formats/file_contents.h"
#include "formats/inflation.h"
#include "formats/tensorflow/graph_def.h"
#include "ops/emitter.h"

namespace tensorgraft::tensorflow {

/// What imported graphs are written in, and the IR version that came with it.
inline constexpr int kOpset = 21;
inline constexpr int kIrVersion = 10;

/// The TensorFlow operator that made a value, and its inputs.
struct Origin {
  std::string_view op;
  Values inputs;
};

/// What all the blocks of one file share.
struct Import {
  const FileContents& file;
  const GraphDef& graph;
  Inflation inflation;
  /// How many subgraphs are being translated, one within the other.
  int depth = 0;
  /// See lists.h. A rank is -1 until it is found.
  std::unordered_map<const Value*, std::shared_ptr<int>> pending_ranks;
};

/// How a list was made from another, by writing one element.
struct ListWrite {
  Value* list;
  Value* index;
  Value* item;
  bool grows;
};

/// What the translations of the nodes of one block share.
struct Translated {
  /// To be called once the block has its outputs.
  void finish() const;

  Block& block;
  Import& import;
  std::unordered_map<const Value*, Origin> origins;
  std::unordered_map<const Value*, ListWrite> list_writes;
  /// An int64 zero that cannot be computed if a check fails; null while there is no check.
  Value* passed = nullptr;
  /// An If that has gained results may have gained operands that come after it.
  bool is_unsorted = false;
};

/// The work on one TensorFlow node: its inputs, and a place to emit ONNX nodes. Each is inferred as it comes,
/// and becomes a constant if it is small and its value is known.
class Translation {
 public:
  Translation(const NodeDef& node, Values inputs, Translated& translated);

  const NodeDef& node() const { return node_; }
  Translated& translated() const { return translated_; }
  const Values& inputs() const { return inputs_; }
  /// Throws if the node has no such input.
  Value* input(size_t index = 0) const;
  /// The elements of an integer input. Each throws unless they are known before a run.
  Ints known_ints(size_t index) const;
  int64_t known_int(size_t index) const;
  /// Null if no operator made it.
  const Origin* origin_of(const Value* value) const;

  Value* operator()(std::string_view type, const Values& inputs, Attributes attributes = {});
  Values multiple(std::string_view type, const Values& inputs, size_t outputs, Attributes attributes = {});

  Value* ints(const Ints& values) { return emitter_.ints(values); }
  Value* integer(int64_t value) { return emitter_.integer(value); }
  Value* scalar(double value, const Value* like) { return emitter_.scalar(value, like); }
  Value* scalar(double value, DType dtype) { return emitter_.scalar(value, dtype); }
  Value* cast(Value* value, DType dtype);
  /// Integers of any type and shape, as the list of int64 that ONNX wants for sizes and axes.
  Value* as_list(Value* value);
  Value* reshape(Value* value, Value* sizes);
  Value* unsqueeze(Value* value, const Ints& axes);
  /// Shapes a list so that it broadcasts along an axis of `other`.
  Value* along(Value* list, int64_t axis, const Value* other);
  Value* concat(const Values& values, int64_t axis = 0);
  /// Merges with a Transpose that made `value`.
  Value* transpose(Value* value, Ints order);

  /// Makes a run fail with the message if any of the bools is true.
  void fail_if(Value* flags, std::string_view message);
  /// The same value, which cannot be had unless all the checks so far have passed.
  Value* after_checks(Value* value);
  /// The zero that stands for those checks.
  Value* passed() { return translated_.passed != nullptr ? translated_.passed : integer(0); }
  /// Adds the checks for which another such zero stands.
  void note_passed(Value* zero);

  /// Whether anything needs one of the node's results. One that nothing needs may be given as null.
  std::function<bool(size_t)> is_read = [](size_t) { return true; };

 private:
  Values fold(const Node& node);

  const NodeDef& node_;
  Values inputs_;
  Emitter emitter_;
  Translated& translated_;
};

/// Each throws Undetermined if the rank is unknown.
const Dims& shape_of(const Value* value);
int rank_of(const Value* value);

/// The elements of an integer value, if they are known before a run.
std::optional<Ints> ints_of(const Value* value);

/// The same, where they may also be expressions over dynamic sizes.
std::optional<Dims> contents_of(const Value* value);

/// The node that made `value`, if it is of this type.
const Node* producer_of(const Value* value, std::string_view type);

/// A node's results, of which most have one.
struct Results {
  Results(Value* value) : values{value} {}         // NOLINT(google-explicit-constructor)
  Results(Values all) : values(std::move(all)) {}  // NOLINT(google-explicit-constructor)

  Values values;
};

/// By TensorFlow's name for the operator.
using Translators = std::map<std::string_view, std::function<Results(Translation&)>>;

/// Each is defined in the file of its name.
void add_arithmetic(Translators& translators);
void add_arrays(Translators& translators);
void add_boxes(Translators& translators);
void add_calls(Translators& translators);
void add_checks(Translators& translators);
void add_error_function(Translators& translators);
void add_images(Translators& translators);
void add_lists(Translators& translators);
void add_reductions(Translators& translators);
void add_scatters(Translators& translators);
void add_slices(Translators& translators);
void add_training(Translators& translators);

}  // namespace tensorgraft::tensorflow
