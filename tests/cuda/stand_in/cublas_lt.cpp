// D = alpha * op(A) * op(B) + beta * C + bias, on matrices that lie by columns, with a bias for each row.

#include <bit>
#include <cstring>
#include <map>
#include <vector>

#include "stand_in.h"

namespace stand_in {
namespace {

constexpr int kFloat32 = 0, kFloat16 = 2, kBFloat16 = 14;

/// Any of the descriptors.
struct Attributes : std::map<int, int64_t> {
  int64_t get(int attribute, int64_t fallback = 0) const {
    return contains(attribute) ? at(attribute) : fallback;
  }
};

struct Layout {
  int type;
  int64_t rows, columns, stride;
  Attributes attributes;

  int64_t batch() const { return attributes.get(5, 1); }
  size_t width() const { return type == kFloat32 ? 4 : 2; }
  int64_t offset(int64_t matrix, int64_t row, int64_t column) const {
    return matrix * attributes.get(6) + column * stride + row;
  }
  std::byte* find(uint64_t address) const {
    return contents(address, (offset(batch() - 1, rows - 1, columns - 1) + 1) * width());
  }
};

struct Matmul {
  int compute;
  Attributes attributes;
};

/// The alignments for which it was chosen, of A, B, C, D and the bias, and then its workspace.
struct Algorithm {
  uint64_t data[8];
};

struct Heuristic {
  Algorithm algorithm;
  size_t workspace;
  int state;
};

int set(Attributes& attributes, const std::map<int, size_t>& sizes, int attribute, const void* value,
        size_t size) {
  REQUIRE(sizes.contains(attribute) && sizes.at(attribute) == size);
  std::memcpy(&(attributes[attribute] = 0), value, size);
  return 0;
}

float element(const std::byte* first, int type, int64_t offset) {
  if (type == kFloat32) return reinterpret_cast<const float*>(first)[offset];
  const uint32_t bits = reinterpret_cast<const uint16_t*>(first)[offset];
  if (type == kBFloat16) return std::bit_cast<float>(bits << 16);
  const float magnitude = std::bit_cast<float>((bits & 0x7FFF) << 13) * 0x1p112F;
  return bits >> 15 != 0 ? -magnitude : magnitude;
}

/// One matrix of a batch, or its transpose, with no gaps between its columns.
std::vector<float> dense(const std::byte* first, const Layout& layout, int64_t matrix, bool turns) {
  std::vector<float> elements(layout.rows * layout.columns);
  for (int64_t column = 0; column < layout.columns; ++column) {
    const int64_t start = layout.offset(matrix, 0, column);
    for (int64_t row = 0; row < layout.rows; ++row)
      elements[turns ? row * layout.columns + column : column * layout.rows + row] =
          element(first, layout.type, start + row);
  }
  return elements;
}

template <class Object>
int destroy(const char* kind, Object* object) {
  REQUIRE(end_handle(kind, object));
  delete object;
  return 0;
}

}  // namespace

extern "C" {

int cublasLtCreate(void** handle) {
  ENTER_IN_CONTEXT;
  *handle = make_handle("library", new char);
  return 0;
}

int cublasLtMatmulDescCreate(void** matmul, int compute, int scale_type) {
  ENTER;
  REQUIRE((compute == 68 || compute == 77) && scale_type == kFloat32);
  *matmul = make_handle("matmul", new Matmul{compute});
  return 0;
}

int cublasLtMatmulDescSetAttribute(Matmul* matmul, int attribute, const void* value, size_t size) {
  ENTER;
  REQUIRE(is_handle("matmul", matmul));
  return set(matmul->attributes, {{3, 4}, {4, 4}, {7, 4}, {8, 8}}, attribute, value, size);
}

int cublasLtMatmulDescDestroy(Matmul* matmul) {
  ENTER;
  return destroy("matmul", matmul);
}

int cublasLtMatrixLayoutCreate(void** layout, int type, int64_t rows, int64_t columns, int64_t stride) {
  ENTER;
  REQUIRE((type == kFloat32 || type == kFloat16 || type == kBFloat16) && rows > 0 && columns > 0 &&
          stride >= rows);
  *layout = make_handle("layout", new Layout{type, rows, columns, stride});
  return 0;
}

int cublasLtMatrixLayoutSetAttribute(Layout* layout, int attribute, const void* value, size_t size) {
  ENTER;
  REQUIRE(is_handle("layout", layout));
  return set(layout->attributes, {{5, 4}, {6, 8}}, attribute, value, size);
}

int cublasLtMatrixLayoutDestroy(Layout* layout) {
  ENTER;
  return destroy("layout", layout);
}

int cublasLtMatmulPreferenceCreate(void** preference) {
  ENTER;
  *preference = make_handle("preference", new Attributes);
  return 0;
}

int cublasLtMatmulPreferenceSetAttribute(Attributes* preference, int attribute, const void* value,
                                         size_t size) {
  ENTER;
  REQUIRE(is_handle("preference", preference));
  return set(*preference, {{1, 8}, {5, 4}, {6, 4}, {7, 4}, {8, 4}}, attribute, value, size);
}

int cublasLtMatmulPreferenceDestroy(Attributes* preference) {
  ENTER;
  return destroy("preference", preference);
}

int cublasLtMatmulAlgoGetHeuristic(void* handle, Matmul* matmul, Layout* /*a*/, Layout* /*b*/, Layout* /*c*/,
                                   Layout* /*d*/, Attributes* preference, int wanted, Heuristic* results,
                                   int* found) {
  ENTER_IN_CONTEXT;
  REQUIRE(is_handle("library", handle) && is_handle("preference", preference) && wanted > 0);
  if (setting("has_no_algorithm") != 0) return 15;
  uint64_t* const data = results->algorithm.data;
  for (int i = 0; i < 4; ++i) data[i] = preference->get(5 + i, 256);
  data[4] = uint64_t{1} << std::countr_zero<uint64_t>(matmul->attributes.get(8) | 256);
  data[5] = results->workspace = preference->get(1);
  results->state = 0;
  *found = 1;
  return 0;
}

int cublasLtMatmul(void* handle, Matmul* matmul, const float* alpha, uint64_t a, Layout* of_a, uint64_t b,
                   Layout* of_b, const float* beta, uint64_t c, Layout* of_c, uint64_t d, Layout* of_d,
                   const Algorithm* algorithm, uint64_t workspace, size_t workspace_bytes, void* stream) {
  ENTER_IN_CONTEXT;
  REQUIRE(is_handle("library", handle) && is_handle("matmul", matmul));
  note(matmul->compute == 77    ? "tf32"
       : of_a->type == kFloat32 ? "f32"
       : of_a->type == kFloat16 ? "f16"
                                : "bf16");
  for (const Layout* layout : {of_a, of_b, of_c, of_d})
    REQUIRE(is_handle("layout", layout) && layout->batch() == of_d->batch());
  REQUIRE(of_a->type == of_b->type && of_c->type == kFloat32 && of_d->type == kFloat32);
  const bool turns_a = matmul->attributes.get(3) == 1;
  const bool turns_b = matmul->attributes.get(4) == 1;
  const uint64_t bias = matmul->attributes.get(7, 1) == 4 ? matmul->attributes.get(8) : 0;
  const int64_t depth = turns_a ? of_a->rows : of_a->columns;
  REQUIRE((turns_a ? of_a->columns : of_a->rows) == of_d->rows &&
          (turns_b ? of_b->columns : of_b->rows) == depth);
  REQUIRE((turns_b ? of_b->rows : of_b->columns) == of_d->columns);
  const uint64_t addresses[] = {a, b, c, d, bias};
  for (int i = 0; i < 5; ++i) REQUIRE(addresses[i] % algorithm->data[i] == 0);
  REQUIRE(workspace % 256 == 0 && workspace_bytes >= algorithm->data[5]);

  return enqueue(stream, [=, alpha = *alpha, beta = *beta, A = *of_a, B = *of_b, C = *of_c, D = *of_d] {
    const std::byte *in_a = A.find(a), *in_b = B.find(b), *in_c = C.find(c);
    const std::byte* in_bias = bias != 0 ? contents(bias, 4 * D.rows) : nullptr;
    auto* const out = reinterpret_cast<float*>(D.find(d));
    if (!contents(workspace, workspace_bytes) || !in_a || !in_b || !in_c || !out) return;
    if (setting("skips_arithmetic") != 0) return;
    for (int64_t matrix = 0; matrix < D.batch(); ++matrix) {
      const std::vector<float> left = dense(in_a, A, matrix, turns_a),
                               right = dense(in_b, B, matrix, turns_b);
      const std::vector<float> addend = dense(in_c, C, matrix, false);
      for (int64_t column = 0; column < D.columns; ++column) {
        std::vector<float> sums(D.rows);
        for (int64_t k = 0; k < depth; ++k) {
          const float factor = right[column * depth + k];
          for (int64_t row = 0; row < D.rows; ++row) sums[row] += left[k * D.rows + row] * factor;
        }
        float* const line = out + D.offset(matrix, 0, column);
        for (int64_t row = 0; row < D.rows; ++row) {
          line[row] = alpha * sums[row] + (beta == 0 ? 0 : beta * addend[column * D.rows + row]) +
                      (in_bias != nullptr ? element(in_bias, kFloat32, row) : 0);
        }
      }
    }
  });
}

}  // extern "C"

}  // namespace stand_in
