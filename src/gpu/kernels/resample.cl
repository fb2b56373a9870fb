// Resamples along one axis. Position p is a weighted sum of the taps from starts[p] up to starts[p + 1].

KERNEL {
  OFFSETS;
  if (ELEMENT >= element_count) return;
  LOCATE_element(ELEMENT);
  float sum = -0.0f;
  for (long tap = starts[position_element]; tap < starts[position_element + 1]; ++tap)
    sum += weights[tap] * LOAD(x, x_element + (Index)sources[tap] * x_step);
  STORE(y, y_element, sum);
}
