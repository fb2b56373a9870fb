#pragma once

// What the author of an operator works with. All of it is inline or virtual, so a plug-in needs this header
// and links to nothing of ours. Any exception that `infer` or `compute` throws reaches the caller with the
// node's path.

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>

#include "tensorgraft/dtype.h"

namespace tensorgraft {

/// The version of the virtual tables below. It rises with any change to them or to `Size`, and a plug-in that
/// was built for another is refused.
inline constexpr uint32_t kOperatorInterface = 1;

/// A size during inference: a number, or an expression in sizes that only a run will tell. It is valid until
/// `infer` returns.
class Size {
 public:
  /// Does the arithmetic on expressions, which it knows by number.
  class Algebra {
   public:
    virtual Size combine(char operation, Size a, Size b) = 0;
    virtual bool differ(Size a, Size b) = 0;
    virtual int64_t value(int64_t expression) = 0;

   protected:
    ~Algebra() = default;
    Size expression(int64_t number) { return {number, this}; }
    static int64_t number_of(Size size) { return size.number_; }
  };

  Size(int64_t value = 0) : number_(value) {}  // NOLINT(google-explicit-constructor)

  bool is_known() const { return algebra_ == nullptr; }
  /// Of a size that is not known, this ends `infer` early. The outputs that were set by then stand.
  int64_t value() const { return is_known() ? number_ : algebra_->value(number_); }

  friend Size operator+(Size a, Size b) { return combine('+', a, b, a.number_ + b.number_); }
  friend Size operator-(Size a, Size b) { return combine('-', a, b, a.number_ - b.number_); }
  friend Size operator*(Size a, Size b) { return combine('*', a, b, a.number_ * b.number_); }
  /// Rounds down. A division by zero gives -1, which no output accepts.
  friend Size operator/(Size a, Size b) {
    const int64_t x = a.number_;
    const int64_t y = b.number_;
    return combine('/', a, b, y == 0 ? -1 : x / y - static_cast<int64_t>(x % y != 0 && (x < 0) != (y < 0)));
  }
  /// Whether they are unequal whatever the inputs are.
  friend bool differ(Size a, Size b) {
    Algebra* algebra = a.is_known() ? b.algebra_ : a.algebra_;
    return algebra != nullptr ? algebra->differ(a, b) : a.number_ != b.number_;
  }

 private:
  Size(int64_t number, Algebra* algebra) : number_(number), algebra_(algebra) {}
  static Size combine(char operation, Size a, Size b, int64_t if_known) {
    Algebra* algebra = a.is_known() ? b.algebra_ : a.algebra_;
    return algebra != nullptr ? algebra->combine(operation, a, b) : Size(if_known);
  }

  int64_t number_;
  Algebra* algebra_ = nullptr;
};

/// A node's inputs, numbered in the order of their declaration, and its attributes. A getter throws if the
/// attribute is missing or of another kind.
class OperatorCall {
 public:
  virtual bool has_input(size_t input) = 0;
  virtual DType dtype(size_t input) = 0;
  virtual int64_t get_int(const char* name) = 0;
  virtual float get_float(const char* name) = 0;
  virtual const char* get_string(const char* name) = 0;
  virtual std::span<const int64_t> get_ints(const char* name) = 0;
  virtual std::span<const float> get_floats(const char* name) = 0;

 protected:
  ~OperatorCall() = default;
};

/// `infer` runs with symbolic sizes while a graph is built or compiled, and with real ones before `compute`.
class InferCall : public OperatorCall {
 public:
  virtual std::span<const Size> shape(size_t input) = 0;
  /// For a size that depends on the data.
  virtual Size unknown_size() = 0;
  virtual void set_result(size_t result, DType dtype, std::span<const Size> shape) = 0;
  void set_result(size_t result, DType dtype, std::initializer_list<Size> shape) {
    set_result(result, dtype, std::span(shape.begin(), shape.size()));
  }

