#include "ops/call.h"

#include <algorithm>
#include <new>

#include "core/arrays/dtypes.h"
#include "ir/text.h"
#include "ops/registry.h"
#include "tensorgraft/limit_error.h"

namespace tensorgraft {
namespace {

/// An Error that already says where it happened.
class LocatedError : public Error {
 public:
  using Error::Error;
};

class LocatedLimitError : public LimitError {
 public:
  using LimitError::LimitError;
};

void check_count(const Op& op, std::string_view what, size_t count, int least, int most) {
  if (count >= static_cast<size_t>(least) && count <= static_cast<size_t>(most)) return;
  const std::string range = least == most      ? std::to_string(least)
                            : most == Op::kAny ? fmt::format("at least {}", least)
                                               : fmt::format("{} to {}", least, most);
  fail(ErrorKind::kInvalidModel, "{} takes {} {}{} but has {}", op.type, range, what, most == 1 ? "" : "s",
       count);
}

bool contains(const std::vector<std::string>& names, const std::string& name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

}  // namespace

Call::Call(const Node& node) : node_(&node), op_(find_op(node)) {
  if (op_ == nullptr) {
    fail(ErrorKind::kUnsupported, "operator {} (version {}) is not supported", qualified_name(node.op),
         node.op.version);
  }
}

template <class T>
const T& Call::get(std::string_view name) const {
  const Attribute* found = node_->attribute(name);
  for (size_t i = 0; found == nullptr && i < op_->defaults.size(); ++i) {
    if (op_->defaults[i].name == name) found = &op_->defaults[i];
  }
  if (found == nullptr) fail(ErrorKind::kInvalidModel, "{} needs the attribute '{}'", op_->type, name);
  if (const T* content = found->get<T>()) return *content;
  fail(ErrorKind::kInvalidModel, "attribute '{}' must be {} but is {}", name,
       Attribute("", Attribute::Content(T{})).kind_name(), found->kind_name());
}

int64_t Call::get_int(std::string_view name) const { return get<int64_t>(name); }
float Call::get_float(std::string_view name) const { return get<float>(name); }
const std::string& Call::get_string(std::string_view name) const { return get<std::string>(name); }
const Ints& Call::get_ints(std::string_view name) const { return get<Ints>(name); }
const std::vector<float>& Call::get_floats(std::string_view name) const {
  return get<std::vector<float>>(name);
}
const WeightPtr& Call::get_tensor(std::string_view name) const { return get<WeightPtr>(name); }
const Type& Call::get_type(std::string_view name) const { return get<Type>(name); }

const std::vector<std::string>& Call::get_strings(std::string_view name) const {
  return get<std::vector<std::string>>(name);
}

DType Call::get_dtype(std::string_view name) const {
  if (const std::optional<DType> dtype = dtype_from_code(get_int(name))) return *dtype;
  fail(ErrorKind::kUnsupported, "attribute '{}' names the unknown element type {}", name, get_int(name));
}

Block& Call::body(std::string_view name) const {
  if (Block* block = node_->body(name)) return *block;
  fail(ErrorKind::kInvalidModel, "{} needs the graph attribute '{}'", op_->type, name);
}

void check_signature(const Call& call) {
  const Op& op = call.op();
  check_count(op, "input", call.input_count(), op.least_inputs, op.most_inputs);
  check_count(op, "output", call.output_count(), op.least_outputs, op.most_outputs);
  for (int i = 0; i < op.least_inputs; ++i) {
    if (!call.has_input(i)) fail(ErrorKind::kInvalidModel, "input {} of {} cannot be left out", i, op.type);
  }
  for (const auto& [name, kind, is_required] : op.settings) {
    if (is_required && !call.has(name))
      fail(ErrorKind::kInvalidModel, "{} needs the attribute '{}'", op.type, name);
  }
  for (const std::string& name : op.bodies) call.body(name);
  for (const Body& body : call.node().bodies()) {
    if (body.block.get() != call.node().body(body.name)) {
      fail(ErrorKind::kInvalidModel, "{} has the graph attribute '{}' twice", op.type, body.name);
    }
    const Op::Setting* setting = op.setting(body.name);
    if (!contains(op.bodies, body.name) && (setting == nullptr || setting->kind != Op::kUnstated)) {
      fail(ErrorKind::kInvalidModel, "{} takes no graph attribute '{}'", op.type, body.name);
    }
  }
}

int normalize_axis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) fail("axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

void rethrow_at(const Node& node) {
  const auto locate = [&](ErrorKind kind, std::string_view message) {
    return LocatedError(kind, fmt::format("{}: {}", node.path(), message));
  };
  try {
    throw;
  } catch (const LocatedError&) {
    throw;
  } catch (const LocatedLimitError&) {
    throw;
  } catch (const LimitError& error) {
    throw LocatedLimitError(error.limit(), fmt::format("{}: {}", node.path(), error.what()));
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kInterrupted) throw;
    // Whoever gives an error a cause also gives it its path, as a new error would lose the cause.
    if (dynamic_cast<const std::nested_exception*>(&error) != nullptr) throw;
    throw locate(error.kind(), error.what());
  } catch (const std::bad_alloc&) {
    throw locate(ErrorKind::kInvalidArgument, "out of memory");
  } catch (const std::logic_error& error) {
    throw locate(ErrorKind::kInvalidArgument,
                 fmt::format("a size or index is out of range ({})", error.what()));
  }
}

}  // namespace tensorgraft
