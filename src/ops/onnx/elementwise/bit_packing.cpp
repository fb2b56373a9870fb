// Pack and Unpack: small unsigned codes to and from a stream of bits along one axis.

#include <algorithm>
#include <bit>

#include "core/threads/watch.h"
#include "ops/inference.h"
#include "ops/kernel.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

/// `group` codes are the digits of one number in base `radix`, which takes `width` bits.
struct Coding {
  explicit Coding(const Call& call) {
    if (call.has("bits") == call.has("radix") || call.has("radix") != call.has("group_size")) {
      fail(ErrorKind::kInvalidModel, "{} needs either 'bits' or both 'radix' and 'group_size'",
           call.op().type);
    }
    if (call.has("bits")) {
      const int64_t bits = call.get_int("bits");
      if (bits < 1 || bits > 8) fail("bits must be from 1 to 8 but is {}", bits);
      radix = int64_t{1} << bits;
    } else {
      radix = call.get_int("radix");
      group = call.get_int("group_size");
      if (radix < 2 || radix > 256) fail("radix must be from 2 to 256 but is {}", radix);
      if (group < 1) fail("group_size must be positive but is {}", group);
    }
    for (int64_t i = 0; i < group; ++i) {
      if (__builtin_mul_overflow(limit, radix, &limit)) {
        fail("a group of {} codes in radix {} does not fit in 63 bits", group, radix);
      }
    }
    width = std::bit_width(static_cast<uint64_t>(limit - 1));
  }

  Dim words(const Dim& codes, DType storage) const {
    return ceil_div(ceil_div(codes, group) * width, bits_of(storage));
  }

  int64_t radix = 0;
  int64_t group = 1;
  int64_t limit = 1;
  int64_t width = 0;
};

void check_storage(DType dtype) {
  if (dtype != DType::kUInt8 && dtype != DType::kUInt32) {
    fail("packed words must be uint8 or uint32 but are {}", name_of(dtype));
  }
}

void infer_pack(Inference& in) {
  const Coding coding(in);
  const DType storage = in.get_dtype("output_type");
  check_storage(storage);
  in.output().dtype = storage;
  if (in.dtype(0) != DType::kUInt8) fail("the codes must be uint8 but are {}", in.describe(0));
  Dims shape = in.shape(0);
  Dim& length = shape[normalize_axis(in.get_int("axis"), in.rank(0))];
  length = coding.words(length, storage);
  in.output().shape = std::move(shape);
}

void infer_unpack(Inference& in) {
  const Coding coding(in);
  in.output().dtype = DType::kUInt8;
  check_storage(in.dtype(0));
  in.shape_of_rank(1, 0);
  const Dim count = in.dims(1)[0];
  if (count.is_constant() && (count.value() < 0 || count.value() > INT64_MAX / 64)) {
    fail("the count {} is out of range", count.value());
  }
  Dims shape = in.shape(0);
  Dim& length = shape[normalize_axis(in.get_int("axis"), in.rank(0))];
  const Dim words = coding.words(count, in.dtype(0));
  if (differ(length, words)) {
    fail("{} codes take {} words but {} has {} on that axis", count.text(), words.text(), in.describe(0),
         length.text());
  }
  length = count;
  in.output().shape = std::move(shape);
}

/// The bytes of one packed row, whose words need not be adjacent. Words are little-endian.
template <class Byte>
struct BitRow {
  Byte& operator[](int64_t byte) const {
    return first[(byte >> word_shift) * word_stride + (byte & ((1 << word_shift) - 1))];
  }

  Byte* first;
  int word_shift;
  int64_t word_stride;
};

uint64_t read_bits(BitRow<const uint8_t> row, int64_t position, int64_t width) {
  uint64_t value = row[position / 8] >> (position % 8);
  for (int64_t done = 8 - position % 8; done < width; done += 8) {
    value |= uint64_t{row[(position + done) / 8]} << done;
  }
  return value & ((uint64_t{1} << width) - 1);
}

