#include "gpu/steps/product.h"

#include <algorithm>
#include <bit>

#include "core/arrays/dtypes.h"
#include "core/arrays/loop_nest.h"
#include "gpu/steps/elementwise.h"

namespace tensorgraft::gpu {
namespace {

constexpr int64_t kTile = 64;
constexpr int kTileThreads = 128;
constexpr int64_t kFewRows = 8;
/// A sum of floats drifts over more terms than this.
constexpr int64_t kDeepestSum = 1 << 14;

bool is_given(const Array& array) { return array.dtype != DType::kUndefined; }

class ProductEmitter {
 public:
  ProductEmitter(Binding& binding, const Product& product)
      : b_(binding),
        p_(product),
        batch_(p_.out.shape.begin(), p_.out.shape.end() - 2),
        rows_(p_.out.shape.end()[-2]),
        columns_(p_.out.shape.back()),
        sum_type_(is_float(p_.out.dtype) ? DType::kFloat32 : DType::kInt32) {}

  void emit() {
    const bool is_shallow = p_.depth <= 32 * kDeepestSum;
    if (is_given(p_.choice) || (rows_ <= kFewRows && !p_.window && is_shallow)) return emit_few_rows();
    if (!emit_library_product()) emit_tiles();
  }

 private:
  /// An array's strides along the batch, its rows and its columns.
  Ints strides_of(const Array& array, int64_t rows, int64_t columns) const {
    Ints shape = batch_;
    shape.insert(shape.end(), {rows, columns});
    return strides_as(array, shape);
  }
  Ints a_strides() const { return p_.window ? p_.a.strides : strides_of(p_.a, rows_, p_.depth); }
  Ints b_strides() const { return strides_of(unchosen(p_.b), columns_, p_.b.shape.back()); }

  /// The first of the operands that `choice` picks from.
  Array unchosen(Array array) const {
    if (!is_given(p_.choice) || !is_given(array)) return array;
    array.shape.erase(array.shape.begin());
    array.strides.erase(array.strides.begin());
    return array;
  }

  /// Notes an array's strides along the batch, and gives the kernel the other two.
  void add_strides(Launch& launch, const std::string& name, const Ints& strides, const char* first = "row",
                   const char* second = "column") {
    if (strides.empty()) return;
    walkers_.emplace_back(name, Ints(strides.begin(), strides.begin() + std::ssize(batch_)));
    launch.size(name + "_" + first, strides[batch_.size()]).size(name + "_" + second, strides.back());
  }

  Launch with_epilogue(const char* file, const Epilogue& epilogue, const Array& out) {
    Launch launch(file);
    walkers_.clear();
    epilogue.describe(launch, out);
    add_strides(launch, "out", strides_of(out, rows_, columns_));
    add_strides(launch, "bias", strides_of(unchosen(epilogue.bias), rows_, columns_));
    add_strides(launch, "residual", strides_of(epilogue.residual, rows_, columns_));
    return launch.size("rows", rows_).size("columns", columns_);
  }

  void add_operands(Launch& launch) {
    launch.reads("a", p_.a).reads("b", p_.b).reads("a_zero", p_.a_zero).reads("b_zero", p_.b_zero);
    add_strides(launch, "a", a_strides(), p_.window ? "image" : "row", "depth");
    add_strides(launch, "b", b_strides(), "column", "depth");
    add_strides(launch, "a_zero", strides_of(p_.a_zero, rows_, columns_));
    add_strides(launch, "b_zero", strides_of(p_.b_zero, rows_, columns_));
    add_strides(launch, "choice", strides_of(p_.choice, rows_, columns_));
    launch.size("depth", p_.depth).nest("batch", batch_, walkers_);
    if (!p_.blocks) return;
    launch.define("CODE_BITS", p_.blocks->bits)
        .reads("block_scales", p_.blocks->scales)
        .reads("block_zeros", p_.blocks->zeros)
        .size("blocks", divide_up(p_.depth, p_.blocks->size))
        .size("block_shift", std::countr_zero<uint64_t>(p_.blocks->size));
  }

  void emit_few_rows() {
    Launch launch = with_epilogue("few_rows", p_.epilogue, p_.out);
    add_operands(launch);
    const int64_t lines = element_count(batch_) * columns_;
    launch.define("MOST_ROWS", rows_ == 1 ? 1 : kFewRows)
        .size("line_count", lines)
        .reads("choice", p_.choice);
    if (is_given(p_.choice)) launch.size("choices", p_.b.shape[0]).size("b_choice", p_.b.strides[0]);
    b_.emit_lines(launch, lines, divide_up(p_.depth, 4), b_strides().back() == 1);
  }

