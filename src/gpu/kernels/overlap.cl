// The end of a transposed convolution. `a` has what each input pixel gives through each tap, and each output
// element adds up those that land on it.

#include "windows.cl"

#define REACH(axis) (axis##_element + pad_##axis - tap_##axis * dilation_##axis)
#define SOURCE(axis) (REACH(axis) / stride_##axis)
#define LANDS(axis) (REACH(axis) >= 0 && REACH(axis) % stride_##axis == 0 && SOURCE(axis) < input_##axis)

KERNEL {
  OFFSETS;
  if (ELEMENT >= element_count) return;
  LOCATE_element(ELEMENT);
  float sum = 0;
  FOR_TAPS {
    if (LANDS(z) && LANDS(y) && LANDS(x))
      sum += a[a_element + SOURCE(z) * a_z + SOURCE(y) * a_y + SOURCE(x) * a_x + TAP * a_tap];
  }
#if HAS_bias
  sum += LOAD(bias, bias_element);
#endif
  STORE(out, out_element, sum);
}
