// Operators that make, measure, reshape, join and pad arrays.

#include "core/arrays/dtypes.h"
#include "core/fail.h"
#include "formats/tensorflow/layout.h"
#include "ops/call.h"
#include "ops/onnx/movement/axes.h"

namespace tensorgraft::tensorflow {
namespace {

/// They matter only to training, debugging and memory.
constexpr const char* kIdentities[] = {"DebugGradientIdentity", "Identity", "PlaceholderWithDefault",
                                       "PreventGradient",       "Print",    "Snapshot",
                                       "StopGradient"};

Value* as_out_type(Translation& t, Value* sizes) {
  return t.cast(sizes, t.node().get_type("out_type", DType::kInt32));
}

Value* filled_like(Translation& t, double value) {
  return t("Expand", {t.scalar(value, t.input()), t("Shape", {t.input()})});
}

/// TensorFlow counts the elements in the type of the numbers, where ONNX counts them exactly.
Results range(Translation& t) {
  Value* start = t.input(0);
  Value* delta = t.input(2);
  if (!is_float(start->type.dtype)) return t("Range", t.inputs());
  Value* count = t("Ceil", {t("Div", {t("Sub", {t.input(1), start}), delta})});
  Value* steps = t("Range", {t.scalar(0, start), count, t.scalar(1, start)});
  return t("Add", {start, t("Mul", {steps, delta})});
}

Results squeeze(Translation& t) {
  const Ints axes = t.node().get_ints("squeeze_dims");
  return t("Squeeze", {t.input(), axes.empty() ? nullptr : t.ints(axes)});
}

Results concat(Translation& t) {
  const size_t position = t.node().op == "Concat" || t.inputs().empty() ? 0 : t.inputs().size() - 1;
  const int64_t axis = t.known_int(position);
  Values parts = t.inputs();
  parts.erase(parts.begin() + position);
  const Untransposed moved(t, parts);
  return moved.restore(t.concat(moved.operands(), moved.axis(axis)));
}

Results pack(Translation& t) {
  const int64_t axis = t.node().get_int("axis", 0);
  Values parts;
  for (Value* input : t.inputs()) parts.push_back(t.unsqueeze(input, {axis}));
  return t.concat(parts, axis);
}

Value* pad(Translation& t, Value* filler, const std::string& mode) {
  Value* pairs = t.cast(t.input(1), DType::kInt64);
  if (const std::optional<Ints> amounts = ints_of(pairs)) {
    for (const int64_t amount : *amounts) {
      if (amount < 0) fail("the paddings {} must not be negative", to_string(*amounts));
    }
  }
  const Untransposed moved(t, {t.input()});
  if (moved.is_moved()) pairs = t("Gather", {pairs, t.ints(to_channels_first(rank_of(t.input())))});
  Value* pads = t.as_list(t.transpose(pairs, {1, 0}));
  return moved.restore(t("Pad", {moved.operands()[0], pads, filler}, {{"mode", mode}}));
}

/// Replaces an axis by a reading of it at `moved(positions, length)`, for the positions from `start` up to
/// `length + end`.
template <class Move>
Value* reread_axis(Translation& t, Value* x, int64_t axis, int64_t start, int64_t end, Move moved) {
  Value* length = t("Gather", {t("Shape", {x}), t.integer(axis)});
  Value* positions = t("Range", {t.integer(start), t("Add", {length, t.integer(end)}), t.integer(1)});
  return t("Gather", {x, moved(positions, length)}, {{"axis", axis}});
}

Results mirror_pad(Translation& t) {
  if (t.node().get_string("mode") == "REFLECT") return pad(t, nullptr, "reflect");
  const Ints amounts = t.known_ints(1);
  Value* x = t.input();
  for (int64_t axis = 0; 2 * axis + 1 < std::ssize(amounts); ++axis) {
    if (amounts[2 * axis] < 0 || amounts[2 * axis + 1] < 0)
      fail("the paddings {} must not be negative", to_string(amounts));
    if (amounts[2 * axis] == 0 && amounts[2 * axis + 1] == 0) continue;
    x = reread_axis(t, x, axis, -amounts[2 * axis], amounts[2 * axis + 1], [&](Value* at, Value* length) {
      Value* mirrored = t("Sub", {t.integer(-1), at});
      return t("Min", {t("Max", {at, mirrored}), t("Add", {t("Add", {length, length}), mirrored})});
    });
  }
  return x;
}

Results roll(Translation& t) {
  const Ints axes = t.known_ints(2);
  Value* x = t.input();
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    Value* shift = t("Gather", {t.as_list(t.input(1)), t.integer(i)});
    x = reread_axis(t, x, axes[i], 0, 0, [&](Value* at, Value* length) {
      return t("Mod", {t("Sub", {at, shift}), t("Max", {length, t.integer(1)})});
    });
  }
  return x;
}

/// ONNX's operator wants its two axes first.
Results reverse_sequence(Translation& t) {
  const int rank = rank_of(t.input());
  Ints order = {t.node().get_int("batch_dim", 0), t.node().get_int("seq_dim")};
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (axis != order[0] && axis != order[1]) order.push_back(axis);
  }
  Value* reversed = t("ReverseSequence", {t.transpose(t.input(), order), t.as_list(t.input(1))},
                      {{"batch_axis", 0}, {"time_axis", 1}});
  Ints back(rank);
  for (int axis = 0; axis < rank; ++axis) back.at(normalize_axis(order[axis], rank)) = axis;
  return t.transpose(reversed, back);
}

