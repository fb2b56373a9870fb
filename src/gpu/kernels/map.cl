// Elementwise work. STATEMENTS is written from the graph, and loads, computes and stores one element.

#include "activations.cl"

// What storing a value in a type and loading it again would give.
#define AS(type, x) JOIN(from_, type)(JOIN(to_, type)(x))

// A float outside an integer type is treated as the reference engine's Cast does.
FUNCTION int truncated_to_int(float x) {
  return fabs(x) < 2147483648.0f ? (int)x : x > 0 ? 0x7FFFFFFF : x < 0 ? -0x7FFFFFFF - 1 : 0;
}

FUNCTION long truncated_to_long(float x) {
  const long largest = 0x7FFFFFFFFFFFFFFFL;
  return fabs(x) < 9223372036854775808.0f ? (long)x : x > 0 ? largest : x < 0 ? -largest - 1 : 0;
}

// Ties go to even before the zero point is added, and NaN gives the lowest code.
FUNCTION int nearest_code(float quotient, int zero, int lowest, int highest) {
  return (int)rint(fmin(fmax(quotient, (float)(lowest - zero)), (float)(highest - zero))) + zero;
}

KERNEL {
  OFFSETS;
  if (ELEMENT >= element_count) return;
  LOCATE_element(ELEMENT);
  STATEMENTS
}
