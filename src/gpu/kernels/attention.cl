// Attention for a tile of queries and VALUE_TILES tiles of the values' columns. It takes a tile of keys at a
// time, so no more scores than that ever exist.

#define OWN_ROWS 4
#define SUM float

#include "scores.cl"
#include "tile.cl"

#define SLAB (VALUE_TILES * TILE_COLUMNS)

KERNEL {
  OFFSETS;
  DECLARE_OPERANDS;
  SHARED float scores[TILE_ROWS][TILE_COLUMNS + 1];
  SHARED float halves[2][THREADS];
  SHARED float factors[2][TILE_ROWS];
  SHARED Index limits[4][THREADS];
  const Index slabs = DIVIDE_UP(value_size, SLAB);
  const Index tiles = DIVIDE_UP(queries, TILE_ROWS);
  const Index first_column = GROUP % slabs * SLAB;
  const Index first_query = GROUP / slabs % tiles * TILE_ROWS;
  LOCATE_head(GROUP / slabs / tiles);

  // In the softmax, two threads share each query.
  const int own_row = THREAD % TILE_ROWS;
  const int own_first = THREAD / TILE_ROWS * (TILE_COLUMNS / 2);
  const Index query = MIN(first_query + own_row, queries - 1);
  Softmax softmax = softmax_from(SINK_OF(query));

  Index begin = 0, end = keys;
  float poison = 0;
#if HAS_starts || HAS_ends
  // Keys that none of these queries see are skipped. But if another query sees one, its weight of 0 is still
  // multiplied by its value, which gives NaN unless that is finite.
  Index lowest = keys, highest = 0;
  for (Index i = THREAD; i < queries; i += THREADS) {
    lowest = MIN(lowest, START_OF(i));
    highest = MAX(highest, END_OF(i));
  }
  limits[0][THREAD] = START_OF(query);
  limits[1][THREAD] = END_OF(query);
  limits[2][THREAD] = lowest;
  limits[3][THREAD] = highest;
  BARRIER;
  begin = keys;
  end = 0;
  for (int i = 0; i < THREADS; ++i) {
    begin = MIN(begin, limits[0][i]);
    end = MAX(end, limits[1][i]);
    lowest = MIN(lowest, limits[2][i]);
    highest = MAX(highest, limits[3][i]);
  }
  if (THREAD < SLAB && first_column + THREAD < value_size) {
    const Index column = (first_column + THREAD) * v_column;
    OVERLAP_LOADS for (Index key = lowest; key < MIN(begin, highest); ++key)
      poison += 0 * LOAD(v, KEY_AT(v, key) + column);
    OVERLAP_LOADS for (Index key = MAX(end, lowest); key < highest; ++key)
      poison += 0 * LOAD(v, KEY_AT(v, key) + column);
  }
#endif

  float results[VALUE_TILES][OWN_ROWS][OWN_COLUMNS];
  UNROLL for (int t = 0; t < VALUE_TILES; ++t) FOR_OWN_SUMS results[t][i][j] = 0;
  for (Index first_key = begin; first_key < end; first_key += TILE_COLUMNS) {
    float sums[OWN_ROWS][OWN_COLUMNS];
    FOR_OWN_SUMS sums[i][j] = 0;
    for (Index first = 0; first < MAX(head_size, 1); first += DEPTH_STEP) {
      const Index left_over = head_size - first - CHUNK_DEPTH;
      const Index term = left_over > 0 ? first + CHUNK_DEPTH : 0;
      BARRIER;
      UNROLL for (int i = 0; i < ROW_CHUNKS; ++i) {
        float chunk[4];
        LOAD_CHUNK(chunk, q, AT(q, MIN(first_query + CHUNK_LINE(i), queries - 1), term), q_column, left_over, 0);
        put_chunk(left, TILE_ROWS, CHUNK_LINE(i), chunk);
        const Index at = KEY_AT(k, MIN(first_key + CHUNK_LINE(i), end - 1)) + term * k_column;
        LOAD_CHUNK(chunk, k, at, k_column, left_over, 0);
        put_chunk(right, TILE_COLUMNS, CHUNK_LINE(i), chunk);
      }
      BARRIER;
      multiply_operands(left, right, sums);
    }
    // Here neighbouring threads have neighbouring keys, and so read the masks along their rows.
    FOR_OWN_SUMS {
      const Index row = MIN(first_query + OWN_ROW(i), queries - 1);
      const Index key = first_key + OWN_COLUMN(j);
      const Index nearest = MIN(key, end - 1);
      float score = sums[i][j];
      MASK(score, row, nearest);
      scores[OWN_ROW(i)][OWN_COLUMN(j)] = key >= START_OF(row) && key < END_OF(row) ? score : -INFINITY;
    }
    BARRIER;

    float peak = softmax.peak;
    for (int j = own_first; j < own_first + TILE_COLUMNS / 2; ++j) peak = larger(peak, as_peak(scores[own_row][j]));
    halves[0][THREAD] = peak;
    BARRIER;
    peak = larger(halves[0][own_row], halves[0][own_row + TILE_ROWS]);
    float sum = 0;
    for (int j = own_first; j < own_first + TILE_COLUMNS / 2; ++j)
      sum += scores[own_row][j] = term_of(scores[own_row][j], peak);
    halves[1][THREAD] = sum;
    BARRIER;
    const float factor = extend(&softmax, peak, halves[1][own_row] + halves[1][own_row + TILE_ROWS]);
    factors[THREAD / TILE_ROWS][own_row] = THREAD < TILE_ROWS ? factor : share_of(softmax);
    BARRIER;

    UNROLL for (int t = 0; t < VALUE_TILES; ++t) FOR_OWN_SUMS results[t][i][j] *= factors[0][OWN_ROW(i)];
    for (int first = 0; first < MIN(TILE_COLUMNS, end - first_key); first += DEPTH_STEP) {
      Index rows[4];
      UNROLL for (int e = 0; e < 4; ++e) rows[e] = KEY_AT(v, MIN(first_key + first + CHUNK_DEPTH + e, end - 1));
      UNROLL for (int t = 0; t < VALUE_TILES; ++t) {
        BARRIER;
        UNROLL for (int i = 0; i < ROW_CHUNKS; ++i) {
          const int line = CHUNK_LINE(i);
          float chunk[4];
          if (t == 0) {
            UNROLL for (int e = 0; e < 4; ++e) chunk[e] = scores[line][first + CHUNK_DEPTH + e] * factors[1][line];
            put_chunk(left, TILE_ROWS, line, chunk);
          }
          const Index column = MIN(first_column + t * TILE_COLUMNS + line, value_size - 1) * v_column;
          UNROLL for (int e = 0; e < 4; ++e)
            chunk[e] = first_key + first + CHUNK_DEPTH + e < end ? LOAD(v, rows[e] + column) : 0;
          put_chunk(right, TILE_COLUMNS, line, chunk);
        }
        BARRIER;
        multiply_operands(left, right, results[t]);
      }
    }
  }

  BARRIER;
  halves[0][THREAD] = poison;
  if (THREAD < TILE_ROWS) factors[0][THREAD] = last_factor(softmax, zeroed, keys);
  BARRIER;
  UNROLL for (int t = 0; t < VALUE_TILES; ++t) FOR_OWN_SUMS {
    const Index row = first_query + OWN_ROW(i);
    const int column = t * TILE_COLUMNS + OWN_COLUMN(j);
    const float result = results[t][i][j] * factors[0][OWN_ROW(i)] + halves[0][column];
    if (row < queries && first_column + column < value_size)
      STORE(out, AT(out, row, first_column + column), result);
  }
}
