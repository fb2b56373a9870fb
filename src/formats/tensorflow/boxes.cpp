// What detectors do with boxes.

#include <array>

#include "core/fail.h"
#include "formats/tensorflow/translation.h"

namespace tensorgraft::tensorflow {
namespace {

Results suppress_boxes(Translation& t) {
  const std::string_view op = t.node().op;
  const auto as_floats = [&](size_t input) { return t.cast(t.input(input), DType::kFloat32); };
  const auto threshold = [&](size_t input) { return t.reshape(as_floats(input), t.ints({1})); };
  if (op.ends_with("V5")) {
    const WeightPtr& sigma = as_floats(5)->constant();
    if (!sigma || sigma->size() != 1 || sigma->tensor().data<float>()[0] != 0)
      fail(ErrorKind::kUnsupported, "soft_nms_sigma must be the constant 0");
  }
  Value* most = t.as_list(t.input(2));
  Value* found = t("NonMaxSuppression", {t.unsqueeze(as_floats(0), {0}), t.unsqueeze(as_floats(1), {0, 1}),
                                         most, threshold(3), op.ends_with("V2") ? nullptr : threshold(4)});
  Value* kept = t("Gather", {found, t.integer(2)}, {{"axis", 1}});
  Values results = {t.cast(kept, DType::kInt32)};
  if (op.ends_with("V5")) results.push_back(t("Gather", {t.input(1), kept}));
  if (t.node().get_bool("pad_to_max_output_size")) {
    Value* pads = t.concat({t.ints({0}), t("Sub", {most, t("Shape", {kept})})});
    for (Value*& result : results) result = t("Pad", {result, pads});
  }
  if (op.ends_with("V4") || op.ends_with("V5")) results.push_back(t.cast(t("Size", {kept}), DType::kInt32));
  return results;
}

/// Where the pixels of each crop lie along one axis of the image, as [boxes, rows, 1] or [boxes, 1, columns].
struct CropAxis {
  /// `axis` is 0 for the rows and 1 for the columns.
  CropAxis(Translation& t, int64_t axis, bool is_nearest) {
    const auto number = [&](double value) { return t.scalar(value, DType::kFloat32); };
    const auto edge = [&](int64_t column) {
      return t("Gather", {t.input(1), t.ints({column})}, {{"axis", 1}});
    };
    size = t("Gather", {t("Shape", {t.input()}), t.integer(1 + axis)});
    Value* last = t("Sub", {t.cast(size, DType::kFloat32), number(1)});
    Value* count = t.cast(t("Gather", {t.input(3), t.integer(axis)}), DType::kFloat32);
    Value* span = t("Mul", {t("Sub", {edge(axis + 2), edge(axis)}), last});
    Value* step = t("Div", {span, t("Sub", {count, number(1)})});
    Value* spread =
        t("Add", {t("Mul", {edge(axis), last}), t("Mul", {t("Range", {number(0), count, number(1)}), step})});
    Value* middle = t("Mul", {t("Mul", {t("Add", {edge(axis), edge(axis + 2)}), number(0.5)}), last});
    Value* at = t.unsqueeze(t("Where", {t("Greater", {count, number(1)}), spread, middle}), {2 - axis});
    is_inside = t("And", {t("GreaterOrEqual", {at, number(0)}), t("LessOrEqual", {at, last})});
    at = t("Where", {is_inside, at, number(0)});
    Value* below = t("Floor", {is_nearest ? t("Add", {at, number(0.5)}) : at});
    neighbours = {t.cast(below, DType::kInt64), t.cast(t("Ceil", {at}), DType::kInt64)};
    fraction = t.unsqueeze(t("Sub", {at, below}), {3});
  }

  Value* size;
  Value* is_inside;
  std::array<Value*, 2> neighbours;
  Value* fraction;
};

Results crop_and_resize(Translation& t) {
  const bool is_nearest = t.node().get_string("method", "bilinear") == "nearest";
  const CropAxis rows(t, 0, is_nearest);
  const CropAxis columns(t, 1, is_nearest);
  Value* pixels = t("Flatten", {t.cast(t.input(), DType::kFloat32)}, {{"axis", 3}});
  Value* first_row = t("Mul", {t.unsqueeze(t.cast(t.input(2), DType::kInt64), {1, 2}), rows.size});
  const auto read = [&](size_t row, size_t column) {
    Value* start = t("Mul", {t("Add", {first_row, rows.neighbours[row]}), columns.size});
    return t("Gather", {pixels, t("Add", {start, columns.neighbours[column]})});
  };
  const auto between = [&](Value* a, Value* b, const CropAxis& axis) {
    return t("Add", {a, t("Mul", {t("Sub", {b, a}), axis.fraction})});
  };
  const auto line = [&](size_t row) {
    Value* left = read(row, 0);
    return is_nearest ? left : between(left, read(row, 1), columns);
  };
  Value* crops = line(0);
  if (!is_nearest) crops = between(crops, line(1), rows);
  Value* is_inside = t.unsqueeze(t("And", {rows.is_inside, columns.is_inside}), {3});
  return t("Where", {is_inside, crops, t.scalar(t.node().get_float("extrapolation_value", 0), crops)});
}

}  // namespace

void add_boxes(Translators& translators) {
  for (const char* name :
       {"NonMaxSuppressionV2", "NonMaxSuppressionV3", "NonMaxSuppressionV4", "NonMaxSuppressionV5"})
    translators[name] = suppress_boxes;
  translators["CropAndResize"] = crop_and_resize;
}

}  // namespace tensorgraft::tensorflow
