// Scales each line to a mean square of 1, after taking its mean away if IS_CENTRED. `y` may be `x`.

#include "lines.cl"
#include "long_sum.cl"

KERNEL {
  OFFSETS;
  SHARED float spare[THREADS];
  FIND_LINE;
  LOCATE_line(line);
  const float share = 1.0f / step_count;
  // Measured from the first element, a constant line has an exact mean. Halves cannot overflow.
  const float origin = 0.5f * LOAD(x, x_line);
  float peak = 0;
  float mean = 0;
  FOR_OWN_STEPS {
    LOCATE_step(step);
    const float value = LOAD(x, x_line + x_step);
    peak = fmax(peak, fabs(value));
    mean += (0.5f * value - origin) * share;
  }
  ACROSS_LINE(spare, peak, fmax);
  // A power of two under which the squares neither overflow nor vanish.
  const float unit = peak > 1e12f ? (peak > 1e24f ? 0x1p-100f : 0x1p-60f) : peak < 1e-12f ? 0x1p50f : 1;
#if IS_CENTRED
  ACROSS_LINE(spare, mean, PLUS);
  mean = (origin + mean) * (2 * unit);
#else
  mean = 0;
#endif
  LongSum distances = {0, 0};
  LongSum squares = {0, 0};
  FOR_OWN_STEPS {
    LOCATE_step(step);
    const float distance = LOAD(x, x_line + x_step) * unit - mean;
    add_term(&distances, distance);
    add_term(&squares, TIMES(distance, distance));
  }
  float variance = total_of(squares) * share;
  ACROSS_LINE(spare, variance, PLUS);
  // A float misses a large mean by more than a small variance can bear.
  float missed = 0;
#if IS_CENTRED
  missed = total_of(distances) * share;
  ACROSS_LINE(spare, missed, PLUS);
  variance = larger(variance - missed * missed, 0);
#endif
  const float floor = epsilon > 0 && unit < 1 ? fmax(epsilon * unit * unit, 1e-37f) : epsilon * unit * unit;
  const float factor = 1 / sqrt(variance + floor);
  if (!is_live) return;
  FOR_OWN_STEPS {
    LOCATE_step(step);
    float value = (LOAD(x, x_line + x_step) * unit - mean - missed) * factor;
    value *= LOAD(scale, scale_line + scale_step);
#if HAS_bias
    value += LOAD(bias, bias_line + bias_step);
#endif
    STORE(y, y_line + y_step, value);
  }
}
