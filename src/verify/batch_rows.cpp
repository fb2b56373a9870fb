#include "verify/batch_rows.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/arrays/convert.h"
#include "core/arrays/dtypes.h"
#include "core/arrays/shape.h"
#include "core/arrays/strided_copy.h"
#include "core/fail.h"
#include "core/keyed_random.h"
#include "verify/compare_tensors.h"
#include "verify/random_feeds.h"

namespace tensorgraft {
namespace {

struct Style {
  bool is_positive;
  double scale;
  /// The range of the booleans and integers of which nothing is known: masks, counts, labels.
  int least;
  int most;
};

constexpr std::array<Style, kRowStyles> kStyles = {
    {{false, 1, 0, 1}, {true, 0.25, 1, 4}, {false, 8, 0, 9}, {true, 0.25, 0, 1}, {true, 0.25, 1, 1}}};

Tensor varied(const Tensor& tensor, const Style& style, bool is_batched, size_t row, uint64_t seed) {
  const DType dtype = tensor.dtype();
  if (!is_float(dtype) && !is_integer(dtype) && dtype != DType::kBool) return tensor;
  std::vector<double> elements = to_vector<double>(tensor);
  // `random_feeds` gives ones where it knows nothing. Outside the batch those may be sizes or scales.
  const bool is_ones = std::all_of(elements.begin(), elements.end(), [](double x) { return x == 1; });
  if (is_float(dtype) ? is_ones : !is_ones || !(is_batched || dtype == DType::kBool)) return tensor;
  const double gain = style.scale * std::array{1.0, 0.4, 1.7}[row % 3];
  const double shift = style.is_positive ? 0.05 : style.scale * std::array{0.0, 0.6, -0.5}[row % 3];
  for (size_t i = 0; i < elements.size(); ++i) {
    double& element = elements[i];
    if (is_float(dtype)) {
      element = gain * (style.is_positive ? std::abs(element) : element) + shift;
    } else {
      const double draw = keyed_uniform({seed, row, i});
      element = style.least + std::floor(draw * (style.most - style.least + 1));
    }
  }
  return convert(Tensor::of(tensor.shape(), elements), dtype);
}

/// Takes `outer` equal pieces from each row in turn.
Tensor interleaved(std::span<const Tensor> rows, int64_t outer, const Shape& shape) {
  Tensor joined(rows[0].dtype(), shape);
  const size_t width = size_of(joined.dtype());
  std::byte* to = joined.bytes();
  for (int64_t piece = 0; piece < outer && joined.size() > 0; ++piece) {
    for (const Tensor& row : rows) {
      const int64_t count = row.size() / outer;
      copy_elements(joined.dtype(), row.bytes() + piece * count * width, to, count);
      to += count * width;
    }
  }
  return joined;
}

int64_t size_ahead(const Shape& shape, size_t axis) {
  return element_count(Shape(shape.begin(), shape.begin() + static_cast<ptrdiff_t>(axis)));
}

/// The rows end to end; nothing unless they agree in all but this axis.
std::optional<Tensor> joined(std::span<const Tensor> rows, size_t axis) {
  if (axis >= rows[0].shape().size()) return std::nullopt;
  Shape shape = rows[0].shape();
  int64_t length = 0;
  for (const Tensor& row : rows) {
    if (row.dtype() != rows[0].dtype() || row.rank() != rows[0].rank()) return std::nullopt;
    length += shape[axis] = row.shape()[axis];
    if (shape != row.shape()) return std::nullopt;
  }
  shape[axis] = length;
  return interleaved(rows, size_ahead(shape, axis), shape);
}

/// A batch may take other kernels than a row does, and a deep model adds up their rounding. That is relative
/// to the size of the whole tensor's numbers, and not to an element that happens to be near zero.
bool is_close(const Tensor& wanted, const Tensor& found, double factor = 1) {
  Tolerance tolerance;
  if (is_float(wanted.dtype())) {
    const int bits = bits_of(wanted.dtype());
    const double rtol = factor * (bits >= 32 ? 2e-4 : wanted.dtype() == DType::kFloat16 ? 0x1p-7 : 0x1p-5);
    // Larger numbers are a mask's, and say nothing of the others.
    constexpr double kMasking = 1e4;
    double squares = 0;
    double count = 0;
    for (const float element : to_vector<float>(wanted)) {
      if (element == 0 || !(std::abs(element) < kMasking)) continue;
      squares += double{element} * element;
      ++count;
    }
    tolerance = {.rtol = rtol, .atol = rtol * std::sqrt(squares / std::max(count, 1.0))};
  }
  return !mismatch("", wanted, found, tolerance);
}

std::vector<Tensor> tensors_of(std::span<const Datum> rows) {
  std::vector<Tensor> tensors;
  for (const Datum& row : rows) {
    if (!row.is_tensor()) return {};
    tensors.push_back(row.tensor());
  }
  return tensors;
}

/// A sequence holds the batch in each of its elements, or has an element for each row.
bool joins_sequences(const std::vector<Tensor>& batch, std::span<const Datum> rows,
                     bool (*test)(const Datum&, std::span<const Datum>)) {
  std::vector<Tensor> all;
  bool is_elementwise = true;
  for (const Datum& row : rows) {
    if (!row.is_sequence()) return false;
    all.insert(all.end(), row.sequence().begin(), row.sequence().end());
    is_elementwise &= row.sequence().size() == batch.size();
  }
  if (!is_elementwise && all.size() != batch.size()) return false;
  for (size_t i = 0; i < batch.size(); ++i) {
    std::vector<Datum> parts;
    for (size_t row = 0; is_elementwise && row < rows.size(); ++row)
      parts.emplace_back(rows[row].sequence()[i]);
    if (is_elementwise ? !test(batch[i], parts) : !is_close(all[i], batch[i])) return false;
  }
  return true;
}

}  // namespace

std::vector<Feeds> make_rows(const Graph& graph, const BatchAxes& axes, const std::vector<Feeds>& samples,
                             const std::map<std::string, Shape>& shapes, size_t count, size_t style,
                             uint64_t seed) {
  std::vector<Feeds> rows;
  for (size_t row = 0; row < count; ++row) {
    Feeds feeds = samples.empty() ? Feeds() : samples[(seed * count + row) % samples.size()];
    uint64_t ordinal = 0;
    for (auto& [name, datum] : random_feeds(graph, feeds, {seed * count + row, shapes}).feeds) {
      const uint64_t key = seed << 16 | ordinal++;
      feeds[name] =
          datum.is_tensor() ? varied(datum.tensor(), kStyles[style], axes.contains(name), row, key) : datum;
    }
    for (const auto& [name, datum] : row > 0 ? rows[0] : Feeds()) {
      if (!axes.contains(name)) feeds[name] = datum;
    }
    rows.push_back(std::move(feeds));
  }
  return rows;
}

Feeds batch_of(std::span<const Feeds> rows, const BatchAxes& axes) {
  Feeds batch = rows[0];
  for (const auto& [name, axis] : axes) {
    std::vector<Tensor> parts;
    for (const Feeds& row : rows) parts.push_back(row.at(name).tensor());
    const std::optional<Tensor> whole = joined(parts, axis);
    if (!whole) fail("the samples must agree in the type and shape of '{}'", name);
    batch[name] = *whole;
  }
  return batch;
}

bool joins(const Datum& batch, std::span<const Datum> rows) {
  if (batch.is_sequence()) return joins_sequences(batch.sequence(), rows, joins);
  if (batch.is_none())
    return std::all_of(rows.begin(), rows.end(), [](const Datum& row) { return row.is_none(); });
  const std::vector<Tensor> parts = tensors_of(rows);
  if (parts.size() == 1) return is_close(parts[0], batch.tensor());
  if (parts.empty() || parts[0].rank() != batch.tensor().rank()) return false;
  for (size_t axis = 0; axis < parts[0].shape().size(); ++axis) {
    int64_t length = 0;
    for (const Tensor& part : parts) length += part.rank() == parts[0].rank() ? part.shape()[axis] : 0;
    if (length != batch.tensor().shape()[axis]) continue;
    if (const auto whole = joined(parts, axis); whole && is_close(*whole, batch.tensor())) return true;
  }
  return false;
}

bool interleaves(const Datum& batch, std::span<const Datum> rows) {
  if (batch.is_sequence()) return joins_sequences(batch.sequence(), rows, interleaves);
  if (joins(batch, rows)) return true;
  const std::vector<Tensor> parts = tensors_of(rows);
  if (parts.empty() || !batch.is_tensor()) return false;
  const Tensor& whole = batch.tensor();
  const int64_t size = parts[0].size();
  const auto fits = [&](const Tensor& part) { return part.size() == size && part.dtype() == whole.dtype(); };
  if (whole.size() != size * std::ssize(parts) || !std::all_of(parts.begin(), parts.end(), fits))
    return false;
  const auto matches = [&](int64_t outer) {
    return is_close(interleaved(parts, outer, whole.shape()), whole);
  };
  // The batch lies within an axis that has grown, behind any factor of that axis's old size.
  const Shape& shape = parts[0].shape();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (whole.shape().size() == shape.size() && whole.shape()[axis] == shape[axis]) continue;
    for (int64_t factor = 1; factor <= shape[axis]; ++factor) {
      if (shape[axis] % factor == 0 && matches(size_ahead(shape, axis) * factor)) return true;
    }
  }
  return shape.empty() && matches(1);
}