  Array partial_sums(int64_t splits) const {
    Ints shape = p_.out.shape;
    shape.insert(shape.begin(), splits);
    return b_.scratch(sum_type_, shape);
  }

  static Array first_of(Array parts) {
    parts.shape.erase(parts.shape.begin());
    parts.strides.erase(parts.strides.begin());
    return parts;
  }

  void emit_finish(const Array& parts, const Epilogue& epilogue) {
    Launch launch = with_epilogue("finish", epilogue, p_.out);
    launch.reads("parts", parts).size("splits", parts.shape[0]).nest("batch", batch_, walkers_);
    b_.emit_each(launch, p_.out.size());
  }

  void emit_tiles() {
    const int64_t units = b_.device().facts().units;
    const int64_t across = element_count(batch_) * divide_up(columns_, kTile);
    // A tall tile reads less for each product, but there must still be enough of them.
    constexpr int64_t kEnoughTiles = 256;
    const bool is_tall =
        rows_ >= 8 * kTile && across * (rows_ / (2 * kTile)) >= std::max(kEnoughTiles, 2 * units);
    const int64_t tiles = across * divide_up(rows_, is_tall ? 2 * kTile : kTile);
    constexpr int64_t kShallowestSplit = 128;
    int64_t splits = std::max({int64_t{1}, divide_up(p_.depth, kDeepestSum),
                               std::min(2 * units / tiles, p_.depth / kShallowestSplit)});
    if (!p_.may_use_scratch) splits = 1;
    const Array parts = splits > 1 ? partial_sums(splits) : Array();
    Launch launch = splits > 1 ? with_epilogue("product", {}, first_of(parts))
                               : with_epilogue("product", p_.epilogue, p_.out);
    add_operands(launch);
    launch.define("OWN_ROWS", is_tall ? 8 : 4)
        .size("splits", splits)
        .size("split_depth", round_up(divide_up(p_.depth, splits), 32))
        .size("out_split", splits > 1 ? p_.out.size() : 0)
        .size("all_sums", splits * p_.out.size());
    if (sum_type_ == DType::kFloat32 && !p_.keeps_weight_wide) b_.choose_tile(launch);
    if (p_.window) {
      const int64_t channels = p_.a.shape.back();
      const Window& w = *p_.window;
      describe_window(launch, w, IntSpan(p_.a.strides).subspan(2, 3));
      const bool is_flat = w.input[0] == 1 && w.output[0] == 1 && w.kernel[0] == 1 && w.pads_begin[0] == 0;
      launch.define("IMAGE_AXES", is_flat ? 2 : 3)
          .define("HAS_WHOLE_CHUNKS", channels % 4 == 0)
          .size("channels", channels);
    }
    b_.emit(launch, tiles * splits, kTileThreads);
    if (splits > 1) emit_finish(parts, p_.epilogue);
  }

  /// Nothing unless the library can walk a matrix that lies so.
  std::optional<LibraryProduct::Strides> library_strides(const Ints& strides, int64_t rows,
                                                         int64_t columns) const {
    const LoopNest nest(batch_, {Ints(strides.begin(), strides.end() - 2)});
    const LibraryProduct::Strides found = {nest.inner_stride(0), strides.end()[-2], strides.back()};
    const bool is_plain =
        (found.column == 1 && found.row >= columns) || (found.row == 1 && found.column >= rows);
    return nest.shape().size() == 1 && found.batch >= 0 && is_plain ? std::optional(found) : std::nullopt;
  }

