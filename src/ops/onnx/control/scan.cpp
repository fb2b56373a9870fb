// Scan. Version 8 has a batch axis in front, and scans axis 1 of each batch entry on its own.

#include <algorithm>

#include "core/arrays/strided_copy.h"
#include "ir/block.h"
#include "ops/onnx/control/iteration.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

/// What the attributes say of a node's inputs and outputs.
struct Layout {
  explicit Layout(const Call& call) : is_batched(call.version() < 9), first(is_batched ? 1 : 0) {
    const int64_t given = static_cast<int64_t>(call.input_count() - std::min(first, call.input_count()));
    const int64_t count = call.get_int("num_scan_inputs");
    if (count < 1 || count > given) {
      fail(ErrorKind::kInvalidModel, "num_scan_inputs must be 1 to {} but is {}", given, count);
    }
    scanned = count;
    states = given - count;
    if (call.output_count() < states) {
      fail(ErrorKind::kInvalidModel, "Scan has {} states but only {} outputs", states, call.output_count());
    }
    stacked = call.output_count() - states;
    check_body(call, "body", states + scanned, states + stacked);
    const auto list = [&](const char* name, size_t size) {
      const Ints values = call.has(name) ? call.get_ints(name) : Ints(size);
      if (values.size() != size) {
        fail(ErrorKind::kInvalidModel, "{} must have {} values but is {}", name, size, to_string(values));
      }
      return values;
    };
    input_axes = list("scan_input_axes", scanned);
    input_reversed = list(is_batched ? "directions" : "scan_input_directions", scanned);
    output_axes = list("scan_output_axes", stacked);
    output_reversed = list("scan_output_directions", stacked);
  }

  bool is_batched;
  size_t first;  ///< The position of the first state among the node's inputs.
  size_t states;
  size_t scanned;
  size_t stacked;
  Ints input_axes;
  Ints input_reversed;
  Ints output_axes;
  Ints output_reversed;
};

/// Takes an axis out of a type, and returns its size.
Dim remove_axis(Type& type, int64_t axis) {
  type.contents.reset();
  if (!type.shape) return Dim::unknown();
  const auto at = type.shape->begin() + normalize_axis(axis, type.rank());
  Dim size = *at;
  type.shape->erase(at);
  return size;
}

void insert_axis(Type& type, int64_t axis, const Dim& size) {
  if (type.shape) type.shape->insert(type.shape->begin() + normalize_axis(axis, type.rank() + 1), size);
}

/// The types of a body's inputs at the first trip.
struct FirstTrip {
  FirstTrip(const Layout& layout, std::vector<Type> inputs) : types(std::move(inputs)) {
    for (size_t i = types.size(); i-- > 0;) {
      if (layout.is_batched) batch = remove_axis(types[i], 0);
      if (i >= layout.states) length = remove_axis(types[i], layout.input_axes[i - layout.states]);
    }
  }

  std::vector<Type> types;
  Dim batch;
  Dim length;
};

void infer_scan(Inference& in) {
  const Layout layout(in);
  std::vector<Type> inputs;
  for (size_t i = layout.first; i < in.input_count(); ++i) inputs.push_back(in.type(i));
  FirstTrip trip(layout, std::move(inputs));
  const std::vector<Type> results = infer_trips(in, trip.types, {0, 0, layout.states});
  for (size_t i = 0; i < in.output_count(); ++i) {
    Type type = i < layout.states ? trip.types[i] : any_one_of(results[i]);
    if (i >= layout.states) insert_axis(type, layout.output_axes[i - layout.states], trip.length);
    if (layout.is_batched) insert_axis(type, 0, trip.batch);
    in.output(i) = std::move(type);
  }
}

