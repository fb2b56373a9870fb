// A convolution with so few outputs in each group that a tile would be all but empty.

#include "product_parts.cl"
#include "windows.cl"

KERNEL {
  OFFSETS;
  if (ELEMENT >= element_count) return;
  LOCATE_element(ELEMENT);
  const Index out_batch = out_element, out_row = 0, out_column = 0;
#if HAS_bias
  const Index bias_batch = bias_element, bias_column = 0;
#endif
#if HAS_residual
  const Index residual_batch = residual_element, residual_row = 0, residual_column = 0;
#endif
#if HAS_a_zero
  const Index a_zero_batch = 0, a_zero_row = 0;
#endif
#if HAS_b_zero
  const Index b_zero_batch = b_zero_element, b_zero_column = 0;
#endif
  SUM sum = 0;
  FOR_TAPS {
    const bool is_inside = IS_INSIDE;
    const Index pixel = is_inside ? a_element + PIXEL : 0;
    for (Index channel = 0; channel < channels; ++channel) {
      const SUM term = is_inside ? LOAD(a, pixel + channel * a_depth) - A_ZERO(0) : 0;
      sum += term * (LOAD(b, b_element + TAP * b_tap + channel * b_depth) - B_ZERO(0));
    }
  }
  FINISH(sum, 0, 0);
}
