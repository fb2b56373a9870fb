// What both kernels of attention share. Each array has an offset name_head, and strides name_row and
// name_column. Keys and values have a row for each key, and may lie in pieces.

#include "chunks.cl"
#include "lines.cl"

#define AT(name, row, column) (name##_head + (row)*name##_row + (column)*name##_column)

#if HAS_k_pieces
#define KEY_AT(name, key)                                                                         \
  (name##_head + (Index)name##_pieces[name##_pieces_head + (key) / piece_length] * name##_piece + \
   (key) % piece_length * name##_row)
#else
#define KEY_AT(name, key) (name##_head + (key)*name##_row)
#endif

FUNCTION Index within(long position, Index keys) { return position < 0 ? 0 : position > keys ? keys : position; }

#if HAS_starts
#define START_OF(query) within(starts[AT(starts, query, 0)], keys)
#else
#define START_OF(query) 0
#endif

#if HAS_ends
#define END_OF(query) within(ends[AT(ends, query, 0)], keys)
#else
#define END_OF(query) keys
#endif

#if HAS_sink
#define SINK_OF(query) LOAD(sink, AT(sink, query, 0))
#else
#define SINK_OF(query) -INFINITY
#endif

#if HAS_keep
#define IS_DROPPED(mode, query, key) (keep_mode == mode && !keep[AT(keep, query, key)])
#else
#define IS_DROPPED(mode, query, key) false
#endif

#if HAS_coarse
#define GRID_BIAS(query, key) \
  (LOAD(coarse, AT(coarse, query, (key) / grid_width)) + LOAD(fine, AT(fine, query, (key) % grid_width)))
#else
#define GRID_BIAS(query, key) 0
#endif

#if HAS_mask
#define ADDEND(query, key) (LOAD(mask, AT(mask, query, key)) + GRID_BIAS(query, key))
#else
#define ADDEND(query, key) GRID_BIAS(query, key)
#endif

// Turns a product into the score of a key that is within its query's range.
#define MASK(score, query, key)                                \
  {                                                            \
    score = TIMES(score, scale);                               \
    if (softcap != 0) score = softcap * tanh(score / softcap); \
    if (IS_DROPPED(2, query, key)) score = 0;                  \
    score += ADDEND(query, key);                               \
    if (IS_DROPPED(1, query, key)) score += -INFINITY;         \
    if (IS_DROPPED(0, query, key)) score = -INFINITY;          \
  }

// A softmax so far. The weights are kept normalised, so their sum with the values cannot overflow.
typedef struct {
  float peak;   // NaN once the row's weights are.
  float total;  // Of exp(score - peak).
} Softmax;

FUNCTION float as_peak(float score) { return score == INFINITY ? NAN : score; }

FUNCTION Softmax softmax_from(float sink) {
  const Softmax start = {as_peak(sink), IS_FINITE(sink) ? 1.0f : 0.0f};
  return start;
}

FUNCTION float term_of(float score, float peak) { return IS_FINITE(peak) ? exp(score - peak) : 0; }

// Takes in a block whose terms under the new peak add up to `sum`. Returns the factor for the earlier weights.
FUNCTION float extend(Softmax* softmax, float peak, float sum) {
  const float earlier = softmax->total * term_of(softmax->peak, peak);
  softmax->peak = peak;
  softmax->total = earlier + sum;
  return softmax->total > 0 ? earlier / softmax->total : 1;
}

FUNCTION float share_of(Softmax softmax) { return softmax.total > 0 ? 1 / softmax.total : 0; }

// 1, or what a row without weights multiplies its result by: NaN, or 0 as `zeroed` asks.
FUNCTION float last_factor(Softmax softmax, Index zeroed, Index keys) {
  if (IS_FINITE(softmax.peak)) return 1;
  return keys == 0 || zeroed == 1 || (zeroed == 2 && softmax.peak == -INFINITY) ? 0 : NAN;
}
