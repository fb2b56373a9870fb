// Einsum: by its definition, and as matrix products of its operands from left to right.

#include <algorithm>
#include <map>
#include <utility>

#include "core/arrays/loop_nest.h"
#include "core/threads/watch.h"
#include "ops/expansion.h"
#include "ops/input_checks.h"
#include "ops/kernel.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

/// A label for each axis: its letter, or within an ellipsis -1, -2... from the last axis backwards.
using Labels = Ints;

bool contains(const Labels& labels, int64_t label) {
  return std::find(labels.begin(), labels.end(), label) != labels.end();
}

int64_t position(const Labels& labels, int64_t label) {
  return std::find(labels.begin(), labels.end(), label) - labels.begin();
}

class Equation {
 public:
  Equation(const Call& call, FunctionRef<int(size_t)> rank_of) : text_(call.get_string("equation")) {
    std::string rest = text_;
    std::erase(rest, ' ');
    const size_t arrow = rest.find("->");
    const std::string left = rest.substr(0, arrow);
    const size_t terms = std::count(left.begin(), left.end(), ',') + 1;
    if (terms != call.input_count())
      refuse(fmt::format("has {} terms for {} inputs", terms, call.input_count()));
    int64_t widest = 0;
    for (size_t start = 0; inputs.size() < terms;) {
      const std::string term = left.substr(start, left.find(',', start) - start);
      start += term.size() + 1;
      const int rank = rank_of(inputs.size());
      const int64_t width = term.find("...") == std::string::npos ? 0 : rank - (std::ssize(term) - 3);
      widest = std::max(widest, width);
      if (std::ssize(inputs.emplace_back(parse(term, width))) != rank) {
        refuse(fmt::format("has the term '{}' for an input of rank {}", term, rank));
      }
    }
    output = parse(arrow == std::string::npos ? implicit_output(left) : rest.substr(arrow + 2), widest);
    for (const int64_t label : output) {
      const auto has_label = [=](const Labels& labels) { return contains(labels, label); };
      if (std::count(output.begin(), output.end(), label) > 1 ||
          std::none_of(inputs.begin(), inputs.end(), has_label)) {
        refuse(
            fmt::format("has '{}' in its output twice, or in none of its inputs", static_cast<char>(label)));
      }
    }
  }

  std::vector<Labels> inputs;
  Labels output;

 private:
  [[noreturn]] void refuse(const std::string& fault) const {
    fail(ErrorKind::kInvalidModel, "the equation '{}' {}", text_, fault);
  }

  static bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

  static std::string implicit_output(const std::string& left) {
    std::string term = "...";
    for (char c = 'A'; c <= 'z'; ++c) {
      if (is_letter(c) && std::count(left.begin(), left.end(), c) == 1) term += c;
    }
    return term;
  }

  Labels parse(const std::string& term, int64_t ellipsis_width) const {
    Labels labels;
    const size_t ellipsis = term.find("...");
    for (size_t i = 0; i < term.size(); ++i) {
      if (i == ellipsis) {
        for (int64_t label = -ellipsis_width; label < 0; ++label) labels.push_back(label);
        i += 2;
      } else if (is_letter(term[i])) {
        labels.push_back(term[i]);
      } else {
        refuse("may hold only letters and one '...' in each term");
      }
    }
    return labels;
  }

  std::string text_;
};

/// The size of each label. As in NumPy, an axis of size 1 broadcasts against those of other inputs.
std::map<int64_t, Dim> label_sizes(const Equation& equation, FunctionRef<Dims(size_t)> shape_of) {
  std::map<int64_t, Dim> sizes;
  for (size_t input = 0; input < equation.inputs.size(); ++input) {
    const Labels& labels = equation.inputs[input];
    const Dims shape = shape_of(input);
    for (size_t axis = 0; axis < labels.size(); ++axis) {
      Dim& known = sizes.emplace(labels[axis], 1).first->second;
      const std::optional<Dim> size = broadcast(known, shape[axis]);
      if (!size || differ(shape[axis], shape[position(labels, labels[axis])])) {
        fail("axis {} of input {} must have size {} but the shape is {}", axis, input, known.text(),
             to_string(shape));
      }
      known = *size;
    }
  }
  return sizes;
}

