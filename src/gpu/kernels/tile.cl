// A tile of a product, which 128 threads make together from operands in shared memory, DEPTH_STEP terms at a
// time. Each thread keeps OWN_ROWS by OWN_COLUMNS sums. Products, convolutions and attention are written over
// this file, which is all that knows of tensor cores.

#define TILE_ROWS (16 * OWN_ROWS)
#define TILE_COLUMNS 64
#define OWN_COLUMNS 8

// A thread's part in filling an operand: one chunk, from CHUNK_DEPTH on, in each of some lines.
#define CHUNK_DEPTH (THREAD % (DEPTH_STEP / 4) * 4)
#define LINES_AT_ONCE (THREADS * 4 / DEPTH_STEP)
#define CHUNK_LINE(i) ((i)*LINES_AT_ONCE + THREAD / (DEPTH_STEP / 4))
#define ROW_CHUNKS (TILE_ROWS / LINES_AT_ONCE)
#define COLUMN_CHUNKS (TILE_COLUMNS / LINES_AT_ONCE)

#define FOR_OWN_SUMS                                       \
  UNROLL_FOR_REGISTERS for (int i = 0; i < OWN_ROWS; ++i) \
  UNROLL_FOR_REGISTERS for (int j = 0; j < OWN_COLUMNS; ++j)

#ifndef TENSOR_TYPE

#define DEPTH_STEP 16
// An operand lies with its lines side by side, so that a thread reads four in one load.
typedef SUM Cell;
#define OPERAND_CELLS(lines) (DEPTH_STEP * ((lines) + 4))
#define EXCHANGE_CELLS 0
#define OWN_ROW(i) (THREAD / 8 * OWN_ROWS + (i))
#define OWN_COLUMN(j) ((j) / 4 * 32 + THREAD % 8 * 4 + (j) % 4)

FUNCTION void put_chunk(IN_SHARED Cell* operand, int lines, int line, const SUM* chunk) {
  UNROLL for (int e = 0; e < 4; ++e) operand[(CHUNK_DEPTH + e) * (lines + 4) + line] = chunk[e];
}

FUNCTION void multiply_operands(IN_SHARED Cell* left, IN_SHARED Cell* right, SUM sums[OWN_ROWS][OWN_COLUMNS]) {
  UNROLL_FOR_REGISTERS for (int k = 0; k < DEPTH_STEP; ++k) {
    SUM columns[OWN_COLUMNS];
    UNROLL for (int j = 0; j < OWN_COLUMNS; ++j) columns[j] = right[k * (TILE_COLUMNS + 4) + OWN_COLUMN(j)];
    UNROLL for (int i = 0; i < OWN_ROWS; ++i) {
      const SUM row = left[k * (TILE_ROWS + 4) + OWN_ROW(i)];
      UNROLL for (int j = 0; j < OWN_COLUMNS; ++j) sums[i][j] += row * columns[j];
    }
  }
}

#else

#define DEPTH_STEP 32
// Two 16-bit terms. With four spare in each line, a warp's 8 lines by 4 cells fall in 32 different banks.
typedef unsigned Cell;
#define LINE_CELLS (DEPTH_STEP / 2 + 4)
#define OPERAND_CELLS(lines) ((lines)*LINE_CELLS)
// The four warps each take a quarter of the tile, as blocks of 16 by 8 in the layout of PTX's mma.m16n8k16.
#define QUAD (THREAD % 32 / 4)
#define WARP_LEFT (THREAD / 32 % 2 * 32)
#define OWN_ROW(i) (THREAD / 64 * (TILE_ROWS / 2) + (i)*8 + QUAD)
#define OWN_COLUMN(j) (WARP_LEFT + (j) / 2 * 8 + THREAD % 4 * 2 + (j) % 2)

FUNCTION void put_chunk(IN_SHARED Cell* operand, int lines, int line, const float* chunk) {
  UNROLL for (int e = 0; e < 4; e += 2) {
    operand[line * LINE_CELLS + (CHUNK_DEPTH + e) / 2] =
        JOIN(to_, TENSOR_TYPE)(chunk[e]) | (Cell)JOIN(to_, TENSOR_TYPE)(chunk[e + 1]) << 16;
  }
}

