// A function for each row of core/activation_table.inc.

FUNCTION float clamped(float x, float low, float high) { return x < low ? low : x > high ? high : x; }

FUNCTION float logistic(float x) {
  const float small = exp(-fabs(x));
  return (x < 0 ? small : 1.0f) / (1 + small);
}

#define ACTIVATION(kind, formula) \
  FUNCTION float apply_##kind(float x, float alpha, float beta) { return formula; }

ACTIVATION(kIdentity, x)
ACTIVATION(kRelu, x < 0 ? 0 : x)
ACTIVATION(kClip, clamped(x, alpha, beta))
ACTIVATION(kLeakyRelu, x < 0 ? alpha * x : x)
ACTIVATION(kHardSigmoid, clamped(alpha * x + beta, 0, 1))
ACTIVATION(kHardSwish, x * clamped((x + 3) * (1.0f / 6), 0, 1))
ACTIVATION(kSigmoid, logistic(x))
ACTIVATION(kSwish, x * logistic(alpha * x))
ACTIVATION(kTanh, tanh(x))
ACTIVATION(kGelu, x * (0.5f * erfc(x * -0.70710678f)))
// The factor is the root of 8 / pi.
ACTIVATION(kGeluTanh, x * logistic(1.59576912f * x * (1 + 0.044715f * x * x)))
ACTIVATION(kElu, x < 0 ? alpha * expm1(x) : x)
ACTIVATION(kSoftsign, x / (1 + fabs(x)))
ACTIVATION(kSoftplus, (x < 0 ? 0 : x) + log1p(exp(-fabs(x))))
ACTIVATION(kErf, erf(x))
ACTIVATION(kExp, exp(x))
ACTIVATION(kLog, log(x))
ACTIVATION(kSin, sin(x))
ACTIVATION(kCos, cos(x))
ACTIVATION(kSqrt, sqrt(x))
ACTIVATION(kSquare, TIMES(x, x))
ACTIVATION(kCube, TIMES(x * x, x))
ACTIVATION(kReciprocal, 1 / x)
ACTIVATION(kNeg, -x)
ACTIVATION(kAbs, fabs(x))
ACTIVATION(kFloor, floor(x))
ACTIVATION(kCeil, ceil(x))
ACTIVATION(kRound, rint(x))
ACTIVATION(kAffine, alpha * x + beta)
ACTIVATION(kScaledTanh, alpha * tanh(beta * x))
ACTIVATION(kThreshold, x < alpha ? 0 : x)