void infer_einsum(Inference& in) {
  in.output().dtype = in.type(0).dtype;
  for (size_t i = 1; i < in.input_count(); ++i) expect_dtype_of_first(in, {i});
  const Equation equation(in, [&](size_t i) { return in.rank(i); });
  const std::map<int64_t, Dim> sizes = label_sizes(equation, [&](size_t i) { return in.shape(i); });
  Dims shape;
  for (const int64_t label : equation.output) shape.push_back(sizes.at(label));
  in.output().shape = std::move(shape);
}

/// Walks every label, those of the output first, through each input.
LoopNest nest_over_labels(const KernelCall& k) {
  const Equation equation(k, [&](size_t i) { return k.input(i).rank(); });
  const std::map<int64_t, Dim> sizes =
      label_sizes(equation, [&](size_t i) { return to_dims(k.input(i).shape()); });
  Labels order = equation.output;
  for (const auto& entry : sizes) {
    if (!contains(order, entry.first)) order.push_back(entry.first);
  }
  Shape shape;
  for (const int64_t label : order) shape.push_back(sizes.at(label).value());
  std::vector<Ints> strides(k.input_count(), Ints(order.size()));
  for (size_t input = 0; input < k.input_count(); ++input) {
    const Shape& own = k.input(input).shape();
    const Ints dense = dense_strides(own);
    for (size_t axis = 0; axis < own.size(); ++axis) {
      if (own[axis] != 1) strides[input][position(order, equation.inputs[input][axis])] += dense[axis];
    }
  }
  return {shape, strides};
}

void einsum(KernelCall& k) {
  const LoopNest nest = nest_over_labels(k);
  with_number_type(k.input().dtype(), [&]<class T>(T) {
    using Sum = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;
    std::vector<const T*> inputs;
    for (size_t i = 0; i < k.input_count(); ++i) inputs.push_back(k.input_as<T>(i).data());
    const std::span<T> out = k.output_as<T>();
    if (out.empty()) return;
    const int64_t terms = nest.size() / std::ssize(out);
    k.threads().for_ranges(std::ssize(out), 4 * terms, [&](int64_t begin, int64_t end) {
      std::fill(out.begin() + begin, out.begin() + end, T{});
      Sum sum = 0;
      int64_t left = terms;
      const int64_t first = begin * terms;
      const auto add_run = [&](const int64_t* offsets, int64_t length) {
        for (int64_t i = 0; i < length; ++i) {
          Sum term = 1;
          for (size_t j = 0; j < inputs.size(); ++j) term *= inputs[j][offsets[j] + i * nest.inner_stride(j)];
          sum += term;
          if (--left > 0) continue;
          out[begin++] = static_cast<T>(std::exchange(sum, 0));
          left = terms;
        }
      };
      in_paced_ranges(end * terms - first, [&](int64_t from, int64_t to) {
        nest.for_each_run(first + from, first + to, add_run);
      });
    });
  });
}

struct Operand {
  Value* value;
  Labels labels;

  const Dim& size(int64_t label) const { return value->type.shape->at(position(labels, label)); }
};

