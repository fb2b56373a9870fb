KERNEL {
  OFFSETS;
  if (ELEMENT >= element_count) return;
  LOCATE_element(ELEMENT);
  to[to_element] = from[from_element];
}
