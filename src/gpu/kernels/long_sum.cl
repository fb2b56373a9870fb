// A sum of floats that does not drift however many terms it has, as it keeps what each addition lost.

typedef struct {
  float total;
  float lost;
} LongSum;

FUNCTION void add_term(LongSum* sum, float x) {
  const float total = sum->total + x;
  const float taken = total - sum->total;
  sum->lost += (sum->total - (total - taken)) + (x - taken);
  sum->total = total;
}

FUNCTION float total_of(LongSum sum) { return IS_FINITE(sum.lost) ? sum.total + sum.lost : sum.total; }