Labels operator+(Labels a, const Labels& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

/// Those of `labels` that are in `others`, or else those that are not.
Labels select(Labels labels, const Labels& others, bool present) {
  std::erase_if(labels, [&](int64_t label) { return contains(others, label) != present; });
  return labels;
}

Operand sum_all_but(Expansion& e, const Operand& x, const Labels& kept) {
  Ints axes;
  for (const int64_t label : select(x.labels, kept, false)) axes.push_back(position(x.labels, label));
  if (axes.empty()) return x;
  return {e("ReduceSum", {x.value, e.ints(axes)}, {{"keepdims", 0}}), select(x.labels, kept, true)};
}

Operand arrange(Expansion& e, const Operand& x, const Labels& order) {
  if (order == x.labels) return x;
  Ints permutation;
  for (const int64_t label : order) permutation.push_back(position(x.labels, label));
  return {e("Transpose", {x.value}, {{"perm", permutation}}), order};
}

/// A list of one element: the product of the sizes of these labels.
Value* size_of_labels(Expansion& e, const Operand& x, const Labels& labels) {
  Dim whole = 1;
  for (const int64_t label : labels) whole = whole * x.size(label);
  if (whole.is_constant()) return e.ints({whole.value()});
  Value* size = nullptr;
  for (const int64_t label : labels) {
    const int64_t axis = position(x.labels, label);
    Value* factor = e("Shape", {x.value}, {{"start", axis}, {"end", axis + 1}});
    size = size == nullptr ? factor : e("Mul", {size, factor});
  }
  return size;
}

Value* reshape(Expansion& e, Value* value, const Values& sizes) {
  Value* shape = sizes.empty() ? e.ints({}) : e("Concat", sizes, {{"axis", 0}});
  return e("Reshape", {value, shape}, {{"allowzero", 1}});
}

/// `x` as a stack of matrices.
Value* as_matrices(Expansion& e, const Operand& x, const Labels& batch, const Labels& rows,
                   const Labels& columns) {
  Value* arranged = arrange(e, x, batch + rows + columns).value;
  if (rows.size() == 1 && columns.size() == 1) return arranged;
  Values sizes;
  for (const int64_t label : batch) sizes.push_back(size_of_labels(e, x, {label}));
  sizes.insert(sizes.end(), {size_of_labels(e, x, rows), size_of_labels(e, x, columns)});
  return reshape(e, arranged, sizes);
}

/// MatMul does not broadcast the axes that it sums over, so `x` is stretched along any that may need it.
Operand stretch(Expansion& e, const Operand& x, const Operand& other, const Labels& summed) {
  const auto may_grow = [&](int64_t label) {
    return contains(summed, label) && x.size(label) != other.size(label) && !differ(x.size(label), 1);
  };
  if (std::none_of(summed.begin(), summed.end(), may_grow)) return x;
  Values sizes;
  for (const int64_t label : x.labels)
    sizes.push_back(size_of_labels(e, other, may_grow(label) ? Labels{label} : Labels{}));
  return {e("Expand", {x.value, e("Concat", sizes, {{"axis", 0}})}), x.labels};
}

/// Multiplies two operands, and sums over every label that is not `kept`.
Operand contract(Expansion& e, Operand a, Operand b, const Labels& kept) {
  a = sum_all_but(e, a, kept + b.labels);
  b = sum_all_but(e, b, kept + a.labels);
  const Labels shared = select(a.labels, b.labels, true);
  const Labels batch = select(shared, kept, true);
  const Labels summed = select(shared, kept, false);
  const Labels rows = select(a.labels, shared, false);
  const Labels columns = select(b.labels, shared, false);
  a = stretch(e, a, b, summed);
  b = stretch(e, b, a, summed);
  Value* left = as_matrices(e, a, batch, rows, summed);
  Value* right = as_matrices(e, b, batch, summed, columns);
  Operand result{e(summed.empty() ? "Mul" : "MatMul", {left, right}), batch + rows + columns};
  if (rows.size() != 1 || columns.size() != 1) {
    Values sizes;
    for (const int64_t label : batch) sizes.push_back(size_of_labels(e, result, {label}));
    for (const int64_t label : rows) sizes.push_back(size_of_labels(e, a, {label}));
    for (const int64_t label : columns) sizes.push_back(size_of_labels(e, b, {label}));
    result.value = reshape(e, result.value, sizes);
  }
  if (result.value->type.rank() != std::ssize(result.labels)) throw Undetermined();
  return result;
}

void expand_einsum(Expansion& e) {
  const Equation equation(e, [&](size_t i) { return e.rank(i); });
  label_sizes(equation, [&](size_t i) { return e.shape(i); });
  for (const Labels& labels : equation.inputs) {
    // A diagonal is no product of matrices.
    for (size_t axis = 0; axis < labels.size(); ++axis) {
      if (position(labels, labels[axis]) != axis) throw Undetermined();
    }
  }
  // Narrower floats would be rounded after each product.
  if (e.dtype(0) != DType::kFloat32 && e.dtype(0) != DType::kFloat64) throw Undetermined();
  Operand result{e.input(0), equation.inputs[0]};
  for (size_t i = 1; i < e.input_count(); ++i) {
    Labels kept = equation.output;
    for (size_t later = i + 1; later < e.input_count(); ++later) kept = kept + equation.inputs[later];
    result = contract(e, result, {e.input(i), equation.inputs[i]}, kept);
  }
  result = arrange(e, sum_all_but(e, result, equation.output), equation.output);
  e.set_output(0, result.value == e.input(0) ? e("Identity", {result.value}) : result.value);
}

}  // namespace

void add_einsum(Registry& registry) {
  registry.add(Op("Einsum")
                   .since(12)
                   .inputs(1, Op::kAny)
                   .required("equation")
                   .infer(infer_einsum)
                   .reference(einsum)
                   .expand(expand_einsum));
}

}  // namespace tensorgraft