/// The tensor with axis `from` moved to position `to`, and read backwards if asked.
Tensor move_axis(const Tensor& tensor, int from, int to, bool reversed) {
  if (from == to && !reversed) return tensor;
  Shape shape = tensor.shape();
  Ints strides = dense_strides(shape);
  const int64_t start = reversed ? (shape[from] - 1) * strides[from] : 0;
  if (reversed) strides[from] = -strides[from];
  for (Ints* list : {&shape, &strides}) {
    const int64_t moved = (*list)[from];
    list->erase(list->begin() + from);
    list->insert(list->begin() + to, moved);
  }
  Tensor result(tensor.dtype(), shape);
  if (result.size() == 0) return result;
  StridedCopy(tensor.dtype(), shape, strides, dense_strides(shape))(
      tensor.bytes() + start * size_of(tensor.dtype()), result.bytes());
  return result;
}

/// `tensor[index]`, in the same memory.
Tensor row(const Tensor& tensor, int64_t index) {
  return Tensor::borrow(tensor.dtype(), Shape(tensor.shape().begin() + 1, tensor.shape().end()),
                        tensor.bytes() + index * (tensor.byte_size() / tensor.shape()[0]), tensor.owner());
}

/// Runs the body over the first `length` rows of the scanned inputs. `values` holds the states, which are
/// updated, and then those inputs.
void scan_rows(KernelCall& k, const Layout& layout, std::vector<Tensor>& values, int64_t length,
               std::vector<Stack>& stacks) {
  const size_t argument_count = values.size() + k.body("body").captures().size();
  for (int64_t trip = 0; trip < length; ++trip) {
    std::vector<Datum> arguments;
    arguments.reserve(argument_count);
    for (size_t i = 0; i < layout.states; ++i) arguments.emplace_back(std::move(values[i]));
    for (size_t i = 0; i < layout.scanned; ++i) {
      const int64_t index = layout.input_reversed[i] != 0 ? length - 1 - trip : trip;
      arguments.emplace_back(row(values[layout.states + i], index));
    }
    const std::vector<Datum> results = k.run_body("body", std::move(arguments));
    for (size_t i = 0; i < layout.states; ++i) {
      check_carried(i, k.datum(layout.first + i), results[i]);
      values[i] = results[i].tensor();
    }
    for (size_t i = 0; i < layout.stacked; ++i) stacks[i].push(results[layout.states + i].tensor());
  }
}

std::vector<Tensor> scan_outputs(KernelCall& k, const Layout& layout, const std::vector<Stack>& stacks,
                                 bool ran) {
  if (ran) {
    std::vector<Tensor> outputs;
    for (const Stack& stack : stacks) outputs.push_back(stack.tensor());
    return outputs;
  }
  std::vector<Type> inputs;
  for (size_t i = layout.first; i < k.input_count(); ++i) inputs.push_back(Type::of(k.datum(i)));
  return empty_stacks(k, FirstTrip(layout, std::move(inputs)).types, layout.states);
}

/// The size that `tensors` all have along an axis.
int64_t common_size(std::span<const Tensor> tensors, int axis, std::string_view what) {
  for (const Tensor& tensor : tensors) {
    if (tensor.rank() <= axis) fail("{} has no axis for the {}", describe(tensor), what);
    if (tensor.shape()[axis] != tensors[0].shape()[axis]) {
      fail("the inputs must have one {} but have {} and {}", what, tensors[0].shape()[axis],
           tensor.shape()[axis]);
    }
  }
  return tensors[0].shape()[axis];
}

void run_scan(KernelCall& k) {
  const Layout layout(k);
  std::vector<Tensor> values;
  for (size_t i = 0; i < k.input_count(); ++i) values.push_back(k.input(i));
  for (size_t i = 0; i < layout.scanned; ++i) {
    Tensor& input = values[layout.states + i];
    input = move_axis(input, normalize_axis(layout.input_axes[i], input.rank()), 0, false);
  }
  const int64_t length = common_size(std::span(values).subspan(layout.states), 0, "sequence length");
  std::vector<Stack> stacks(layout.stacked, Stack(length));
  scan_rows(k, layout, values, length, stacks);
  for (size_t i = 0; i < layout.states; ++i) k.set_output(i, values[i]);
  const std::vector<Tensor> outputs = scan_outputs(k, layout, stacks, length > 0);
  for (size_t i = 0; i < layout.stacked; ++i) {
    const int axis = normalize_axis(layout.output_axes[i], outputs[i].rank());
    k.set_output(layout.states + i, move_axis(outputs[i], 0, axis, layout.output_reversed[i] != 0));
  }
}

