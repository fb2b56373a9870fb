// Attention for one query and `width` of the values' columns, as in decoding. Each thread scores one key of
// a block, and then sums one column over its share of that block.

#include "scores.cl"

KERNEL {
  OFFSETS;
  SHARED float spare[THREADS];
  SHARED float weights[THREADS];
  const int lane = THREAD, lanes = THREADS, spacing = 1;
  const Index slabs = DIVIDE_UP(value_size, width);
  const Index column = GROUP % slabs * width + THREAD % width;
  const Index query = GROUP / slabs % queries;
  LOCATE_head(GROUP / slabs / queries);
  const Index own_start = START_OF(query), own_end = END_OF(query);
  // A key that only another query sees has a weight of 0, which gives NaN unless its value is finite.
  Index begin = keys, end = 0;
  for (Index i = 0; i < queries; ++i) {
    begin = MIN(begin, START_OF(i));
    end = MAX(end, END_OF(i));
  }

  Softmax softmax = softmax_from(SINK_OF(query));
  float result = 0;
  for (Index first_key = begin; first_key < end; first_key += THREADS) {
    const Index key = first_key + THREAD;
    float score = -INFINITY;
    if (key >= own_start && key < own_end) {
      const Index at = KEY_AT(k, key);
      score = 0;
      for (Index term = 0; term < head_size; term += 4) {
        float of_query[4], of_key[4];
        LOAD_CHUNK(of_query, q, AT(q, query, term), q_column, head_size - term, 0);
        LOAD_CHUNK(of_key, k, at + term * k_column, k_column, head_size - term, 0);
        UNROLL for (int e = 0; e < 4; ++e) score += of_query[e] * of_key[e];
      }
      MASK(score, query, key);
    }
    float peak = larger(softmax.peak, as_peak(score));
    ACROSS_LINE(spare, peak, larger);
    float sum = weights[THREAD] = term_of(score, peak);
    ACROSS_LINE(spare, sum, PLUS);
    result *= extend(&softmax, peak, sum);
    const float share = share_of(softmax);
    const Index count = column < value_size ? MIN(THREADS, end - first_key) : 0;
    OVERLAP_LOADS for (Index i = THREAD / width; i < count; i += THREADS / width)
      result += weights[i] * share * LOAD(v, KEY_AT(v, first_key + i) + column * v_column);
  }

  BARRIER;
  spare[THREAD] = result;
  BARRIER;
  if (THREAD >= width || column >= value_size) return;
  for (Index i = THREAD + width; i < THREADS; i += width) result += spare[i];
  STORE(out, AT(out, query, column), result * last_factor(softmax, zeroed, keys));
}
