// Convolutions, pools and resizings, for hardware that limits the size of their windows.

#include <algorithm>

#include "ops/call.h"
#include "rewrite/operands.h"
#include "rewrite/requested/requested_rules.h"
#include "rewrite/requested/writing.h"

namespace tensorgraft::requested {
namespace {

using namespace pattern;

bool all_are(const Node& node, std::string_view attribute, int64_t number) {
  if (node.attribute(attribute) == nullptr) return true;
  const Ints& list = Call(node).get_ints(attribute);
  return std::all_of(list.begin(), list.end(), [&](int64_t element) { return element == number; });
}

/// The length of all pieces of a kernel but the last. Matrix units work in sixteens.
int64_t piece_length(int64_t length, int64_t largest) {
  const int64_t count = (length + largest - 1) / largest;
  const int64_t even = (length + count - 1) / count;
  return std::min(largest, (even + 15) / 16 * 16);
}

/// The Conv's input with its padding, so that every piece of the kernel finds its part there.
Value* padded_image(Emitter& e, const Node& conv) {
  if (Call(conv).get_string("auto_pad") == "VALID" || all_are(conv, "pads", 0)) return conv.input(0);
  Ints pads = Call(conv).get_ints("pads");
  pads.insert(pads.begin() + static_cast<int64_t>(pads.size() / 2), 2, 0);
  pads.insert(pads.begin(), 2, 0);
  const OpId pad = {"", "Pad", conv.op.version};
  constexpr int kOpsetWithPadsAsInput = 11;
  return pad.version >= kOpsetWithPadsAsInput ? e.add(pad, {conv.input(0), e.ints(pads)})->output()
                                              : e.add(pad, {conv.input(0)}, 1, {{"pads", pads}})->output();
}

/// A piece of a kernel, and the first and the end of what it meets of the image, along each axis that is cut.
struct KernelPiece {
  Value* weight;
  Ints starts, ends, axes;
};

Replacement sum_of_convs(Match& m, Emitter& e, int64_t largest) {
  const Node& conv = m.root();
  const Call call(conv);
  const Shape& shape = conv.input(1)->constant()->shape();
  const auto is_large = [&](int64_t length) { return length > largest; };
  if (shape.size() < 3 || std::none_of(shape.begin() + 2, shape.end(), is_large)) return nullptr;
  if (call.get_string("auto_pad").starts_with("SAME")) return m.refuse("the Conv works out its own padding");
  std::vector<KernelPiece> pieces = {{conv.input(1)}};
  for (int64_t axis = 2; axis < std::ssize(shape); ++axis) {
    const int64_t length = shape[axis];
    if (!is_large(length)) continue;
    const int64_t step = piece_length(length, largest);
    constexpr int64_t kMostPieces = 4096;
    if (std::ssize(pieces) * (length / step) > kMostPieces) return m.refuse("there would be too many pieces");
    const int64_t dilation = call.has("dilations") ? call.get_ints("dilations").at(axis - 2) : 1;
    std::vector<KernelPiece> finer;
    for (const KernelPiece& whole : pieces) {
      for (int64_t start = 0; start < length; start += step) {
        const int64_t end = std::min(start + step, length);
        KernelPiece& piece = finer.emplace_back(whole);
        piece.weight = sliced(e, whole.weight, axis, start, end);
        piece.starts.push_back(start * dilation);
        piece.ends.push_back(end < length ? (end - length) * dilation : INT64_MAX);
        piece.axes.push_back(axis);
      }
    }
    pieces = std::move(finer);
  }
  Value* image = padded_image(e, conv);
  Values terms;
  for (const KernelPiece& piece : pieces) {
    Value* part = e("Slice", {image, e.ints(piece.starts), e.ints(piece.ends), e.ints(piece.axes)});
    const Shape& sizes = piece.weight->constant()->shape();
    Attributes attributes = attributes_without(conv, {"kernel_shape", "pads", "auto_pad"});
    attributes.emplace_back("kernel_shape", Ints(sizes.begin() + 2, sizes.end()));
    Value* bias = terms.empty() ? conv.input(2) : nullptr;
    terms.push_back(e.add(conv.op, {part, piece.weight, bias}, 1, std::move(attributes))->output());
  }
  return e("Sum", terms);
}

/// 1 for a prime.
int64_t least_proper_factor(int64_t number) {
  for (int64_t factor = 2; factor <= number / factor; ++factor) {
    if (number % factor == 0) return factor;
  }
  return 1;
}

/// Windows that do not overlap can be averaged in two stages. The second is split again if it is too large.
Replacement pool_of_pool(Match& m, Emitter& e, int64_t largest) {
  const Node& pool = m.root();
  const Call call(pool);
  Ints first = call.get_ints("kernel_shape");
  if (first.size() != 2 || std::max(first[0], first[1]) > INT32_MAX || first[0] * first[1] <= largest) {
    return nullptr;
  }
  if (!call.has("strides") || call.get_ints("strides") != first || !all_are(pool, "dilations", 1)) {
    return m.refuse("the windows overlap or have gaps");
  }
  if (!all_are(pool, "pads", 0) || call.get_string("auto_pad").starts_with("SAME") ||
      (call.has("ceil_mode") && call.get_bool("ceil_mode"))) {
    return m.refuse("windows may reach past the edge");
  }
  Ints second = {1, 1};
  while (first[0] * first[1] > largest) {
    int axis = first[0] >= first[1] ? 0 : 1;
    if (least_proper_factor(first[axis]) == 1) axis = 1 - axis;
    int64_t factor = least_proper_factor(first[axis]);
    if (factor == 1) {
      // Both sides are primes, so the width is averaged first and the height next.
      if (std::max(first[0], first[1]) > largest) return m.refuse("a side is too large a prime");
      std::swap(first[0], second[0]);
      break;
    }
    first[axis] /= factor;
    second[axis] *= factor;
  }
  Value* x = pool.input(0);
  for (const Ints& window : {first, second}) {
    Attributes attributes = attributes_without(pool, {"kernel_shape", "strides"});
    attributes.emplace_back("kernel_shape", window);
    attributes.emplace_back("strides", window);
    x = e.add(pool.op, {x}, 1, std::move(attributes))->output();
  }
  return x;
}

Replacement resize_to_nearest(Match& m, Emitter& e) {
  Node& resize = m.root();
  if (Call(resize).get_string("mode") == "nearest") return nullptr;
  // It is not inferred here: no type changes, and a converter may take a form of Resize that we do not.
  Node* nearest = e.block().add_node(resize.op, resize.inputs(), 1, &resize);
  nearest->name = resize.name;
  nearest->attributes =
      attributes_without(resize, {"mode", "nearest_mode", "antialias", "cubic_coeff_a", "exclude_outside"});
  nearest->attributes.emplace_back("mode", std::string("nearest"));
  return nearest->output();
}

}  // namespace

Rules split_large_kernels(int64_t largest_kernel) {
  return {{"", op("Conv", {any(), constant()}),
           [=](Match& m, Emitter& e) { return sum_of_convs(m, e, largest_kernel); }}};
}

Rules split_average_pools(int64_t largest_area) {
  return {{"", op("AveragePool"), [=](Match& m, Emitter& e) { return pool_of_pool(m, e, largest_area); }}};
}

Rules nearest_resize() { return {{"", op("Resize"), resize_to_nearest, true}}; }

}  // namespace tensorgraft::requested
