// An integer that sorts as a float does, with both zeros equal and NaN above all.
FUNCTION unsigned order_of(float x) {
  const unsigned bits = x == 0 ? 0 : as_uint(x);
  return x != x ? 0xFFFFFFFFu : bits >> 31 ? ~bits : bits | 0x80000000u;
}
