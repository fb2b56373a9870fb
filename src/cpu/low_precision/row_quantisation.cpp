// QuantisedRows, which gives each row of a float32 tensor a scale of its own.

#include <cmath>

#include "cpu/lowering.h"
#include "kernels/low_precision/quantise_math.h"
#include "ops/fused/group.h"
#include "ops/inference.h"

namespace tensorgraft {
namespace {

bool bind_quantised_rows(Binder& b) {
  if (b.input(0).size() == 0 || !b.call().has_output(0) || !b.call().has_output(1)) return false;
  const Array x = b.dense_input(0);
  b.emit([in = x.place, columns = x.shape.back(), rows = x.size() / x.shape.back(), zero = b.input(1).place,
          is_signed = b.input(1).dtype == DType::kInt8, factor = b.call().get_float("factor"),
          least = b.call().get_float("least"), codes = b.dense_output(0).place,
          scales = b.dense_output(1).place](const Frame& f) {
    f.threads().for_ranges(rows, columns, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const float* row = f.at(in) + i * columns;
        const float wanted = largest_magnitude(row, columns) * factor;
        const float scale = f.at(scales)[i] = wanted < least ? least : wanted;
        quantise_bytes({scale, *f.at<uint8_t>(zero), is_signed}, row, f.at<uint8_t>(codes) + i * columns,
                       columns);
      }
    });
  });
  return true;
}

}  // namespace

void add_row_quantisation_steps(StepTable& table) {
  table.add<bind_quantised_rows>("QuantisedRows", kEngineDomain);
}

}  // namespace tensorgraft