Ints sequence_lengths(KernelCall& k, int64_t batch, int64_t longest) {
  if (!k.has_input(0)) return Ints(batch, longest);
  const Ints lengths = to_vector<int64_t>(k.input(0));
  if (lengths.size() != batch ||
      std::any_of(lengths.begin(), lengths.end(), [&](int64_t n) { return n < 0 || n > longest; })) {
    fail("sequence_lens must be {} lengths from 0 to {} but is {}", batch, longest, to_string(lengths));
  }
  return lengths;
}

/// Lays out rows that were stacked one entry after another as [batch, longest, ...], padded with zeros.
Tensor pad_entries(const Tensor& rows, const Ints& lengths, int64_t longest) {
  Shape shape = rows.shape();
  const int64_t row_size = element_count(IntSpan(shape).subspan(1));
  shape[0] = longest;
  shape.insert(shape.begin(), static_cast<int64_t>(lengths.size()));
  Tensor padded = Tensor::zeros(rows.dtype(), std::move(shape));
  const std::byte* from = rows.bytes();
  const size_t row_bytes = row_size * size_of(rows.dtype());
  for (size_t entry = 0; entry < lengths.size(); from += lengths[entry++] * row_bytes) {
    copy_elements(rows.dtype(), from, padded.bytes() + entry * longest * row_bytes,
                  lengths[entry] * row_size);
  }
  return padded;
}

void run_batched_scan(KernelCall& k) {
  const Layout layout(k);
  std::vector<Tensor> inputs;
  for (size_t i = layout.first; i < k.input_count(); ++i) inputs.push_back(k.input(i));
  const int64_t batch = common_size(inputs, 0, "batch size");
  const int64_t longest = common_size(std::span(inputs).subspan(layout.states), 1, "sequence length");
  const Ints lengths = sequence_lengths(k, batch, longest);
  std::vector<Stack> states(layout.states, Stack(batch));
  std::vector<Stack> stacks(layout.stacked, Stack(longest));
  bool ran = false;
  for (int64_t entry = 0; entry < batch; ++entry) {
    std::vector<Tensor> values(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) values[i] = row(inputs[i], entry);
    scan_rows(k, layout, values, lengths[entry], stacks);
    for (size_t i = 0; i < layout.states; ++i) states[i].push(values[i]);
    ran |= lengths[entry] > 0;
  }
  for (size_t i = 0; i < layout.states; ++i) k.set_output(i, batch > 0 ? states[i].tensor() : inputs[i]);
  const std::vector<Tensor> outputs = scan_outputs(k, layout, stacks, ran);
  for (size_t i = 0; i < layout.stacked; ++i) {
    k.set_output(layout.states + i, pad_entries(outputs[i], lengths, longest));
  }
}

}  // namespace

void add_scan(Registry& registry) {
  const Op scan = Op("Scan").outputs(1, Op::kAny).body("body").required("num_scan_inputs").infer(infer_scan);
  registry.add(Op(scan).since(8).inputs(0, Op::kAny).optional("directions").reference(run_batched_scan));
  registry.add(Op(scan)
                   .since(9)
                   .inputs(1, Op::kAny)
                   .optional("scan_input_axes")
                   .optional("scan_input_directions")
                   .optional("scan_output_axes")
                   .optional("scan_output_directions")
                   .reference(run_scan));
}

}  // namespace tensorgraft