/// Pads each list of sizes at the front to the length of the longer.
Results broadcast_sizes(Translation& t) {
  const int64_t count =
      std::max(shape_of(t.as_list(t.input(0)))[0].value(), shape_of(t.as_list(t.input(1)))[0].value());
  const auto padded = [&](size_t input) {
    Value* sizes = t.as_list(t.input(input));
    return t("Pad", {sizes, t.ints({count - shape_of(sizes)[0].value(), 0}), t.integer(1)});
  };
  Value* first = padded(0);
  return t.cast(t("Where", {t("Equal", {first, t.integer(1)}), padded(1), first}), t.input()->type.dtype);
}

/// ONNX's OneHot counts a negative index from the back, where TensorFlow's gives it no position.
Results one_hot(Translation& t) {
  const int64_t axis = t.node().get_int("axis", -1);
  Value* positions = t("Range", {t.integer(0), t.cast(t.input(1), DType::kInt64), t.integer(1)});
  Value* indices = t.unsqueeze(t.cast(t.input(0), DType::kInt64), {axis});
  if (axis != -1) {
    if (axis < 0) fail("the axis must be -1 or more, not {}", axis);
    positions = t.along(positions, axis, indices);
  }
  return t("Where", {t("Equal", {indices, positions}), t.input(2), t.input(3)});
}

Results band_part(Translation& t) {
  Value* band = t.input();
  const int64_t below = t.known_int(1);
  const int64_t above = t.known_int(2);
  if (below >= 0) band = t("Trilu", {band, t.integer(-below)});
  if (above >= 0) band = t("Trilu", {band, t.integer(above)}, {{"upper", 0}});
  return band;
}

/// The sizes of the axes from `start` up to `end`.
Value* sizes_of(Translation& t, Value* x, int64_t start, int64_t end) {
  return t("Shape", {x}, {{"start", start}, {"end", end}});
}

/// The block shape of SpaceToBatchND and BatchToSpaceND, which TensorFlow puts around dilated convolutions.
Ints block_shape(Translation& t) {
  Ints block = t.known_ints(1);
  if (element_count(block) == 0 || static_cast<int>(block.size()) >= rank_of(t.input())) {
    fail("the block shape {} does not fit {}", to_string(block), t.input()->type.text());
  }
  return block;
}

/// Pads the block's axes by input 2, or crops them if `sign` is -1.
Value* pad_blocks(Translation& t, Value* x, int64_t count, int64_t sign) {
  Value* amounts = t.as_list(t.transpose(t.input(2), {1, 0}));
  Ints axes = first_axes(count + 1);
  axes.erase(axes.begin());
  return t("Pad", {x, t("Mul", {amounts, t.integer(sign)}), nullptr, t.ints(axes)});
}

