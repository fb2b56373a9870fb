// AppendToCache. The host reports a start that is out of range. In place, there is a thread for each element
// that is added, and `to` is a State's pool; otherwise there is one for each element of the result.

KERNEL {
  OFFSETS;
  if (ELEMENT >= element_count) return;
  LOCATE_element(ELEMENT);
#if HAS_starts
  const long given = starts[row_element * starts_step];
#else
  const long given = before;
#endif
  if (given < 0 || given > length - count) return;
  const Index start = given;
#if IS_IN_PLACE
  const Index position = start + entry_element;
  Index piece = 0;
#if HAS_table
  // What a row already holds may be another's too, so a model that goes back over it is not obeyed.
  if (position < table[row_element * (width + 1) + width]) return;
  piece = table[row_element * (width + 1) + position / piece_length];
#endif
  to[piece * to_piece + to_element + position % piece_length * to_step] =
      added[added_element + entry_element * added_step];
#else
  const Index position = entry_element;
  to[to_element + position * to_step] =
      position < MIN(start, before)                  ? past[past_element + position * past_step]
      : position >= start && position < start + count ? added[added_element + (position - start) * added_step]
                                                      : 0;
#endif
}
