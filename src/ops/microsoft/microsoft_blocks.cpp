// ONNX Runtime's operators on weights that are quantised in blocks.

#include <algorithm>
#include <numeric>

#include "ops/expansion.h"
#include "ops/fused/attention_parts.h"
#include "ops/fused/group.h"
#include "ops/inference.h"
#include "ops/kernel.h"
#include "ops/onnx/quantised/block_quantisation.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

using enum BlockQuantisation::Input;

void infer_matmul_nbits(Inference& in) {
  const BlockQuantisation weight(in);
  const DType dtype = in.dtype(kScales);
  if (!is_float(dtype)) fail("scales must be floats but is {}", in.describe(kScales));
  // Older files flatten some of these, so only their sizes count.
  const auto check = [&](size_t input, std::string_view name, DType expected, int64_t size) {
    if (in.has_input(input) && (in.dtype(input) != expected || differ(product(in.shape(input)), size))) {
      fail("{} must have {} elements of {} but is {}", name, size, name_of(expected), in.describe(input));
    }
  };
  check(kCodes, "B", DType::kUInt8, weight.columns * weight.column_bytes());
  check(kScales, "scales", dtype, weight.columns * weight.blocks);
  const bool is_packed = in.has_input(kZeroPoints) && in.dtype(kZeroPoints) == DType::kUInt8;
  check(kZeroPoints, "zero_points", is_packed ? DType::kUInt8 : dtype,
        weight.columns * (is_packed ? weight.zero_point_bytes() : weight.blocks));
  if (in.has_input(kGroups) && differ(product(in.shape(kGroups)), weight.blocks * weight.block_size)) {
    check(kGroups, "g_idx", DType::kInt32, weight.depth);
  }
  check(kBias, "bias", dtype, weight.columns);

  // Set only now: the tuned step takes it as proof that the weights can be read.
  in.output().dtype = dtype;
  Dims shape = in.shape(kInput);
  if (in.dtype(kInput) != dtype || shape.empty() || differ(shape.back(), weight.depth)) {
    fail("the input must hold {} in rows of K = {} but is {}", name_of(dtype), weight.depth,
         in.describe(kInput));
  }
  shape.back() = weight.columns;
  in.output().shape = std::move(shape);
}

/// The block whose scale and zero point each row of the weight takes.
Ints blocks_of_rows(KernelCall& k, const BlockQuantisation& weight) {
  Ints blocks = k.has_input(kGroups) ? to_vector<int64_t>(k.input(kGroups)) : Ints(weight.depth);
  for (int64_t i = 0; i < weight.depth; ++i) {
    if (!k.has_input(kGroups)) blocks[i] = i / weight.block_size;
    if (blocks[i] < 0 || blocks[i] >= weight.blocks) {
      fail("g_idx holds {}, which is out of range for {} blocks", blocks[i], weight.blocks);
    }
  }
  return blocks;
}

void matmul_nbits(KernelCall& k) {
  const BlockQuantisation weight(k);
  const Ints blocks = blocks_of_rows(k, weight);
  const std::span<const float> a = k.input_as<float>(kInput);
  const std::span<const float> scales = k.input_as<float>(kScales);
  const Tensor zero_points = weight.zero_points(k.has_input(kZeroPoints) ? k.input(kZeroPoints) : Tensor());
  const std::span<const float> zeros = zero_points.data<float>();
  const std::span<const float> bias =
      k.has_input(kBias) ? k.input_as<float>(kBias) : std::span<const float>();
  const std::span<float> y = k.output_as<float>();
  const int64_t rows = k.input().size() / weight.depth;
  k.threads().for_ranges(weight.columns, (rows + 4) * weight.depth, [&](int64_t begin, int64_t end) {
    std::vector<double> values(weight.depth);
    for (int64_t column = begin; column < end; ++column) {
      const uint8_t* codes = &k.input(kCodes).data<uint8_t>()[column * weight.column_bytes()];
      for (int64_t i = 0; i < weight.depth; ++i) {
        const int64_t block = column * weight.blocks + blocks[i];
        values[i] = (static_cast<double>(weight.code(codes, i)) - zeros[block]) * scales[block];
      }
      for (int64_t row = 0; row < rows; ++row) {
        y[row * weight.columns + column] = static_cast<float>(std::inner_product(
            values.begin(), values.end(), &a[row * weight.depth], bias.empty() ? 0.0 : bias[column]));
      }
    }
  });
}