Results space_to_batch(Translation& t) {
  const Ints block = block_shape(t);
  const int count = static_cast<int>(block.size());
  const int rank = rank_of(t.input());
  Value* x = pad_blocks(t, t.input(), count, 1);
  Value* batch = sizes_of(t, x, 0, 1);
  Values split = {batch};
  Values joined = {t("Mul", {batch, t.integer(element_count(block))})};
  // From [batch, tiles, block, tiles, block, rest] to [block, block, batch, tiles, tiles, rest].
  Ints order = first_axes(rank + count);
  order[count] = 0;
  for (int i = 0; i < count; ++i) {
    Value* tiles = t("Div", {sizes_of(t, x, i + 1, i + 2), t.integer(block[i])});
    split.insert(split.end(), {tiles, t.ints({block[i]})});
    joined.push_back(tiles);
    order[i] = 2 * i + 2;
    order[count + 1 + i] = 2 * i + 1;
  }
  for (Values* sizes : {&split, &joined}) sizes->push_back(sizes_of(t, x, count + 1, rank));
  return t.reshape(t.transpose(t.reshape(x, t.concat(split)), order), t.concat(joined));
}

Results batch_to_space(Translation& t) {
  const Ints block = block_shape(t);
  const int count = static_cast<int>(block.size());
  Value* x = t.input();
  const int rank = rank_of(x);
  Value* batch = t("Div", {sizes_of(t, x, 0, 1), t.integer(element_count(block))});
  Value* split = t.concat({t.ints(block), batch, sizes_of(t, x, 1, rank)});
  Value* pixels = t("Mul", {sizes_of(t, x, 1, count + 1), t.ints(block)});
  Value* joined = t.concat({batch, pixels, sizes_of(t, x, count + 1, rank)});
  Ints order = first_axes(rank + count);
  order[0] = count;
  for (int i = 0; i < count; ++i) {
    order[2 * i + 1] = count + 1 + i;
    order[2 * i + 2] = i;
  }
  return pad_blocks(t, t.reshape(t.transpose(t.reshape(x, split), order), joined), count, -1);
}

}  // namespace

void add_arrays(Translators& translators) {
  for (const char* name : kIdentities) translators[name] = [](Translation& t) { return t.input(); };
  translators["IdentityN"] = [](Translation& t) { return t.inputs(); };

  translators["Shape"] = [](Translation& t) { return as_out_type(t, t("Shape", t.inputs())); };
  translators["ShapeN"] = [](Translation& t) {
    Values shapes;
    for (Value* input : t.inputs()) shapes.push_back(as_out_type(t, t("Shape", {input})));
    return shapes;
  };
  translators["BroadcastArgs"] = broadcast_sizes;
  translators["Size"] = [](Translation& t) { return as_out_type(t, t("Size", t.inputs())); };
  translators["Rank"] = [](Translation& t) { return as_out_type(t, t("Size", {t("Shape", t.inputs())})); };

  translators["Fill"] = [](Translation& t) { return t("Expand", {t.input(1), t.as_list(t.input(0))}); };
  translators["ZerosLike"] = [](Translation& t) { return filled_like(t, 0); };
  translators["OnesLike"] = [](Translation& t) { return filled_like(t, 1); };
  translators["Range"] = range;
  translators["OneHot"] = one_hot;
  translators["MatrixBandPart"] = band_part;

  translators["Reshape"] = [](Translation& t) { return t.reshape(t.input(), t.as_list(t.input(1))); };
  translators["ExpandDims"] = [](Translation& t) { return t.unsqueeze(t.input(), {t.known_int(1)}); };
  translators["Squeeze"] = squeeze;
  translators["Transpose"] = [](Translation& t) { return t.transpose(t.input(), t.known_ints(1)); };
  translators["BroadcastTo"] = [](Translation& t) { return t("Expand", {t.input(), t.as_list(t.input(1))}); };
  translators["Tile"] = [](Translation& t) { return t("Tile", {t.input(), t.as_list(t.input(1))}); };
  translators["SpaceToBatchND"] = space_to_batch;
  translators["BatchToSpaceND"] = batch_to_space;

  for (const char* name : {"Concat", "ConcatV2"}) translators[name] = concat;
  translators["Roll"] = roll;
  translators["ReverseSequence"] = reverse_sequence;
  translators["Pack"] = pack;
  translators["Pad"] = [](Translation& t) { return pad(t, nullptr, "constant"); };
  translators["PadV2"] = [](Translation& t) { return pad(t, t.input(2), "constant"); };
  translators["MirrorPad"] = mirror_pad;
}

}  // namespace tensorgraft::tensorflow