 protected:
  ~InferCall() = default;
};

/// Arrays are dense and row-major. `compute` may run on several threads at once. The typed getters throw
/// unless `T` is the element type; `std::byte` fits any.
class ComputeCall : public OperatorCall {
 public:
  virtual std::span<const int64_t> shape(size_t input) = 0;
  /// Gives a shape to a result with an unknown size, before it is written.
  virtual void resize_result(size_t result, std::span<const int64_t> shape) = 0;

  template <class T>
  std::span<const T> input(size_t input) {
    return typed<T>(Role::kInput, input);
  }
  /// An input that was declared with `updated_input`, to read and to write.
  template <class T>
  std::span<T> updated(size_t input) {
    return typed<T>(Role::kUpdated, input);
  }
  /// Its elements are yet to be written.
  template <class T>
  std::span<T> result(size_t result = 0) {
    return typed<T>(Role::kResult, result);
  }

  /// Calls `task(begin, end)` on the run's threads, for ranges that cover [0, size). `cost` is the rough
  /// number of operations for one item. The task must not call this object.
  template <class Task>
  void for_ranges(int64_t size, int64_t cost, Task task) {
    run_ranges(size, cost, &task,
               [](void* erased, int64_t begin, int64_t end) { (*static_cast<Task*>(erased))(begin, end); });
  }

 protected:
  enum class Role { kInput, kUpdated, kResult };

  ~ComputeCall() = default;
  virtual std::span<std::byte> elements(Role role, size_t index, DType dtype) = 0;
  virtual void run_ranges(int64_t size, int64_t cost, void* task, void (*call)(void*, int64_t, int64_t)) = 0;

 private:
  template <class T>
  std::span<T> typed(Role role, size_t index) {
    DType dtype = DType::kUndefined;
    if constexpr (!std::is_same_v<T, std::byte>) dtype = dtype_of<T>();
    const std::span<std::byte> bytes = elements(role, index, dtype);
    return {reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T)};
  }
};

/// A node's outputs are the operator's results, and then the new value of each updated input.
class OperatorDefinition {
 public:
  virtual OperatorDefinition& input(const char* name) = 0;
  /// These come after all the others.
  virtual OperatorDefinition& optional_input(const char* name) = 0;
  /// An input that `compute` changes in place. In a graph it works on a copy, so other readers see no change.
  virtual OperatorDefinition& updated_input(const char* name) = 0;
  /// One unless told, or none if an input is updated.
  virtual OperatorDefinition& results(size_t count) = 0;

  virtual OperatorDefinition& int_attribute(const char* name, int64_t fallback) = 0;
  virtual OperatorDefinition& float_attribute(const char* name, float fallback) = 0;
  virtual OperatorDefinition& string_attribute(const char* name, const char* fallback) = 0;
  /// Of any kind.
  virtual OperatorDefinition& required_attribute(const char* name) = 0;

  /// Says that equal inputs may give other results, so that no call is folded, merged or hoisted.
  virtual OperatorDefinition& impure() = 0;
  /// Without one, each result has the type and shape of the first input.
  virtual OperatorDefinition& infer(void (*function)(InferCall&)) = 0;
  virtual OperatorDefinition& compute(void (*function)(ComputeCall&)) = 0;

 protected:
  ~OperatorDefinition() = default;
};

class OperatorSet {
 public:
  virtual OperatorDefinition& add(const char* name, const char* domain) = 0;

 protected:
  ~OperatorSet() = default;
};

}  // namespace tensorgraft

/// Starts the function in which a shared library defines its operators:
///
///     TENSORGRAFT_PLUGIN(operators) { operators.add("Twice", "example").input("x").compute(twice); }
// NOLINTBEGIN(bugprone-macro-parentheses)
#define TENSORGRAFT_PLUGIN(operators)                                                         \
  extern "C" __attribute__((visibility("default"))) uint32_t tensorgraft_plugin_interface() { \
    return ::tensorgraft::kOperatorInterface;                                                 \
  }                                                                                           \
  extern "C" __attribute__((visibility("default"))) void tensorgraft_plugin(                  \
      ::tensorgraft::OperatorSet& operators)
// NOLINTEND(bugprone-macro-parentheses)
