// Operators on sequences of tensors, and on optionals.

#include <algorithm>

#include "core/arrays/strided_copy.h"
#include "core/memory/budget.h"
#include "ops/onnx/control/iteration.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

Type sequence_of(const Type& element) { return {element.dtype, element.shape, true}; }

int64_t length_of(const KernelCall& k) { return static_cast<int64_t>(k.datum(0).length()); }

/// The position that input `index` names, from the front. It may be `highest` at most.
int64_t read_position(KernelCall& k, size_t index, int64_t highest) {
  if (!is_integer(k.input(index).dtype()) || k.input(index).size() != 1) {
    fail("the position must be one integer but is {}", describe(k.input(index)));
  }
  const int64_t length = length_of(k);
  const int64_t position = k.input_as<int64_t>(index)[0];
  if (position < -length || position > highest) {
    fail("position {} is out of range for a sequence of {} tensors", position, length);
  }
  return position < 0 ? position + length : position;
}

void infer_construct(Inference& in) {
  Type element = in.type(0);
  for (size_t i = 1; i < in.input_count(); ++i) element = either(element, in.type(i));
  in.output() = sequence_of(element);
}

void construct(KernelCall& k) {
  std::vector<Tensor> elements(k.input_count());
  for (size_t i = 0; i < elements.size(); ++i) elements[i] = k.input(i);
  k.set_output(0, Datum(std::move(elements), k.input().dtype()));
}

void insert(KernelCall& k) {
  const int64_t end = length_of(k);
  k.set_output(0, k.datum(0).inserted(k.has_input(2) ? read_position(k, 2, end) : end, k.input(1)));
}

void element_at(KernelCall& k) { k.set_output(0, k.datum(0).at(read_position(k, 1, length_of(k) - 1))); }

void erase(KernelCall& k) {
  const int64_t last = length_of(k) - 1;
  if (last < 0) fail("cannot erase from an empty sequence");
  k.set_output(0, k.datum(0).erased(k.has_input(1) ? read_position(k, 1, last) : last));
}

/// Copies `rows` runs of `run` elements. The runs start `from_step` and `to_step` elements apart.
void copy_runs(const Tensor& from, int64_t from_start, int64_t from_step, Tensor& to, int64_t to_start,
               int64_t to_step, int64_t rows, int64_t run, const Threads& threads) {
  if (rows == 0 || run == 0) return;
  const size_t width = size_of(from.dtype());
  StridedCopy(from.dtype(), Ints{rows, run}, Ints{from_step, 1}, Ints{to_step, 1})(
      from.bytes() + from_start * width, to.bytes() + to_start * width, threads);
}

/// A `split` of the scalar 1 is the default written out, which is how PyTorch exports `unbind`. Beside any
/// other, `keepdims` is ignored.
bool drops_split_axis(const Inference& in) {
  if (in.get_bool("keepdims")) return false;
  return !in.has_input(1) || (in.rank(1) == 0 && in.ints(1)[0] == 1);
}

void infer_split(Inference& in) {
  in.output() = sequence_of({in.type(0).dtype});
  Dims shape = in.shape(0);
  const int axis = normalize_axis(in.get_int("axis"), in.rank(0));
  shape[axis] = in.has_input(1) ? Dim::unknown() : Dim(1);
  if (drops_split_axis(in)) shape.erase(shape.begin() + axis);
  in.output().shape = std::move(shape);
}

Ints part_sizes(KernelCall& k, int64_t total) {
  // About what a part takes apart from its elements.
  constexpr size_t kPartBytes = 256;
  if (!k.has_input(1)) {
    require_memory(total * kPartBytes);
    return Ints(total, 1);
  }
  const Tensor& split = k.input(1);
  if (!is_integer(split.dtype()) || split.rank() > 1) {
    fail("split must be an integer or a list of them but is {}", describe(split));
  }
  Ints sizes = to_vector<int64_t>(split);
  if (split.rank() == 0) {
    const int64_t size = sizes[0];
    if (size <= 0) fail("split must be positive but is {}", size);
    require_memory(total / size * kPartBytes);
    sizes.assign(total / size, size);
    if (total % size != 0) sizes.push_back(total % size);
    return sizes;
  }
  int64_t left = total;
  for (const int64_t size : sizes) left = size < 0 || size > left ? -1 : left - size;
  if (left != 0) fail("cannot split an axis of size {} into {}", total, to_string(sizes));
  return sizes;
}

void split(KernelCall& k) {
  const Tensor& input = k.input();
  const IntSpan whole = input.shape();
  const int axis = normalize_axis(k.get_int("axis"), input.rank());
  const int64_t rows = element_count(whole.first(axis));
  const int64_t inner = element_count(whole.subspan(axis + 1));
  const bool drops_axis = k.output_type().rank() < input.rank();
  std::vector<Tensor> parts;
  int64_t start = 0;
  for (const int64_t size : part_sizes(k, whole[axis])) {
    Shape shape = input.shape();
    shape[axis] = size;
    if (drops_axis) shape.erase(shape.begin() + axis);
    Tensor& part = parts.emplace_back(input.dtype(), std::move(shape));
    copy_runs(input, start * inner, whole[axis] * inner, part, 0, size * inner, rows, size * inner,
              k.threads());
    start += size;
  }
  k.set_output(0, Datum(std::move(parts), input.dtype()));
}

