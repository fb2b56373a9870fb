// Softmax, or with IS_LOG its logarithm. `y` may be `x`.

#include "lines.cl"
#include "long_sum.cl"

KERNEL {
  OFFSETS;
  SHARED float spare[THREADS];
  FIND_LINE;
  LOCATE_line(line);
  float peak = -INFINITY;
  FOR_OWN_STEPS {
    LOCATE_step(step);
    peak = larger(peak, LOAD(x, x_line + x_step));
  }
  ACROSS_LINE(spare, peak, larger);
  // The peak's own term is 1. Counting it apart keeps a log-probability close to 0 from rounding to 0.
  LongSum sum = {0, 0};
  float peaks = 0;
  FOR_OWN_STEPS {
    LOCATE_step(step);
    const float shifted = LOAD(x, x_line + x_step) - peak;
    const bool is_peak = IS_LOG && shifted == 0;
    peaks += is_peak;
    add_term(&sum, is_peak ? 0 : exp(shifted));
  }
  float total = total_of(sum);
  ACROSS_LINE(spare, total, PLUS);
#if IS_LOG
  ACROSS_LINE(spare, peaks, PLUS);
  total = log1p(total + (peaks - 1));
#endif
  // A thread that repeats the last line has made its last read before the barriers above.
  if (!is_live) return;
  FOR_OWN_STEPS {
    LOCATE_step(step);
    const float shifted = LOAD(x, x_line + x_step) - peak;
    STORE(y, y_line + y_step, IS_LOG ? shifted - total : exp(shifted) / total);
  }
}
