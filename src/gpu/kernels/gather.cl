// Gather, GatherElements and GatherND. PICKED adds up a term for each axis that the indices address. The host
// reports an index that is out of range; here it reads the first element.

FUNCTION Index position_of(long index, Index length) {
  return index < -length || index >= length ? 0 : index < 0 ? index + length : index;
}

#define ALONG(i) position_of(LOAD(indices, indices_element + i * indices_step), length##i) * x_step##i

KERNEL {
  OFFSETS;
  if (ELEMENT >= element_count) return;
  LOCATE_element(ELEMENT);
  y[y_element] = x[x_element + PICKED];
}
