// Operators that take parts of an array.

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "formats/tensorflow/layout.h"

namespace tensorgraft::tensorflow {
namespace {

/// The bits of a StridedSlice's masks.
constexpr size_t kMostEntries = 32;
/// An attribute of a few bytes must not make us build billions of values.
constexpr int64_t kMostParts = 1 << 16;

Value* reverse(Translation& t, Value* x, const Ints& axes) {
  if (axes.empty()) return x;
  const auto each = [&](int64_t value) { return t.ints(Ints(axes.size(), value)); };
  return t("Slice", {x, each(-1), each(INT64_MIN), t.ints(axes), each(-1)});
}

/// Python's indexing. Entry i of the three lists is an ellipsis, a new axis, an index or a range, as bit i of
/// the masks says.
class StridedSlice {
 public:
  explicit StridedSlice(Translation& t)
      : t_(t), begin_(t.as_list(t.input(1))), end_(t.as_list(t.input(2))), strides_(t.known_ints(3)) {
    const auto count = static_cast<int64_t>(strides_.size());
    if (count > kMostEntries || differ(shape_of(begin_)[0], count) || differ(shape_of(end_)[0], count)) {
      fail("begin, end and strides must have one length of at most {}, but are {}, {} and {}", kMostEntries,
           begin_->type.text(), end_->type.text(), to_string(strides_));
    }
    int64_t axis = 0;
    int64_t result_axis = 0;
    bool has_ellipsis = false;
    for (size_t i = 0; i < strides_.size(); ++i) {
      if (is_set("ellipsis_mask", i)) {
        if (std::exchange(has_ellipsis, true)) fail("it has more than one ellipsis");
        const int64_t skipped = std::max<int64_t>(rank_of(t.input()) - axis - axes_after(i), 0);
        axis += skipped;
        result_axis += skipped;
      } else if (is_set("new_axis_mask", i)) {
        new_axes_.push_back(result_axis++);
      } else if (is_set("shrink_axis_mask", i)) {
        indices_.emplace_back(axis++, t("Gather", {begin_, t.integer(static_cast<int64_t>(i))}));
      } else {
        add_range(i, axis++);
        ++result_axis;
      }
    }
    if (t.input()->type.shape && axis > rank_of(t.input())) {
      fail("it indexes {} axes of {}", axis, t.input()->type.text());
    }
  }

  Value* emit() {
    Value* x = reverse(t_, t_.input(), reversed_);
    if (!axes_.empty())
      x = t_("Slice", {x, t_.concat(starts_), t_.concat(ends_), t_.ints(axes_), t_.ints(steps_)});
    for (auto index = indices_.rbegin(); index != indices_.rend(); ++index) {
      x = t_("Gather", {x, index->second}, {{"axis", index->first}});
    }
    return t_.unsqueeze(x, new_axes_);
  }

 private:
  bool is_set(std::string_view mask, size_t entry) const {
    return (t_.node().get_int(mask, 0) >> entry & 1) != 0;
  }

  int64_t axes_after(size_t entry) const {
    int64_t count = 0;
    for (size_t i = entry + 1; i < strides_.size(); ++i) count += is_set("new_axis_mask", i) ? 0 : 1;
    return count;
  }

  /// ONNX clamps a backward range otherwise than Python, so x[a:b:-s] is taken as reversed[-1-a:-1-b:s].
  void add_range(size_t entry, int64_t axis) {
    const int64_t stride = strides_[entry];
    if (stride == 0) fail("the strides {} must not be 0", to_string(strides_));
    if (stride < 0) reversed_.push_back(axis);
    const int64_t step = std::abs(std::max(stride, -INT64_MAX));
    const bool from_start = is_set("begin_mask", entry);
    const bool to_end = is_set("end_mask", entry);
    if (from_start && to_end && step == 1) return;
    const auto bound = [&](Value* list) {
      Value* given = t_("Gather", {list, t_.ints({static_cast<int64_t>(entry)})});
      return stride < 0 ? t_("Sub", {t_.integer(-1), given}) : given;
    };
    starts_.push_back(from_start ? t_.ints({0}) : bound(begin_));
    ends_.push_back(to_end ? t_.ints({INT64_MAX}) : bound(end_));
    axes_.push_back(axis);
    steps_.push_back(step);
  }

