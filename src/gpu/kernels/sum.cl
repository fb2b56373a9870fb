// The reductions of floats that add up TERM(x), of degree DEGREE in x, and give RESULT(total, unit), where
// `unit` is the power of two that each x was multiplied by.

#include "lines.cl"
#include "long_sum.cl"

KERNEL {
  OFFSETS;
  SHARED float spare[THREADS];
  FIND_LINE;
  LOCATE_line(line);
  float peak = 0;
  LongSum sum = {0, 0};
  FOR_OWN_STEPS {
    LOCATE_step(step);
    const float value = LOAD(x, x_line + x_step);
    peak = fmax(peak, fabs(value));
    add_term(&sum, TERM(value));
  }
  ACROSS_LINE(spare, peak, fmax);
  // Seldom, the terms or their sum leave the range of a float on the way to a result that is within it.
  const float unit = peak > (DEGREE == 1 ? 1e28f : 1e14f) ? 0x1p-80f : DEGREE == 2 && peak < 1e-14f ? 0x1p80f : 1;
  if (unit != 1) {
    sum.total = sum.lost = 0;
    FOR_OWN_STEPS {
      LOCATE_step(step);
      const float value = LOAD(x, x_line + x_step) * unit;
      add_term(&sum, TERM(value));
    }
  }
  float total = total_of(sum);
  ACROSS_LINE(spare, total, PLUS);
  if (is_live && lane == 0) STORE(y, y_line, RESULT(total, unit));
}
