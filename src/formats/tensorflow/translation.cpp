#include "formats/tensorflow/translation.h"

#include <algorithm>

#include "core/fail.h"
#include "core/memory/budget.h"
#include "core/threads/work_limit.h"
#include "ir/dead_code.h"
#include "ir/validate.h"
#include "ops/kernel.h"
#include "ops/onnx/movement/axes.h"

namespace tensorgraft::tensorflow {
namespace {

/// Enough for sizes, axes and the parameters of a normalisation. A larger weight stays unread in its file.
constexpr int64_t kLargestFolded = 1 << 14;
constexpr double kMostFoldingWork = 256 * kLargestFolded;
constexpr size_t kMostFoldingBytes = 256 * kLargestFolded;
/// About what a value takes in memory, with the node that makes it. One Unpack can make thousands.
constexpr size_t kValueBytes = 512;

bool is_small(const Value* value) {
  if (!value->type.is_static()) return false;
  const Dim size = product(*value->type.shape);
  return size.is_constant() && size.value() <= kLargestFolded;
}

}  // namespace

void Translated::finish() const {
  if (is_unsorted) sort_topologically(block);
  remove_dead_code(block);
}

Translation::Translation(const NodeDef& node, Values inputs, Translated& translated)
    : node_(node),
      inputs_(std::move(inputs)),
      emitter_(translated.block, nullptr, std::string(node.name)),
      translated_(translated) {}

Value* Translation::input(size_t index) const {
  if (index >= inputs_.size()) fail("it has {} inputs, which is too few", inputs_.size());
  return inputs_[index];
}

Ints Translation::known_ints(size_t index) const {
  std::optional<Ints> values = ints_of(input(index));
  if (!values) {
    fail(ErrorKind::kUnsupported, "its input '{}' must be integers that are known before the graph runs",
         node_.inputs[index].text());
  }
  return std::move(*values);
}

int64_t Translation::known_int(size_t index) const {
  const Ints values = known_ints(index);
  if (values.size() != 1) {
    fail("its input '{}' must be one integer but is {}", node_.inputs[index].text(), to_string(values));
  }
  return values[0];
}

const Origin* Translation::origin_of(const Value* value) const {
  const auto found = translated_.origins.find(value);
  return found != translated_.origins.end() ? &found->second : nullptr;
}

Value* Translation::operator()(std::string_view type, const Values& inputs, Attributes attributes) {
  return multiple(type, inputs, 1, std::move(attributes))[0];
}

Values Translation::multiple(std::string_view type, const Values& inputs, size_t outputs,
                             Attributes attributes) {
  translated_.import.inflation.take(static_cast<double>(outputs * (kValueBytes + node_.name.size())));
  Node* node = emitter_.add({"", std::string(type), kOpset}, inputs, outputs, std::move(attributes));
  Values constants = fold(*node);
  return constants.empty() ? node->outputs() : constants;
}

/// The node's results as constants, or nothing.
Values Translation::fold(const Node& node) {
  if (node.op.type.starts_with("Random")) return {};
  if (!std::all_of(node.outputs().begin(), node.outputs().end(), is_small)) return {};
  if (const Type& type = node.output()->type;
      node.outputs().size() == 1 && type.contents && all_constant(*type.contents)) {
    return {
        emitter_.constant(convert(Tensor::of(to_ints(*type.shape), to_ints(*type.contents)), type.dtype))};
  }
  std::vector<Datum> operands;
  for (const Value* input : node.inputs()) {
    if (input != nullptr && !(input->constant() && is_small(input))) return {};
    if (input != nullptr && input->type.dtype == DType::kString) return {};
    operands.push_back(input != nullptr ? Datum(input->constant()->tensor()) : Datum());
  }
  std::vector<Datum> results;
  try {
    const auto memory = std::make_shared<Budget>(kMostFoldingBytes);
    const BudgetScope scope(memory.get());
    const WorkLimit limit(kMostFoldingWork);
    Evaluator evaluator;
    results = evaluate(node, operands, evaluator);
  } catch (const Error&) {
    return {};  // The node stays, and says what is wrong when it runs.
  }
  Values constants;
  for (const Datum& result : results) {
    if (!translated_.import.inflation.can_take(static_cast<double>(result.tensor().byte_size()))) return {};
    translated_.import.inflation.take(static_cast<double>(result.tensor().byte_size()));
    constants.push_back(emitter_.constant(result.tensor()));
  }
  return constants;
}

Value* Translation::cast(Value* value, DType dtype) {
  return value->type.dtype == dtype ? value : (*this)("Cast", {value}, {{"to", dtype}});
}

Value* Translation::as_list(Value* value) {
  if (!is_integer(value->type.dtype)) fail("expected integers but got {}", value->type.text());
  Value* wide = cast(value, DType::kInt64);
  return wide->type.rank() == 1 ? wide : reshape(wide, ints({-1}));
}

Value* Translation::reshape(Value* value, Value* sizes) {
  // In TensorFlow a 0 is a size, where ONNX would by default copy the input's.
  const std::optional<Ints> known = ints_of(sizes);
  if (known && std::count(known->begin(), known->end(), 0) == 0) return (*this)("Reshape", {value, sizes});
  return (*this)("Reshape", {value, sizes}, {{"allowzero", 1}});
}

Value* Translation::unsqueeze(Value* value, const Ints& axes) {
  return axes.empty() ? value : (*this)("Unsqueeze", {value, ints(axes)});
}

Value* Translation::along(Value* list, int64_t axis, const Value* other) {
  Ints trailing;
  for (int64_t i = 1; i < rank_of(other) - axis; ++i) trailing.push_back(i);
  return unsqueeze(list, trailing);
}

Value* Translation::concat(const Values& values, int64_t axis) {
  return values.size() == 1 ? values[0] : (*this)("Concat", values, {{"axis", axis}});
}

Value* Translation::transpose(Value* value, Ints order) {
  const int rank = static_cast<int>(order.size());
  if (value->type.shape && value->type.rank() != rank) {
    fail("expected a tensor of rank {} but got {}", rank, value->type.text());
  }
  const std::vector<int> axes = distinct_axes(order, rank);
  order.assign(axes.begin(), axes.end());
  if (const Node* inner = producer_of(value, "Transpose")) {
    const Ints& first = *inner->attribute("perm")->get<Ints>();
    for (int64_t& axis : order) axis = first.at(axis);
    value = inner->input(0);
  }
  if (std::is_sorted(order.begin(), order.end())) return value;
  return (*this)("Transpose", {value}, {{"perm", std::move(order)}});
}

// ONNX has no assertion, but every runtime refuses an index that is out of range, and names the node.
void Translation::fail_if(Value* flags, std::string_view message) {
  Value* count = (*this)("ReduceSum", {cast(flags, DType::kInt64)}, {{"keepdims", 0}});
  Value* zero = (*this)("Gather", {ints({0}), count});
  if (zero->constant()) return;
  translated_.import.inflation.take(static_cast<double>(message.size()));
  zero->producer()->name = fmt::format("{} failed ({})", node_.name, message);
  note_passed(zero);
}

void Translation::note_passed(Value* zero) {
  Value*& passed = translated_.passed;
  passed = passed != nullptr ? (*this)("Add", {passed, zero}) : zero;
}

Value* Translation::after_checks(Value* value) {
  if (translated_.passed == nullptr) return value;
  return (*this)("Gather", {unsqueeze(value, {0}), translated_.passed});
}

const Dims& shape_of(const Value* value) {
  if (!value->type.shape) throw Undetermined();
  return *value->type.shape;
}

int rank_of(const Value* value) { return static_cast<int>(shape_of(value).size()); }

std::optional<Ints> ints_of(const Value* value) {
  if (!value->constant() || !is_integer(value->type.dtype) || !is_small(value)) return std::nullopt;
  return to_vector<int64_t>(value->constant()->tensor());
}

std::optional<Dims> contents_of(const Value* value) {
  const std::optional<Ints> known = ints_of(value);
  return known ? to_dims(*known) : value->type.contents;
}

const Node* producer_of(const Value* value, std::string_view type) {
  const Node* node = value->producer();
  return node != nullptr && node->is(type) ? node : nullptr;
}

}  // namespace tensorgraft::tensorflow
