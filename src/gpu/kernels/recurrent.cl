// One step of an RNN, a GRU or an LSTM, with a thread for each element of the state, which is
// [directions, batch, size]. `projected` is [directions, steps, batch, GATES, size], and `gates` has the
// products with the hidden state. A GRU that resets before its product runs first with ONLY_RESETS.

#include "activations.cl"

#if HAS_bias
#define INPUT_BIAS(gate) bias[(side * 2 * GATES + gate) * size + unit]
#define HIDDEN_BIAS(gate) bias[((side * 2 + 1) * GATES + gate) * size + unit]
#else
#define INPUT_BIAS(gate) 0
#define HIDDEN_BIAS(gate) 0
#endif

#if HAS_peepholes
#define PEEP(gate) peepholes[(side * 3 + gate) * size + unit] * cell[ELEMENT]
#else
#define PEEP(gate) 0
#endif

#define FROM_INPUT(gate) \
  (projected[(((side * steps + step) * batch + row) * GATES + gate) * size + unit] + INPUT_BIAS(gate))
#define FROM_HIDDEN(gate) (gates[((side * batch + row) * GATES + gate) * size + unit] + HIDDEN_BIAS(gate))
#define CLIPPED(x) clamped(x, -clip, clip)
#define GATE(gate) (FROM_INPUT(gate) + FROM_HIDDEN(gate))

KERNEL {
  OFFSETS;
  if (ELEMENT >= directions * batch * size) return;
  const Index unit = ELEMENT % size;
  const Index row = ELEMENT / size % batch;
  const Index side = ELEMENT / size / batch;
  const Index step = side == 1 || is_reversed ? steps - 1 - done : done;
#if ONLY_RESETS
  cell[ELEMENT] = FIRST(CLIPPED(GATE(1))) * hidden[ELEMENT];
#else
#if HAS_lengths
  const long length = LOAD(lengths, row);
#else
  const long length = steps;
#endif
  float result = 0;
  if (step < length) {
#if GATES == 1
    result = FIRST(CLIPPED(GATE(0)));
#elif GATES == 3
    const float update = FIRST(CLIPPED(GATE(0)));
    const float reset = resets_first ? 1 : FIRST(CLIPPED(GATE(1)));
    result = (1 - update) * SECOND(CLIPPED(FROM_INPUT(2) + reset * FROM_HIDDEN(2))) + update * hidden[ELEMENT];
#else
    const float admit = FIRST(CLIPPED(GATE(0) + PEEP(0)));
    const float keep = couples_gates ? 1 - admit : FIRST(CLIPPED(GATE(2) + PEEP(2)));
    cell[ELEMENT] = keep * cell[ELEMENT] + admit * SECOND(CLIPPED(GATE(3)));
    result = FIRST(CLIPPED(GATE(1) + PEEP(1))) * THIRD(cell[ELEMENT]);
#endif
    hidden[ELEMENT] = result;
  }
  // An empty sequence ends in zeros.
  if (length == 0) hidden[ELEMENT] = cell[ELEMENT] = 0;
#if HAS_y
  y[step * y_step + side * y_side + row * y_row + unit] = result;
#endif
#endif
}