void expand_gather_block_quantized(Expansion& e) {
  const int rank = e.rank(0);
  const int axis = normalize_axis(e.get_int("gather_axis"), rank);
  const int blocked_axis = normalize_axis(e.get_int("quantize_axis"), rank);
  const bool is_bytes = e.dtype(0) == DType::kUInt8;
  const int64_t bits = is_bytes ? e.get_int("bits") : 8;
  if (bits != 2 && bits != 4 && bits != 8) fail("bits must be 2, 4 or 8 but is {}", bits);
  if (bits < 8 && (axis == rank - 1 || axis == blocked_axis)) {
    fail("{}-bit data cannot be gathered along axis {}, which is packed or quantised", bits, axis);
  }
  if (e.rank(2) != rank) fail("the scales must have rank {} but are {}", rank, e.input(2)->type.text());
  Ints shape = to_ints(e.shape(0));
  shape.back() *= 8 / bits;
  const int64_t block_size = e.get_int("block_size") != 0 ? e.get_int("block_size") : shape[blocked_axis];
  if (block_size <= 0) fail("block_size must be positive but is {}", block_size);
  Ints scale_shape = shape;
  scale_shape[blocked_axis] = (shape[blocked_axis] - 1) / block_size + 1;

  // Unlike Gather, this operator gives zeros for an index that is out of range.
  Value* given = e.cast(e.input(1), DType::kInt64);
  Value* is_valid = e("And", {e("GreaterOrEqual", {given, e.integer(-shape[axis])}),
                              e("Less", {given, e.integer(shape[axis])})});
  Value* indices = e("Mod", {given, e.integer(shape[axis])});
  Value* block_indices = axis == blocked_axis ? e("Div", {indices, e.integer(block_size)}) : indices;
  const auto gather = [&](Value* table, Value* at) { return e("Gather", {table, at}, {{"axis", axis}}); };
  const auto unpack = [&](Value* x, int64_t count) {
    return bits < 8 ? e("Unpack", {x, e.integer(count)}, {{"bits", bits}}) : x;
  };

  Value* codes = unpack(gather(e.input(0), indices), shape.back());
  const bool is_broadcast = to_ints(e.shape(2)) != scale_shape;
  Value* scales =
      gather(is_broadcast ? e("Expand", {e.input(2), e.ints(scale_shape)}) : e.input(2), block_indices);
  Value* zeros = nullptr;
  if (e.has_input(3)) {
    zeros = unpack(gather(e.input(3), block_indices), scale_shape.back());
  } else if (is_bytes) {
    zeros = e("Expand", {e.scalar(1 << (bits - 1), DType::kUInt8), e("Shape", {scales})});
  }
  const int moved_axis = blocked_axis < axis ? blocked_axis : blocked_axis - rank;
  Value* values = e("DequantizeLinear", {codes, scales, zeros},
                    {{"axis", axis == blocked_axis ? 0 : moved_axis},
                     {"block_size", axis == blocked_axis ? 1 : block_size}});
  Ints trailing(rank - 1 - axis);
  std::iota(trailing.begin(), trailing.end(), axis + 1 - rank);
  if (!trailing.empty()) is_valid = e("Unsqueeze", {is_valid, e.ints(trailing)});
  e.set_output(0, e("Where", {is_valid, values, e.scalar(0, values)}));
}

