// MaxPool, or AveragePool.

#include "long_sum.cl"
#include "windows.cl"

#define IS_PADDED(axis) (READ(axis) < input_##axis + end_pad_##axis)

KERNEL {
  OFFSETS;
  if (ELEMENT >= element_count) return;
  LOCATE_element(ELEMENT);
#if IS_MAX
  float peak = -INFINITY;
  FOR_TAPS {
    if (IS_INSIDE) peak = larger(peak, LOAD(a, a_element + PIXEL));
  }
  STORE(out, out_element, peak);
#else
  LongSum sum = {0, 0};
  // The same terms made smaller, in case those overflow.
  float small = 0;
  Index count = 0;
  FOR_TAPS {
    const float term = IS_INSIDE ? LOAD(a, a_element + PIXEL) : 0;
    add_term(&sum, term);
    small += term * 0x1p-40f;
    count += counts_padding ? IS_PADDED(z) && IS_PADDED(y) && IS_PADDED(x) : IS_INSIDE;
  }
  STORE(out, out_element, IS_FINITE(sum.total) ? total_of(sum) / count : small / count * 0x1p40f);
#endif
}
