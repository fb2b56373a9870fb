// For kernels in which `lanes` threads share each of `line_count` lines. A line's threads are `spacing` apart:
// next to each other if its elements are, and otherwise interleaved with those of the neighbouring lines.

// A thread beyond the last line repeats it, so that it reaches every barrier, and must store nothing.
#define FIND_LINE                                                                                    \
  const int lane = THREAD / spacing % lanes;                                                         \
  const Index asked = GROUP * (THREADS / lanes) + (spacing == 1 ? THREAD / lanes : THREAD % spacing); \
  const bool is_live = asked < line_count;                                                           \
  const Index line = MIN(asked, line_count - 1)

// Gives each of a line's threads the combination of their values. `spare` is shared, with THREADS elements.
#define ACROSS_LINE(spare, value, combine)                                                               \
  {                                                                                                      \
    const int leader = THREAD - lane * spacing;                                                          \
    BARRIER;                                                                                             \
    spare[THREAD] = value;                                                                               \
    BARRIER;                                                                                             \
    if (lane < 16) {                                                                                     \
      for (int k = lane + 16; k < lanes; k += 16) value = combine(value, spare[leader + k * spacing]);   \
      spare[THREAD] = value;                                                                             \
    }                                                                                                    \
    BARRIER;                                                                                             \
    value = spare[leader];                                                                               \
    for (int k = 1; k < MIN(lanes, 16); ++k) value = combine(value, spare[leader + k * spacing]);        \
  }

#define PLUS(a, b) ((a) + (b))

// Each element of the line that is this thread's, by the nest `step`.
#define FOR_OWN_STEPS for (Index step = lane; step < step_count; step += lanes)
