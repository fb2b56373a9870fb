// What the kernels of products share: reading the right operand, and the epilogue. Each array has an offset
// name_batch, and strides name_row and name_column.

#include "activations.cl"
#include "chunks.cl"

#if HAS_a_zero
#define A_ZERO(row) LOAD(a_zero, a_zero_batch + (row)*a_zero_row)
#else
#define A_ZERO(row) 0
#endif

#if HAS_b_zero
#define B_ZERO(column) LOAD(b_zero, b_zero_batch + (column)*b_zero_column)
#else
#define B_ZERO(column) 0
#endif

#ifdef CODE_BITS

#if HAS_block_zeros
#define BLOCK_ZERO(at) block_zeros[at]
#else
#define BLOCK_ZERO(at) (float)(1 << (CODE_BITS - 1))
#endif

// Terms k to k + 3 of a column of codes, which are in one block.
#define LOAD_B(out, column, k, count)                                                               \
  {                                                                                                 \
    const Index wanted = (count);                                                                   \
    unsigned codes = 0;                                                                             \
    float unit = 0, zero = 0;                                                                       \
    if (wanted > 0) {                                                                               \
      const Index block = (column)*blocks + ((k) >> block_shift);                                   \
      unit = LOAD(block_scales, block);                                                             \
      zero = BLOCK_ZERO(block);                                                                     \
      UNROLL for (int e = 0; e < CODE_BITS / 2; ++e)                                                \
        codes |= (unsigned)b[(column)*b_column + (k) / 4 * (CODE_BITS / 2) + e] << 8 * e;           \
    }                                                                                               \
    UNROLL for (int e = 0; e < 4; ++e)                                                              \
      out[e] = e < wanted ? ((codes >> e * CODE_BITS & ((1 << CODE_BITS) - 1)) - zero) * unit : 0; \
  }

#else

#define LOAD_B(out, column, k, count) \
  LOAD_CHUNK(out, b, b_batch + (column)*b_column + (k)*b_depth, b_depth, count, B_ZERO(column))

#endif

#if HAS_bias
#define WITH_BIAS(x, column) ((x) + LOAD(bias, bias_batch + (column)*bias_column))
#else
#define WITH_BIAS(x, column) (x)
#endif

#if HAS_residual
#define RESIDUAL(row, column) LOAD(residual, residual_batch + (row)*residual_row + (column)*residual_column)
#define WITH_RESIDUAL(x, row, column) \
  (is_gated ? (x)*RESIDUAL(row, column) : (x) + residual_scale * RESIDUAL(row, column))
#else
#define WITH_RESIDUAL(x, row, column) (x)
#endif

#if IS_INTEGER
#define FINISHED(sum, row, column) (sum)
#else
#define FINISHED(sum, row, column) ACTIVATE(WITH_RESIDUAL(WITH_BIAS(TIMES(sum, scale), column), row, column))
#endif

#define PUT(result, row, column) STORE(out, out_batch + (row)*out_row + (column)*out_column, result)
#define FINISH(sum, row, column) PUT(FINISHED(sum, row, column), row, column)
