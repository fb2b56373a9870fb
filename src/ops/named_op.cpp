#include "ops/named_op.h"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "core/arrays/strided_copy.h"
#include "ops/inference.h"
#include "ops/kernel.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

/// A list that only grows at its head, so that readers need no lock. It is never freed: a run on another
/// thread may outlive `main`.
struct Entry {
  NamedOp op;
  const Entry* next;
};

std::atomic<const Entry*> newest = nullptr;

void infer_named(Inference& in) {
  const auto& op = static_cast<const NamedOp&>(in.op());
  for (const Attribute& attribute : in.node().attributes) {
    if (op.setting(attribute.name) == nullptr) fail("{} has no attribute '{}'", op.type, attribute.name);
  }
  for (size_t i = 0; i < in.input_count(); ++i) {
    if (in.has_input(i) && (in.type(i).is_sequence || in.type(i).dtype == DType::kString)) {
      fail("{} must be a tensor of numbers but is {}", op.input_names[i], in.describe(i));
    }
  }
  const auto copy_type = [&](size_t input, size_t output) {
    in.output(output) = {in.type(input).dtype, in.type(input).shape};
  };
  for (const size_t input : op.updated) copy_type(input, op.output_of(input));
  if (op.infer_results) return op.infer_results(in);
  for (size_t i = 0; i < op.result_count(); ++i) copy_type(0, i);
}

void run_named(KernelCall& k) {
  const auto& op = static_cast<const NamedOp&>(k.op());
  for (const size_t input : op.updated) {
    const Tensor& old = k.input(input);
    Tensor copy = k.allocate(op.output_of(input));
    if (copy.bytes() != old.bytes()) copy_elements(old.dtype(), old.bytes(), copy.bytes(), old.size());
  }
  op.compute(k);
}

void complete(NamedOp& op) {
  const size_t outputs = op.result_count() + op.updated.size();
  constexpr size_t kMostOutputs = 1024;
  if (op.type.empty()) fail("an operator needs a name");
  if (!op.compute) fail("operator {} has nothing to compute with", op.full_name());
  if (outputs == 0 || op.result_count() > kMostOutputs) {
    fail("operator {} must update an input or have 1 to {} results", op.full_name(), kMostOutputs);
  }
  const auto inputs = static_cast<int>(op.input_names.size());
  const int required = inputs - static_cast<int>(op.optional_inputs.size());
  if (required == 0 && !op.infer_results) {
    fail("operator {} needs an `infer`, as it has no input to take its type from", op.full_name());
  }
  op.output_names.resize(op.result_count());
  for (const size_t input : op.updated) op.output_names.push_back(op.input_names[input]);
  op.inputs(required, inputs).outputs(static_cast<int>(outputs)).infer(infer_named).reference(run_named);
}

}  // namespace

void NamedOp::add_input(std::string name, Use use) {
  if (std::ranges::count(input_names, name) > 0)
    fail("operator {} has two inputs named '{}'", full_name(), name);
  if (use != Use::kOptional && !optional_inputs.empty()) {
    fail("input '{}' of {} is required, so it cannot follow an optional one", name, full_name());
  }
  if (use == Use::kOptional) optional_inputs.push_back(input_names.size());
  if (use == Use::kUpdated) updated.push_back(input_names.size());
  input_names.push_back(std::move(name));
}

size_t NamedOp::output_of(size_t input) const {
  const auto found = std::find(updated.begin(), updated.end(), input);
  if (found == updated.end()) fail("{} does not declare that it updates input {}", type, input);
  return result_count() + (found - updated.begin());
}

void add_named_ops(std::vector<NamedOp> records, bool replace) {
  for (NamedOp& op : records) {
    complete(op);
    // Our own are added while the registry is being made.
    if (op.is_built_in) continue;
    const Op* known = Registry::get().find({op.domain, op.type, INT_MAX});
    const NamedOp* named = find_named_op(op.type, op.domain);
    if (known != nullptr && (named == nullptr || named->is_built_in)) {
      fail("operator {} is built in; give yours another name or domain", op.full_name());
    }
  }
  static std::mutex writing;
  const std::lock_guard lock(writing);
  for (auto op = records.begin(); op != records.end(); ++op) {
    const auto is_namesake = [&](const NamedOp& other) { return other.full_name() == op->full_name(); };
    const NamedOp* known = replace ? nullptr : find_named_op(op->type, op->domain, op->first_version);
    if (std::any_of(records.begin(), op, is_namesake) ||
        (known != nullptr && known->first_version == op->first_version)) {
      fail("operator {} is already defined", op->full_name());
    }
  }
  for (NamedOp& op : records) newest = new Entry{std::move(op), newest};
}

const NamedOp* find_named_op(std::string_view type, std::string_view domain, int version) {
  const NamedOp* best = nullptr;
  for (const Entry* entry = newest; entry != nullptr; entry = entry->next) {
    const NamedOp& op = entry->op;
    if (op.type != type || op.domain != domain || op.first_version > std::max(version, 1)) continue;
    if (best == nullptr || op.first_version > best->first_version) best = &op;
  }
  return best;
}

const NamedOp& named_op(std::string_view type, std::string_view domain) {
  const Op* known = Registry::get().find({std::string(domain), std::string(type), INT_MAX});
  if (const NamedOp* op = find_named_op(type, domain)) return *op;
  if (known != nullptr) fail(ErrorKind::kUnsupported, "operator {} runs only in a graph", type);
  fail(ErrorKind::kUnsupported, "there is no operator {} in the domain '{}'", type, domain);
}

std::vector<const Op*> built_in_named_ops() {
  std::vector<const Op*> found;
  for (const Entry* entry = newest; entry != nullptr; entry = entry->next) {
    if (entry->op.is_built_in) found.push_back(&entry->op);
  }
  return found;
}

}  // namespace tensorgraft