// A thread's registers for 16 terms: for each of its rows and each of its blocks of columns, terms
// 2 * (THREAD % 4) and the next, and then the two that are 8 further on.
typedef struct {
  Cell rows[OWN_ROWS][2];
  Cell columns[OWN_COLUMNS / 2][2];
} Fragments;

#ifdef __CUDACC_RTC__

#define EXCHANGE_CELLS 0
#define MMA_TYPES_float16 ".row.col.f32.f16.f16.f32"
#define MMA_TYPES_bfloat16 ".row.col.f32.bf16.bf16.f32"
#define MMA_SUMS "+f"(sums[i][j]), "+f"(sums[i][j + 1]), "+f"(sums[i + 1][j]), "+f"(sums[i + 1][j + 1])

FUNCTION void multiply_fragments(Fragments f, Cell* exchange, float sums[OWN_ROWS][OWN_COLUMNS]) {
  UNROLL for (int i = 0; i < OWN_ROWS; i += 2) {
    UNROLL for (int j = 0; j < OWN_COLUMNS; j += 2) {
#if __CUDA_ARCH__ >= 800
      asm volatile("mma.sync.aligned.m16n8k16" JOIN(MMA_TYPES_, TENSOR_TYPE)
                   " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                   : MMA_SUMS
                   : "r"(f.rows[i][0]), "r"(f.rows[i + 1][0]), "r"(f.rows[i][1]), "r"(f.rows[i + 1][1]),
                     "r"(f.columns[j / 2][0]), "r"(f.columns[j / 2][1]));
#else
      UNROLL for (int part = 0; part < 2; ++part) {
        asm volatile("mma.sync.aligned.m16n8k8" JOIN(MMA_TYPES_, TENSOR_TYPE)
                     " {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                     : MMA_SUMS
                     : "r"(f.rows[i][part]), "r"(f.rows[i + 1][part]), "r"(f.columns[j / 2][part]));
      }
#endif
    }
  }
}

#else

// What the instruction does, from the registers of the warp's other threads.
#define EXCHANGE_CELLS (THREADS * sizeof(Fragments) / sizeof(Cell))

FUNCTION void multiply_fragments(Fragments f, IN_SHARED Cell* exchange, float sums[OWN_ROWS][OWN_COLUMNS]) {
  IN_SHARED Fragments* warp = (IN_SHARED Fragments*)exchange + THREAD / 32 * 32;
  BARRIER;
  warp[THREAD % 32] = f;
  BARRIER;
  FOR_OWN_SUMS {
    for (int k = 0; k < 16; ++k) {
      const Cell row = warp[QUAD * 4 + k % 8 / 2].rows[i][k / 8];
      const Cell column = warp[(THREAD % 4 * 2 + j % 2) * 4 + k % 8 / 2].columns[j / 2][k / 8];
      sums[i][j] += JOIN(from_, TENSOR_TYPE)(row >> k % 2 * 16) * JOIN(from_, TENSOR_TYPE)(column >> k % 2 * 16);
    }
  }
}

#endif

FUNCTION void multiply_operands(IN_SHARED Cell* left, IN_SHARED Cell* right, float sums[OWN_ROWS][OWN_COLUMNS]) {
  UNROLL for (int first = 0; first < DEPTH_STEP / 2; first += 8) {
    Fragments f;
    UNROLL for (int part = 0; part < 2; ++part) {
      const int cell = first + part * 4 + THREAD % 4;
      UNROLL for (int i = 0; i < OWN_ROWS; ++i) f.rows[i][part] = left[OWN_ROW(i) * LINE_CELLS + cell];
      UNROLL for (int j = 0; j < OWN_COLUMNS / 2; ++j)
        f.columns[j][part] = right[(WARP_LEFT + j * 8 + QUAD) * LINE_CELLS + cell];
    }
    multiply_fragments(f, right + OPERAND_CELLS(TILE_COLUMNS), sums);
  }
}

#endif

#define DECLARE_OPERANDS                       \
  SHARED Cell left[OPERAND_CELLS(TILE_ROWS)]; \
  SHARED Cell right[OPERAND_CELLS(TILE_COLUMNS) + EXCHANGE_CELLS]