void write_bits(BitRow<uint8_t> row, int64_t position, int64_t width, uint64_t value) {
  row[position / 8] |= static_cast<uint8_t>(value << (position % 8));
  for (int64_t done = 8 - position % 8; done < width; done += 8) {
    row[(position + done) / 8] = static_cast<uint8_t>(value >> done);
  }
}

/// Where the rows of a tensor of codes and of its packed form lie.
struct Rows {
  Rows(const Call& call, const Tensor& codes, const Tensor& words) {
    const int axis = normalize_axis(call.get_int("axis"), codes.rank());
    length = codes.shape()[axis];
    packed_length = words.shape()[axis];
    inner = element_count(IntSpan(codes.shape()).subspan(axis + 1));
    count = length > 0 ? codes.size() / length : 0;
    word_shift = std::countr_zero(size_of(words.dtype()));
  }

  int64_t first_code(int64_t row) const { return row / inner * length * inner + row % inner; }

  template <class Byte>
  BitRow<Byte> packed(Byte* words, int64_t row) const {
    return {words + ((row / inner * packed_length * inner + row % inner) << word_shift), word_shift,
            inner << word_shift};
  }

  int64_t count;
  int64_t length;
  int64_t packed_length;
  int64_t inner;
  int word_shift;
};

void pack(KernelCall& k) {
  const Coding coding(k);
  Tensor words = k.allocate();
  std::fill_n(words.bytes(), words.byte_size(), std::byte{0});
  const Rows rows(k, k.input(), words);
  for (int64_t row = 0; row < rows.count; ++row) {
    const uint8_t* codes = &k.input().data<uint8_t>()[rows.first_code(row)];
    const BitRow bits = rows.packed(reinterpret_cast<uint8_t*>(words.bytes()), row);
    for (int64_t first = 0, position = 0; first < rows.length;
         first += coding.group, position += coding.width) {
      pace(8 * coding.group);
      uint64_t value = 0;
      for (int64_t i = std::min(first + coding.group, rows.length) - 1; i >= first; --i) {
        const int code = codes[i * rows.inner];
        if (code >= coding.radix) fail("cannot pack the code {}: codes must be below {}", code, coding.radix);
        value = value * coding.radix + code;
      }
      write_bits(bits, position, coding.width, value);
    }
  }
}

void unpack(KernelCall& k) {
  const Coding coding(k);
  Tensor output = k.allocate();
  const Rows rows(k, output, k.input());
  for (int64_t row = 0; row < rows.count; ++row) {
    uint8_t* codes = &output.data<uint8_t>()[rows.first_code(row)];
    const BitRow bits = rows.packed(reinterpret_cast<const uint8_t*>(k.input().bytes()), row);
    for (int64_t first = 0, position = 0; first < rows.length;
         first += coding.group, position += coding.width) {
      pace(8 * coding.group);
      auto value = static_cast<int64_t>(read_bits(bits, position, coding.width));
      if (value >= coding.limit)
        fail("cannot unpack the group {}: groups must be below {}", value, coding.limit);
      const int64_t last = std::min(first + coding.group, rows.length) - 1;
      for (int64_t i = first; i < last; ++i, value /= coding.radix)
        codes[i * rows.inner] = value % coding.radix;
      codes[last * rows.inner] = value < coding.radix ? value : value % coding.radix;
    }
  }
}

Op packing_op(const char* type) {
  return Op(type).since(29).attribute("axis", -1).optional("bits").optional("radix").optional("group_size");
}

}  // namespace

void add_bit_packing(Registry& registry) {
  registry.add(packing_op("Pack")
                   .attribute("output_type", static_cast<int>(DType::kUInt8))
                   .infer(infer_pack)
                   .reference(pack));
  registry.add(packing_op("Unpack").inputs(2).infer(infer_unpack).reference(unpack));
}

}  // namespace tensorgraft
