// Gather and GatherElements. The host reports an index that is out of range; here it reads the first element.

KERNEL {
  OFFSETS;
  if (ELEMENT >= element_count) return;
  LOCATE_element(ELEMENT);
  const long index = LOAD(indices, indices_element);
  const Index position = index < -length || index >= length ? 0 : index < 0 ? index + length : index;
  y[y_element] = x[x_element + position * x_step];
}
