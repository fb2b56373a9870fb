// Operands are read in chunks of four elements, in one load where they are neighbours.

#ifdef __CUDACC_RTC__

template <class T>
struct alignas(4 * sizeof(T)) Chunk {
  T elements[4];
};

#define IS_WHOLE_CHUNK(pointer) ((unsigned long)(pointer) % (4 * sizeof(*(pointer))) == 0)

template <class T>
FUNCTION void read_chunk(const T* from, T* to) {
  const Chunk<T> chunk = *reinterpret_cast<const Chunk<T>*>(from);
  UNROLL for (int e = 0; e < 4; ++e) to[e] = chunk.elements[e];
}

#else

#define IS_WHOLE_CHUNK(pointer) 1
#define read_chunk(from, to) vstore4(vload4(0, from), 0, to)

#endif

// The first `count` of four elements that lie `step` apart, less `zero`, and then zeros. `count` may be any
// number.
#define LOAD_CHUNK(out, array, at, step, count, zero)                                              \
  {                                                                                                \
    const Index wanted = (count);                                                                  \
    if (wanted >= 4 && (step) == 1 && IS_WHOLE_CHUNK(array + (at))) {                              \
      STORED_OF(array) stored[4];                                                                  \
      read_chunk(array + (at), stored);                                                            \
      UNROLL for (int e = 0; e < 4; ++e) out[e] = JOIN(from_, JOIN(TYPE_, array))(stored[e]) - (zero); \
    } else {                                                                                       \
      UNROLL for (int e = 0; e < 4; ++e) out[e] = e < wanted ? LOAD(array, (at) + e * (step)) - (zero) : 0; \
    }                                                                                              \
  }
