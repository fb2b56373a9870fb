// A product of at most MOST_ROWS rows, whose time goes into reading the right operand. A line is one of its
// columns. With `choice`, each matrix of the batch picks its right operand and bias from `choices`.

#include "lines.cl"
#include "product_parts.cl"

KERNEL {
  OFFSETS;
  SHARED SUM parts[MOST_ROWS][THREADS + 1];
  FIND_LINE;
  const Index column = line % columns;
  LOCATE_batch(line / columns);
#if HAS_choice
  const long picked = LOAD(choice, choice_batch);
  const Index chosen = picked < -choices || picked >= choices ? 0 : picked < 0 ? picked + choices : picked;
  b_batch += chosen * b_choice;
#if HAS_bias
  bias_batch += chosen * columns;
#endif
#endif
  SUM sums[MOST_ROWS];
  UNROLL for (int row = 0; row < MOST_ROWS; ++row) sums[row] = 0;
  for (Index k = lane * 4; k < depth; k += lanes * 4) {
    SUM weights[4];
    LOAD_B(weights, column, k, depth - k);
    UNROLL for (int row = 0; row < MOST_ROWS; ++row) {
      if (row >= rows) continue;
      SUM terms[4];
      LOAD_CHUNK(terms, a, a_batch + row * a_row + k * a_depth, a_depth, depth - k, A_ZERO(row));
      UNROLL for (int e = 0; e < 4; ++e) sums[row] += terms[e] * weights[e];
    }
  }
  UNROLL for (int row = 0; row < MOST_ROWS; ++row) parts[row][THREAD] = sums[row];
  BARRIER;
  for (int row = lane; is_live && row < rows; row += lanes) {
    SUM sum = 0;
    for (int i = 0; i < lanes; ++i) sum += parts[row][THREAD + (i - lane) * spacing];
    FINISH(sum, row, column);
  }
}