  bool emit_library_product() {
    // Below this, the epilogue that our own kernel has is worth more.
    constexpr int64_t kLeastMultiplies = 1 << 24;
    if (p_.window || p_.blocks || sum_type_ != DType::kFloat32 || !p_.may_use_scratch ||
        columns_ < kFewRows || p_.depth < kFewRows || p_.out.size() * p_.depth < kLeastMultiplies)
      return false;
    const Epilogue& e = p_.epilogue;
    const Ints bias = strides_of(e.bias, rows_, columns_);
    const bool finishes = p_.out.dtype == DType::kFloat32 && p_.out.strides.back() == 1 &&
                          library_strides(p_.out.strides, rows_, columns_) &&
                          e.activation.kind == Activation::Kind::kIdentity &&
                          (!is_given(e.bias) || (e.bias.dtype == DType::kFloat32 &&
                                                 bias == position_along(bias.size() - 1, bias.size()))) &&
                          (!is_given(e.residual) ||
                           (e.residual.dtype == DType::kFloat32 && !e.is_gated && e.residual_scale == 1 &&
                            p_.out.has_strides(strides_of(e.residual, rows_, columns_))));
    // The left operand is rounded to the type of the right if need be, and then lies densely.
    const bool rounds_left = p_.a.dtype != p_.b.dtype;
    if (rounds_left && p_.b.dtype != b_.precision().narrow) return false;
    Array left = p_.a;
    if (rounds_left) left.strides = dense_strides(left.shape);
    Ints right = b_strides();
    std::swap(right.back(), right.end()[-2]);
    const auto a = library_strides(strides_of(left, rows_, p_.depth), rows_, p_.depth);
    const auto b = library_strides(right, p_.depth, columns_);
    const auto out =
        library_strides(finishes ? p_.out.strides : dense_strides(p_.out.shape), rows_, columns_);
    if (!a || !b || !out) return false;
    const LibraryProduct::Run run = b_.device().plan_product(
        {p_.b.dtype, b_.precision().allows_tf32, element_count(batch_), rows_, columns_, p_.depth, *a, *b,
         *out, finishes ? e.scale : 1, finishes && is_given(e.bias), finishes && is_given(e.residual)});
    if (!run) return false;

    if (rounds_left) {
      left = b_.scratch(p_.b.dtype, left.shape);
      emit_map(b_, Launch("map"), {p_.a}, left, "x0");
    }
    const Array parts = finishes ? Array() : partial_sums(1);
    b_->emit([run, a = left.place, b = p_.b.place, bias = finishes ? e.bias.place : Place(),
              addend = finishes ? e.residual.place : Place(),
              out = finishes ? p_.out.place : parts.place](const Frame& f) {
      run({f.at<std::byte>(a), f.at<std::byte>(b), f.at<std::byte>(bias), f.at<std::byte>(addend),
           f.at<std::byte>(out)});
    });
    if (!finishes) emit_finish(parts, e);
    return true;
  }

  Binding& b_;
  const Product& p_;
  Ints batch_;
  int64_t rows_;
  int64_t columns_;
  DType sum_type_;
  Launch::Walkers walkers_;  ///< Of the launch that is being described.
};

}  // namespace

void Epilogue::describe(Launch& launch, const Array& out) const {
  const bool is_integer = !is_float(out.dtype);
  launch.define("IS_INTEGER", is_integer)
      .define("SUM", is_integer ? "unsigned" : "float")
      .writes("out", out)
      .reads("bias", bias)
      .reads("residual", residual)
      .real("scale", scale)
      .real("residual_scale", residual_scale)
      .size("is_gated", is_gated)
      .activation("ACTIVATE", activation);
}

void Product::emit(Binding& binding) const {
  binding->count_multiplies(out.size() * depth);
  if (out.size() > 0) ProductEmitter(binding, *this).emit();
}

Window with_three_axes(Window w) {
  for (Ints* ones : {&w.kernel, &w.strides, &w.dilations, &w.input, &w.output})
    ones->insert(ones->begin(), 3 - ones->size(), 1);
  for (Ints* zeros : {&w.pads_begin, &w.pads_end}) zeros->insert(zeros->begin(), 3 - zeros->size(), 0);
  return w;
}

Array with_three_axes(Array image, size_t spatial_axes) {
  if (!is_given(image)) return image;
  const auto spatial = static_cast<ptrdiff_t>(spatial_axes);
  image.shape.insert(image.shape.end() - spatial, 3 - spatial_axes, 1);
  image.strides.insert(image.strides.end() - spatial, 3 - spatial_axes, 0);
  return image;
}

void describe_window(Launch& launch, const Window& w, IntSpan strides) {
  for (size_t axis = 0; axis < 3; ++axis) {
    const auto add = [&](const char* name, int64_t value) {
      launch.size(fmt::format("{}_{}", name, "zyx"[axis]), value);
    };
    add("kernel", w.kernel[axis]);
    add("stride", w.strides[axis]);
    add("dilation", w.dilations[axis]);
    add("pad", w.pads_begin[axis]);
    add("end_pad", w.pads_end[axis]);
    add("input", w.input[axis]);
    add("output", w.output[axis]);
    add("a", strides[axis]);
  }
}

}  // namespace tensorgraft::gpu
