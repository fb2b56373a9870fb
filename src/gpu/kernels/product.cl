// A matrix product in tiles. With IMAGE_AXES, the left operand's rows are the patches of an image, with the
// channels of each tap together. The depth is cut into `splits`, each of which has a result of its own.

#include "product_parts.cl"
#include "tile.cl"

#ifdef IMAGE_AXES

// Where a row's window begins.
typedef struct {
  Index image, z, y, x;
} Row;

#define FIND_ROW(found, row)                                   \
  {                                                            \
    Unsigned rest = (row);                                     \
    found.x = rest % output_x * stride_x - pad_x;              \
    rest /= output_x;                                          \
    found.y = rest % output_y * stride_y - pad_y;              \
    rest /= output_y;                                          \
    found.z = IMAGE_AXES == 3 ? rest % output_z * stride_z - pad_z : 0; \
    found.image = a_batch + (IMAGE_AXES == 3 ? rest / output_z : rest) * a_image; \
  }

// `count` channels from term k on, which are of one tap.
#define LOAD_TAP(out, from, k, count)                                                                     \
  {                                                                                                       \
    const Unsigned tap = (Unsigned)(k) / (Unsigned)channels;                                              \
    const Unsigned above = tap / (Unsigned)kernel_x;                                                      \
    const Index x = from.x + (Index)(tap - above * kernel_x) * dilation_x;                                \
    const Index y = from.y + (Index)(IMAGE_AXES == 3 ? above % kernel_y : above) * dilation_y;            \
    const Index z = IMAGE_AXES == 3 ? from.z + (Index)(above / kernel_y) * dilation_z : 0;                \
    const bool is_inside = (Unsigned)x < input_x && (Unsigned)y < input_y && (Unsigned)z < input_z;       \
    const Index at =                                                                                      \
        is_inside ? from.image + z * a_z + y * a_y + x * a_x + ((k) - (Index)tap * channels) * a_depth : 0; \
    LOAD_CHUNK(out, a, at, a_depth, is_inside ? (count) : 0, A_ZERO(0));                                  \
  }

#if HAS_WHOLE_CHUNKS
#define LOAD_A(out, from, k, count) LOAD_TAP(out, from, k, count)
#else
#define LOAD_A(out, from, k, count)                 \
  UNROLL for (int term = 0; term < 4; ++term) {     \
    SUM one[4];                                     \
    LOAD_TAP(one, from, (k) + term, term < (count)); \
    out[term] = one[0];                             \
  }
#endif

#else

typedef Index Row;
#define FIND_ROW(found, row) found = (row)
#define LOAD_A(out, from, k, count) \
  LOAD_CHUNK(out, a, a_batch + from * a_row + (k)*a_depth, a_depth, count, A_ZERO(from))

#endif

// A line past the edge repeats the last one, and its sums are not stored.
#define LOAD_OPERANDS(first)                                                                      \
  {                                                                                               \
    const Index left_over = end - (first)-CHUNK_DEPTH;                                            \
    const Index k = left_over > 0 ? (first) + CHUNK_DEPTH : 0;                                    \
    UNROLL for (int i = 0; i < ROW_CHUNKS; ++i) LOAD_A(next_left[i], from[i], k, left_over);      \
    UNROLL for (int i = 0; i < COLUMN_CHUNKS; ++i)                                                \
      LOAD_B(next_right[i], MIN(first_column + CHUNK_LINE(i), columns - 1), k, left_over);        \
  }

KERNEL {
  OFFSETS;
  DECLARE_OPERANDS;
  const Index across = DIVIDE_UP(columns, TILE_COLUMNS);
  const Index down = DIVIDE_UP(rows, TILE_ROWS);
  const Index first_column = GROUP % across * TILE_COLUMNS;
  const Index first_row = GROUP / across % down * TILE_ROWS;
  const Index split = GROUP / across / down % splits;
  LOCATE_batch(GROUP / across / down / splits);
  out_batch += split * out_split;
  const Index begin = split * split_depth;
  const Index end = MIN(depth, begin + split_depth);

  Row from[ROW_CHUNKS];
  UNROLL for (int i = 0; i < ROW_CHUNKS; ++i) FIND_ROW(from[i], MIN(first_row + CHUNK_LINE(i), rows - 1));
  SUM sums[OWN_ROWS][OWN_COLUMNS];
  FOR_OWN_SUMS sums[i][j] = 0;
  // Each step's operands are on their way to registers while the last step's are multiplied.
  SUM next_left[ROW_CHUNKS][4];
  SUM next_right[COLUMN_CHUNKS][4];
  LOAD_OPERANDS(begin);
  for (Index first = begin; first < end; first += DEPTH_STEP) {
    BARRIER;
    UNROLL for (int i = 0; i < ROW_CHUNKS; ++i) put_chunk(left, TILE_ROWS, CHUNK_LINE(i), next_left[i]);
    UNROLL for (int i = 0; i < COLUMN_CHUNKS; ++i) put_chunk(right, TILE_COLUMNS, CHUNK_LINE(i), next_right[i]);
    BARRIER;
    LOAD_OPERANDS(first + DEPTH_STEP);
    multiply_operands(left, right, sums);
  }
  // All the loads come before any store, which for all the compiler knows might change what they read.
  FOR_OWN_SUMS {
    const Index row = MIN(first_row + OWN_ROW(i), rows - 1);
    const Index column = MIN(first_column + OWN_COLUMN(j), columns - 1);
    sums[i][j] = FINISHED(sums[i][j], row, column);
  }
  FOR_OWN_SUMS {
    const Index row = first_row + OWN_ROW(i);
    const Index column = first_column + OWN_COLUMN(j);
    if (row < rows && column < columns) PUT(sums[i][j], row, column);
  }
}
