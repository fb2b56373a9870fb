#include "ops/microsoft/expert_codes.h"

#include "ops/fused/group.h"
#include "ops/input_checks.h"
#include "ops/kernel.h"
#include "ops/registry.h"

namespace tensorgraft {

ExpertCodes::ExpertCodes(int64_t code_bits, IntSpan codes, IntSpan scales)
    : bits(code_bits), has_blocks(scales.size() == 3) {
  if (bits != 2 && bits != 4 && bits != 8)
    fail(ErrorKind::kUnsupported, "the experts' weights must have 2, 4 or 8 bits but have {}", bits);
  if (codes.size() != 3 || element_count(codes) == 0)
    fail("the experts' weights must be [experts, columns, bytes] but are {}", to_string(codes));
  experts = codes[0];
  columns = codes[1];
  depth = codes[2] * 8 / bits;
  if (has_blocks) blocks = scales[2];
  if ((scales.size() != 2 && !has_blocks) || scales[0] != experts || scales[1] != columns || blocks == 0 ||
      depth % blocks != 0) {
    fail("scales of the shape {} do not fit {} experts with {} columns of {} weights", to_string(scales),
         experts, columns, depth);
  }
}

Ints ExpertCodes::zero_point_shape() const {
  return has_blocks ? Ints{experts, columns, divide_up(blocks * bits, 8)}
                    : Ints{experts, divide_up(columns * bits, 8)};
}

int ExpertCodes::zero_point(const uint8_t* packed, int64_t expert, int64_t column, int64_t block) const {
  if (packed == nullptr) return 1 << (bits - 1);
  return has_blocks ? code(packed + (expert * columns + column) * divide_up(blocks * bits, 8), block)
                    : code(packed + expert * divide_up(columns * bits, 8), column);
}

int64_t ExpertCodes::checked(int64_t expert) const {
  if (expert < 0 || expert >= experts) fail("index {} is out of range for {} experts", expert, experts);
  return expert;
}

namespace {

void infer_expert_product(Inference& in) {
  using enum ExpertCodes::Input;
  const ExpertCodes format(in.get_int("bits"), to_ints(in.shape(kCodes)), to_ints(in.shape(kScales)));
  if (in.dtype(kCodes) != DType::kUInt8 || in.dtype(kScales) != DType::kFloat32) {
    fail("the experts' weights and scales must be uint8 and floats but are {} and {}", in.describe(kCodes),
         in.describe(kScales));
  }
  if (in.has_input(kZeroPoints) && (in.dtype(kZeroPoints) != DType::kUInt8 ||
                                    to_ints(in.shape(kZeroPoints)) != format.zero_point_shape())) {
    fail("the zero points must be uint8{} but are {}", to_string(format.zero_point_shape()),
         in.describe(kZeroPoints));
  }
  // Set only now: the tuned step takes it as proof that the weights can be read.
  in.output().dtype = DType::kFloat32;
  expect_dtype_of(in, kRows, DType::kFloat32);
  expect_dtype_of(in, kChoices, DType::kInt64);
  const Dims& choices = in.shape_of_rank(kChoices, 2);
  const Dim& given = in.shape_of_rank(kRows, 3)[1];
  expect_shape(in, kRows, "what the experts read",
               {choices[0], given == 1 ? given : choices[1], format.depth});
  in.output().shape = Dims{choices[0], choices[1], format.columns};
}

void multiply_by_experts(KernelCall& k) {
  using enum ExpertCodes::Input;
  const ExpertCodes format(k.get_int("bits"), k.input(kCodes).shape(), k.input(kScales).shape());
  const std::span<const int64_t> choices = k.input_as<int64_t>(kChoices);
  const float* rows = k.input_as<float>(kRows).data();
  const float* scales = k.input_as<float>(kScales).data();
  const uint8_t* codes = k.input_as<uint8_t>(kCodes).data();
  const uint8_t* zeros = k.has_input(kZeroPoints) ? k.input_as<uint8_t>(kZeroPoints).data() : nullptr;
  const std::span<float> y = k.output_as<float>();
  const int64_t readers = k.input(kRows).shape()[1] == 1 ? k.input(kChoices).shape()[1] : 1;
  const int64_t block_size = format.depth / format.blocks;
  k.threads().for_ranges(std::ssize(y), 4 * format.depth, [&](int64_t begin, int64_t end) {
    for (int64_t at = begin; at < end; ++at) {
      const int64_t slot = at / format.columns;
      const int64_t expert = format.checked(choices[slot]);
      const int64_t column = expert * format.columns + at % format.columns;
      const float* x = rows + slot / readers * format.depth;
      double sum = 0;
      for (int64_t block = 0; block < format.blocks; ++block) {
        const double scale = scales[column * format.blocks + block];
        const int zero = format.zero_point(zeros, expert, at % format.columns, block);
        for (int64_t i = block * block_size; i < (block + 1) * block_size; ++i)
          sum += (format.code(codes, column * format.depth + i) - zero) * scale * x[i];
      }
      y[at] = static_cast<float>(sum);
    }
  });
}

}  // namespace

void add_expert_codes(Registry& registry) {
  registry.add(Op("ExpertMatMul", kEngineDomain)
                   .inputs(4, 5)
                   .required("bits", Op::kInt)
                   .attribute("accuracy_level", 0)
                   .infer(infer_expert_product)
                   .reference(multiply_by_experts));
}

}  // namespace tensorgraft
