// Operators that write to the places that indices name, or find such places.

#include "formats/tensorflow/translation.h"

namespace tensorgraft::tensorflow {
namespace {

Value* scatter_into(Translation& t, Value* base, Value* indices, Value* updates, const char* reduction) {
  return t("ScatterND", {base, t.cast(indices, DType::kInt64), updates},
           {{"reduction", std::string(reduction)}});
}

Results scatter_into_zeros(Translation& t) {
  Value* zeros = t("Expand", {t.scalar(0, t.input(1)), t.as_list(t.input(2))});
  return scatter_into(t, zeros, t.input(0), t.input(1), "add");
}

/// An entry with a negative segment is left out. Here it goes to one more segment, which is then dropped.
Value* segment_sums(Translation& t, Value* data, Value* segments, Value* count) {
  Value* ids = t.cast(segments, DType::kInt64);
  Value* shape =
      t.concat({t("Add", {t.as_list(count), t.integer(1)}), t("Shape", {data}, {{"start", rank_of(ids)}})});
  Value* places = t.unsqueeze(t("Max", {ids, t.integer(-1)}), {-1});
  Value* sums = scatter_into(t, t("Expand", {t.scalar(0, data), shape}), places, data, "add");
  return t("Slice", {sums, t.ints({0}), t.ints({-1})});
}

Results sorted_segment_sums(Translation& t) {
  Value* last = t("ReduceMax", {t.concat({t.as_list(t.input(1)), t.ints({-1})})});
  return segment_sums(t, t.input(), t.input(1), t("Add", {last, t.integer(1)}));
}

Results invert_permutation(Translation& t) {
  Value* positions = t("Range", {t.integer(0), t("Size", {t.input()}), t.integer(1)});
  return t("ScatterElements", {t.input(), t.input(), t.cast(positions, t.input()->type.dtype)});
}

Results unique_values(Translation& t) {
  const Values found = t.multiple("Unique", {t.input()}, 3, {{"sorted", 0}});
  return Values{found[0], t.cast(found[2], t.node().get_type("out_idx", DType::kInt32))};
}

Results true_positions(Translation& t) {
  return t.transpose(t("NonZero", {t.cast(t.input(), DType::kBool)}), {1, 0});
}

}  // namespace

void add_scatters(Translators& translators) {
  for (const auto& [name, reduction] : {std::pair("TensorScatterUpdate", "none"),
                                        {"TensorScatterAdd", "add"},
                                        {"TensorScatterMax", "max"},
                                        {"TensorScatterMin", "min"}}) {
    translators[name] = [reduction = reduction](Translation& t) {
      return scatter_into(t, t.input(), t.input(1), t.input(2), reduction);
    };
  }
  translators["TensorScatterSub"] = [](Translation& t) {
    return scatter_into(t, t.input(), t.input(1), t("Neg", {t.input(2)}), "add");
  };
  translators["ScatterNd"] = scatter_into_zeros;
  translators["UnsortedSegmentSum"] = [](Translation& t) {
    return segment_sums(t, t.input(), t.input(1), t.input(2));
  };
  translators["SegmentSum"] = sorted_segment_sums;
  translators["InvertPermutation"] = invert_permutation;
  translators["Unique"] = unique_values;
  translators["Where"] = true_positions;
}

}  // namespace tensorgraft::tensorflow
