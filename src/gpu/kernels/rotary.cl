// RotaryEmbedding, with a thread for each element. The host reports a position that is out of range.

KERNEL {
  OFFSETS;
  if (ELEMENT >= element_count) return;
  LOCATE_element(ELEMENT);
  const Index own = place_element;
  float value = LOAD(x, x_element);
  if (own < 2 * pairs) {
#if HAS_positions
    const long position = LOAD(positions, token_element);
    const Index row = position < 0 || position >= cache_rows ? 0 : position;
#else
    const Index row = token_element;
#endif
    const bool is_second = is_interleaved ? own % 2 : own >= pairs;
    const Index angle = row * pairs + (is_interleaved ? own / 2 : is_second ? own - pairs : own);
    const Index apart = (is_interleaved ? 1 : pairs) * x_step;
    const float other = is_second ? LOAD(x, x_element - apart) : -LOAD(x, x_element + apart);
    value = TIMES(LOAD(cosines, angle), value) + TIMES(LOAD(sines, angle), other);
  }
  STORE(y, y_element, value);
}
