// The `count` best of each line, in order, for TopK, ArgMax and ArgMin. Each pass finds the best that comes
// after the last one's.

#include "lines.cl"
#include "order.cl"

KERNEL {
  OFFSETS;
  SHARED unsigned long spare[THREADS];
  FIND_LINE;
  LOCATE_line(line);
  unsigned long last = 0;
  for (Index rank = 0; rank < count; ++rank) {
    // An element's order, and then its position.
    unsigned long best = 0;
    for (Index i = lane; i < length; i += lanes) {
      const VALUE_OF(x) value = LOAD(x, x_line + i * x_step);
      unsigned order = IS_FLOAT ? order_of(value) : (unsigned)value ^ 0x80000000u;
      if (!takes_largest && !(nan_wins && value != value)) order = ~order;
      const unsigned long key = (unsigned long)order << 32 | (unsigned)(takes_last ? i : ~i);
      if (rank == 0 || key < last) best = MAX(best, key);
    }
    ACROSS_LINE(spare, best, MAX);
    last = best;
    const Index chosen = takes_last ? (unsigned)best : ~(unsigned)best;
    if (is_live && lane == 0) {
#if HAS_indices
      indices[indices_line + rank * indices_step] = chosen;
#endif
#if HAS_values
      values[values_line + rank * values_step] = x[x_line + chosen * x_step];
#endif
    }
  }
}