  Translation& t_;
  Value* begin_;
  Value* end_;
  Ints strides_;
  Ints reversed_;
  Values starts_;
  Values ends_;
  Ints axes_;
  Ints steps_;
  std::vector<std::pair<int64_t, Value*>> indices_;
  Ints new_axes_;
};

/// A size of -1 takes all that is left.
Results slice(Translation& t) {
  Value* begin = t.as_list(t.input(1));
  Value* size = t.as_list(t.input(2));
  Value* end = t("Where", {t("Less", {size, t.integer(0)}), t.integer(INT64_MAX), t("Add", {begin, size})});
  return t("Slice", {t.input(), begin, end});
}

int64_t part_count(Translation& t, std::string_view attribute) {
  const int64_t count = t.node().get_int(attribute);
  if (count < 1 || count > kMostParts) fail("{} must be from 1 to {}, not {}", attribute, kMostParts, count);
  return count;
}

Value* length_of(Translation& t, Value* x, int64_t axis) {
  return t("Gather", {t("Shape", {x}), t.ints({axis})});
}

Values split_into(Translation& t, Value* x, Value* sizes, int64_t axis, int64_t count) {
  const Untransposed moved(t, {x});
  Values parts = t.multiple("Split", {moved.operands()[0], sizes}, count, {{"axis", moved.axis(axis)}});
  for (Value*& part : parts) part = moved.restore(part);
  return parts;
}

/// The sizes are spelt out, as ONNX would otherwise make the last part smaller where TensorFlow refuses.
Results split(Translation& t) {
  const int64_t axis = t.known_int(0);
  const int64_t count = part_count(t, "num_split");
  Value* size = t("Div", {length_of(t, t.input(1), axis), t.integer(count)});
  return split_into(t, t.input(1), t("Expand", {size, t.ints({count})}), axis, count);
}

/// One size may be -1, for all that is left.
Results split_v(Translation& t) {
  const int64_t axis = t.known_int(2);
  Value* sizes = t.as_list(t.input(1));
  const std::optional<Ints> known = ints_of(sizes);
  if (!known || std::count(known->begin(), known->end(), -1) > 0) {
    Value* taken = t("Add", {t("ReduceSum", {sizes}), t.integer(1)});
    Value* rest = t("Sub", {length_of(t, t.input(), axis), taken});
    sizes = t("Where", {t("Equal", {sizes, t.integer(-1)}), rest, sizes});
  }
  return split_into(t, t.input(), sizes, axis, part_count(t, "num_split"));
}

Results unpack(Translation& t) {
  const int64_t axis = t.node().get_int("axis", 0);
  const int64_t count = part_count(t, "num");
  Values parts = t.multiple("Split", {t.input(), t.ints(Ints(count, 1))}, count, {{"axis", axis}});
  for (Value*& part : parts) part = t("Squeeze", {part, t.ints({axis})});
  return parts;
}

Value* as_indices(Translation& t, Value* indices) {
  return indices->type.dtype == DType::kInt32 ? indices : t.cast(indices, DType::kInt64);
}

Results gather(Translation& t) {
  int64_t axis = t.node().op == "GatherV2" ? t.known_int(2) : 0;
  int64_t batch_axes = t.node().get_int("batch_dims", 0);
  if (batch_axes == 0) return t("Gather", {t.input(), as_indices(t, t.input(1))}, {{"axis", axis}});
  if (axis < 0) axis += rank_of(t.input(0));
  if (batch_axes < 0) batch_axes += rank_of(t.input(1));
  if (axis != batch_axes) {
    fail(ErrorKind::kUnsupported, "batch_dims {} is supported only with that axis, not {}", batch_axes, axis);
  }
  Value* indices = t.unsqueeze(t.cast(t.input(1), DType::kInt64), {-1});
  return t("GatherND", {t.input(), indices}, {{"batch_dims", batch_axes}});
}

}  // namespace

void add_slices(Translators& translators) {
  translators["StridedSlice"] = [](Translation& t) { return StridedSlice(t).emit(); };
  translators["Slice"] = slice;
  translators["ReverseV2"] = [](Translation& t) { return reverse(t, t.input(), t.known_ints(1)); };
  translators["Split"] = split;
  translators["SplitV"] = split_v;
  translators["Unpack"] = unpack;
  for (const char* name : {"Gather", "GatherV2"}) translators[name] = gather;
  translators["GatherNd"] = [](Translation& t) {
    return t("GatherND", {t.input(), t.cast(t.input(1), DType::kInt64)});
  };
}

}  // namespace tensorgraft::tensorflow
