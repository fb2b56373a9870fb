// For kernels with a thread for each element of an image, whose position the walkers z, y and x give.

#define FOR_TAPS                                     \
  for (Index tap_z = 0; tap_z < kernel_z; ++tap_z)   \
    for (Index tap_y = 0; tap_y < kernel_y; ++tap_y) \
      for (Index tap_x = 0; tap_x < kernel_x; ++tap_x)

#define TAP ((tap_z * kernel_y + tap_y) * kernel_x + tap_x)
// Where in the input the tap reads.
#define READ(axis) (axis##_element * stride_##axis + tap_##axis * dilation_##axis - pad_##axis)
#define IS_WITHIN(axis) ((Unsigned)READ(axis) < input_##axis)
#define IS_INSIDE (IS_WITHIN(z) && IS_WITHIN(y) && IS_WITHIN(x))
#define PIXEL (READ(z) * a_z + READ(y) * a_y + READ(x) * a_x)