void infer_concat(Inference& in) {
  Type& output = in.output() = any_one_of(in.type(0));
  if (!output.shape) return;
  const bool stacks = in.get_bool("new_axis");
  const int axis = normalize_axis(in.get_int("axis"), output.rank() + (stacks ? 1 : 0));
  if (stacks) output.shape->insert(output.shape->begin() + axis, 1);
  (*output.shape)[axis] = Dim::unknown();
}

void concat(KernelCall& k) {
  const std::vector<Tensor>& parts = k.datum(0).sequence();
  if (parts.empty()) fail("cannot concatenate an empty sequence");
  const bool stacks = k.get_bool("new_axis");
  const int axis = normalize_axis(k.get_int("axis"), parts[0].rank() + (stacks ? 1 : 0));
  Shape shape = parts[0].shape();
  int64_t total = 0;
  for (const Tensor& part : parts) {
    if (!stacks && part.rank() == parts[0].rank()) shape[axis] = part.shape()[axis];
    if (part.shape() != shape) {
      fail("cannot {} {} and {} along axis {}", stacks ? "stack" : "concatenate", describe(parts[0]),
           describe(part), axis);
    }
    total += stacks ? 1 : shape[axis];
  }
  if (stacks) shape.insert(shape.begin() + axis, 1);
  shape[axis] = total;
  const int64_t rows = element_count(IntSpan(shape).first(axis));
  Tensor output = k.allocate(0, parts[0].dtype(), std::move(shape));
  if (output.size() == 0) return;
  int64_t start = 0;
  for (const Tensor& part : parts) {
    const int64_t run = part.size() / rows;
    copy_runs(part, 0, run, output, start, output.size() / rows, rows, run, k.threads());
    start += run;
  }
}

void infer_optional(Inference& in) {
  const Type& element = in.has_input(0) ? in.type(0) : in.get_type("type");
  in.output() = {element.dtype, in.has_input(0) ? element.shape : std::nullopt, element.is_sequence, true};
}

void get_element(KernelCall& k) {
  if (k.datum(0).is_none()) fail("the optional is empty; test it with OptionalHasElement first");
  k.set_output(0, k.datum(0));
}

void add_optionals(Registry& registry) {
  registry.add(Op("Optional")
                   .since(15)
                   .inputs(0, 1)
                   .optional("type")
                   .infer(infer_optional)
                   .reference([](KernelCall& k) { k.set_output(0, k.has_input(0) ? k.datum(0) : Datum()); }));
  registry.add(Op("OptionalHasElement")
                   .since(15)
                   .inputs(0, 1)
                   .infer([](Inference& in) { in.set_output(0, DType::kBool, {}); })
                   .reference([](KernelCall& k) {
                     k.output_as<bool>()[0] = k.has_input(0) && !k.datum(0).is_none();
                   }));
  registry.add(Op("OptionalGetElement").since(15).reference(get_element).infer([](Inference& in) {
    in.output() = in.type(0);
    in.output().is_optional = false;
  }));
}

}  // namespace

void add_sequence(Registry& registry) {
  const auto op = [](const char* type) { return Op(type).since(11); };
  registry.add(op("SequenceEmpty")
                   .inputs(0)
                   .attribute("dtype", static_cast<int>(DType::kFloat32))
                   .infer([](Inference& in) { in.output() = sequence_of({in.get_dtype("dtype")}); })
                   .reference([](KernelCall& k) { k.set_output(0, Datum({}, k.get_dtype("dtype"))); }));
  registry.add(op("SequenceConstruct").inputs(1, Op::kAny).infer(infer_construct).reference(construct));
  registry.add(op("SequenceInsert").inputs(2, 3).reference(insert).infer([](Inference& in) {
    in.output() = sequence_of(either(in.type(0), in.type(1)));
  }));
  registry.add(op("SequenceAt").inputs(2).reference(element_at).infer([](Inference& in) {
    in.output() = any_one_of(in.type(0));
  }));
  registry.add(op("SequenceErase").inputs(1, 2).reference(erase).infer([](Inference& in) {
    in.output() = sequence_of(in.type(0));
  }));
  registry.add(op("SequenceLength")
                   .infer([](Inference& in) { in.set_output(0, DType::kInt64, {}); })
                   .reference([](KernelCall& k) { k.output_as<int64_t>()[0] = length_of(k); }));
  registry.add(op("SplitToSequence")
                   .inputs(1, 2)
                   .attribute("axis", 0)
                   .attribute("keepdims", 1)
                   .infer(infer_split)
                   .reference(split));
  registry.add(op("ConcatFromSequence")
                   .required("axis")
                   .attribute("new_axis", 0)
                   .infer(infer_concat)
                   .reference(concat));
  add_optionals(registry);
}

}  // namespace tensorgraft