std::optional<Datum> first_row(const Datum& batch, const Datum& row, size_t count) {
  if (!batch.is_tensor() || !row.is_tensor() || batch.dtype() != row.dtype()) return std::nullopt;
  const Shape& shape = row.tensor().shape();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Shape grown = shape;
    grown[axis] *= static_cast<int64_t>(count);
    if (grown != batch.tensor().shape()) continue;
    Tensor first(row.dtype(), shape);
    const int64_t outer = size_ahead(shape, axis);
    for (int64_t piece = 0; piece < outer && first.size() > 0; ++piece) {
      const size_t bytes = first.byte_size() / outer;
      copy_elements(row.dtype(), batch.tensor().bytes() + piece * count * bytes,
                    first.bytes() + piece * bytes, first.size() / outer);
    }
    return first;
  }
  return std::nullopt;
}

bool are_distinct(std::span<const Datum> rows) {
  if (std::any_of(rows.begin(), rows.end(), is_all_lost)) return false;
  constexpr double kClearly = 10;
  return std::any_of(rows.begin() + 1, rows.end(), [&](const Datum& row) {
    if (row.is_tensor() && rows[0].is_tensor()) return !is_close(rows[0].tensor(), row.tensor(), kClearly);
    return !joins(row, rows.first(1));
  });
}

bool is_all_lost(const Datum& datum) {
  if (!datum.is_tensor() || !is_float(datum.dtype()) || datum.tensor().size() == 0) return false;
  const std::vector<double> elements = to_vector<double>(datum.tensor());
  return std::none_of(elements.begin(), elements.end(), [](double x) { return std::isfinite(x); });
}

}  // namespace tensorgraft
