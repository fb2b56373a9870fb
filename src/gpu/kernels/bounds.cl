// The lowest and highest of 0 and each group's share of `x`, leaving out NaN, as [2, groups].

#include "lines.cl"

KERNEL {
  OFFSETS;
  SHARED VALUE_OF(x) spare[THREADS];
  const int lane = THREAD, lanes = THREADS, spacing = 1;
  VALUE_OF(x) low = 0, high = 0;
  for (Index i = ELEMENT; i < element_count; i += groups * THREADS) {
    LOCATE_element(i);
    const VALUE_OF(x) value = LOAD(x, x_element);
    low = MIN(value, low);
    high = MAX(value, high);
  }
  ACROSS_LINE(spare, low, MIN);
  ACROSS_LINE(spare, high, MAX);
  if (THREAD > 0) return;
  STORE(bounds, GROUP, low);
  STORE(bounds, groups + GROUP, high);
}
