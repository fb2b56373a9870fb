// The reductions that need no care for rounding: COMBINE(a, b) folds the values of `y`'s type from START.

#include "lines.cl"

KERNEL {
  OFFSETS;
  SHARED VALUE_OF(y) spare[THREADS];
  FIND_LINE;
  LOCATE_line(line);
  VALUE_OF(y) result = START;
  FOR_OWN_STEPS {
    LOCATE_step(step);
    const VALUE_OF(y) value = LOAD(x, x_line + x_step);
    result = COMBINE(result, value);
  }
  ACROSS_LINE(spare, result, COMBINE);
  if (is_live && lane == 0) STORE(y, y_line, result);
}
