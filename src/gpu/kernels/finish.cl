// The epilogue of a product whose sums were left in `parts`, as [splits, batch, rows, columns].

#include "long_sum.cl"
#include "product_parts.cl"

KERNEL {
  OFFSETS;
  const Index count = batch_count * rows * columns;
  if (ELEMENT >= count) return;
  const Index column = (Unsigned)ELEMENT % columns;
  const Index row = (Unsigned)ELEMENT / columns % rows;
  LOCATE_batch((Unsigned)ELEMENT / columns / rows);
#if IS_INTEGER
  SUM sum = 0;
  for (Index split = 0; split < splits; ++split) sum += parts[split * count + ELEMENT];
#else
  LongSum terms = {0, 0};
  for (Index split = 0; split < splits; ++split) add_term(&terms, parts[split * count + ELEMENT]);
  const float sum = total_of(terms);
#endif
  FINISH(sum, row, column);
}