Value* decoded_rows(Expansion& e, Value* bytes, std::string format) {
  return e.add({std::string(kEngineDomain), "DecodeRows", 1}, {bytes}, 1, {{"format", std::move(format)}})
      ->output();
}

void expand_gather_packed(Expansion& e) {
  constexpr std::pair<int64_t, const char*> kTypes[] = {
      {0, "float32"},      {1, "float16"},    {2, "gguf:q4_0"},  {6, "gguf:q5_0"},
      {8, "gguf:q8_0"},    {13, "gguf:q5_k"}, {14, "gguf:q6_k"}, {20, "gguf:iq4_nl"},
      {23, "gguf:iq4_xs"}, {30, "bfloat16"},  {42, "gguf:q2_0"}};
  const int64_t type = e.get_int("packed_type");
  const auto* found = std::ranges::find_if(kTypes, [&](const auto& each) { return each.first == type; });
  refuse(e, found == std::end(kTypes), fmt::format("the packed_type {}", type));
  shape_of_rank(e.input(0), 2, "the data");
  // An index that is out of range reads the first row.
  Value* given = e.cast(e.input(1), DType::kInt64);
  Value* indices = e("Where", {e("Less", {given, size_along(e, e.input(0), 0)}),
                               e("Max", {given, e.integer(0)}), e.integer(0)});
  Value* rows = decoded_rows(e, e("Gather", {e.input(0), indices}), found->second);
  if (shape_of(rows).back().value() != e.get_int("K"))
    fail("the rows of {} do not hold K = {} elements of {}", e.input(0)->type.text(), e.get_int("K"),
         found->second);
  e.set_output(0, e.cast(rows, e.get_dtype("output_dtype")));
}

void expand_matmul_fp_q4(Expansion& e) {
  const WeightPtr& given = e.input(2)->constant();
  if (!given) throw Undetermined();
  const Ints shape = to_vector<int64_t>(given->tensor());
  if (shape.size() != 2 || shape[0] < 1 || shape[1] < 1)
    fail("B_shape must hold two positive sizes but is {}", to_string(shape));
  Value* columns = decoded_rows(e, e("Reshape", {e.input(1), e.ints({shape[1], -1})}),
                                fmt::format("mlas:q4_{}", e.get_int("blk_quant_type")));
  columns = e("Slice", {columns, e.ints({0}), e.ints({shape[0]}), e.ints({1})});
  e.set_output(0, e("MatMul", {e.input(0), transposed(e, columns)}));
}

}  // namespace

void add_microsoft_blocks(Registry& registry) {
  // accuracy_level permits a lower precision and does not ask for one.
  registry.add(Op("MatMulNBits", kMicrosoftDomain)
                   .inputs("a b scales zero_points? g_idx? bias?")
                   .required("K", Op::kInt)
                   .required("N", Op::kInt)
                   .required("block_size", Op::kInt)
                   .attribute("bits", 4)
                   .attribute("accuracy_level", 0)
                   .attribute("weight_prepacked", 0)
                   .infer(infer_matmul_nbits)
                   .reference(matmul_nbits));
  registry.add(Op("GatherBlockQuantized", kMicrosoftDomain)
                   .inputs("data indices scales zero_points?")
                   .outputs("output")
                   .attribute("bits", 4)
                   .attribute("block_size", 128)
                   .attribute("gather_axis", 0)
                   .attribute("quantize_axis", 1)
                   .expand(expand_gather_block_quantized));
  registry.add(Op("GatherPacked", kMicrosoftDomain)
                   .inputs("data indices")
                   .outputs("output")
                   .required("K", Op::kInt)
                   .required("packed_type", Op::kInt)
                   .attribute("output_dtype", static_cast<int>(DType::kBFloat16))
                   .expand(expand_gather_packed));
  registry.add(Op("MatMulFpQ4", kMicrosoftDomain)
                   .inputs("a b b_shape")
                   .attribute("blk_quant_type", 1)
                   .expand(expand_matmul_fp_q4));
}

}  // namespace tensorgraft
