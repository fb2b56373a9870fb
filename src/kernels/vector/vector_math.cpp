#include "kernels/vector/vector_math.h"

#include "kernels/simd/simd.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/vector/vector_math.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <hwy/contrib/math/math-inl.h>
#include "kernels/simd/vector-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorgraft::HWY_NAMESPACE {
namespace {

using Kind = Activation::Kind;

/// e^x over the whole range, subnormal results and overflow included.
HWY_INLINE Vector exponential(Vector x) {
  x = at_most(at_least(x, splat(-105)), splat(89));
  const Vector shift = splat(kRoundingShift);
  const Vector n = hn::Sub(hn::MulAdd(x, splat(kLog2E), shift), shift);
  // ln 2 in two parts, of which the first has so few bits that its product with n is exact.
  const Vector rest = hn::MulAdd(n, splat(2.12194440e-4F), hn::MulAdd(n, splat(-0.693359375F), x));
  const Vector mantissa =
      polynomial(rest, 1, 1, 0.499999934F, 0.166665199F, 0.0416683959F, 0.00836880084F, 0.00138144474F);
  // 2^n may lie outside the normal range, so it is applied in two halves.
  const Vector half = hn::MulAdd(n, splat(0.5F), shift);
  const Vector other = hn::Add(hn::Sub(n, hn::Sub(half, shift)), shift);
  return hn::Mul(hn::Mul(mantissa, power_of_two(half)), power_of_two(other));
}

/// x / (1 + 2^exponent), which is 0 once the power overflows.
HWY_INLINE Vector logistic(Vector x, Vector exponent) {
  return hn::Div(x, hn::Add(splat(1), exp2_bounded(at_most(exponent, splat(128)))));
}

/// The normal distribution's upper tail for `a` from 0 on, within 3e-8, and exactly 0 from 11 on. Its
/// logarithm is nearly a parabola, so a minimax fit of that serves the whole range without a division.
HWY_INLINE Vector normal_tail(Vector a) {
  return exp2_bounded(polynomial(a, -1, -1.15110748F, -0.45918186F, -0.0525936314F, 0.00722595999F,
                                 -0.000275603658F, -0.000123681182F, 2.52881177e-05F, -1.58955973e-06F));
}

HWY_INLINE Vector error_function(Vector x) {
  const Vector a = hn::Abs(x);
  const Vector near_zero = hn::Mul(a, polynomial(hn::Mul(a, a), 1.12837917F, -0.376126188F, 0.112833765F,
                                                 -0.0268346219F, 0.00511433948F, -0.000674946505F));
  const Vector tail = normal_tail(at_most(hn::Mul(a, splat(1.41421356F)), splat(9)));
  return hn::CopySignToAbs(
      hn::IfThenElse(hn::Lt(a, splat(0.75F)), near_zero, hn::MulAdd(tail, splat(-2), splat(1))), x);
}

/// Highway's functions hold only within a range. A vector with a lane outside it goes to the C library.
HWY_NOINLINE Vector by_lane(Vector x, float (*function)(float)) {
  HWY_ALIGN float lanes[kLanes];
  store(x, lanes);
  for (float& lane : lanes) lane = function(lane);
  return load(lanes);
}

HWY_INLINE bool all_within(Vector x, float low, float high) {
  return hn::AllTrue(Floats(), hn::And(hn::Ge(x, splat(low)), hn::Le(x, splat(high))));
}

HWY_INLINE Vector hard_sigmoid(Vector x, Vector slope, Vector offset) {
  return at_most(relu(hn::MulAdd(x, slope, offset)), splat(1));
}

HWY_INLINE Vector hyperbolic_tangent(Vector x) {
  // Highway would convert a NaN to an integer, which is undefined where it emulates the vectors.
  const auto is_number = hn::Eq(x, x);
  return hn::IfThenElse(is_number, hn::Tanh(Floats(), hn::IfThenElseZero(is_number, x)), x);
}

/// The tuned formula of each row of core/activation_table.inc.
template <Kind kKind>
HWY_INLINE Vector apply(Vector x, Vector alpha, Vector beta) {
  constexpr float kWidestAngle = 39000;
  if constexpr (kKind == Kind::kRelu) return relu(x);
  if constexpr (kKind == Kind::kClip) return at_most(at_least(x, alpha), beta);
  if constexpr (kKind == Kind::kLeakyRelu) return hn::IfThenElse(hn::Lt(x, splat(0)), hn::Mul(x, alpha), x);
  if constexpr (kKind == Kind::kHardSigmoid) return hard_sigmoid(x, alpha, beta);
  if constexpr (kKind == Kind::kHardSwish) return hn::Mul(x, hard_sigmoid(x, splat(1.0F / 6), splat(0.5F)));
  if constexpr (kKind == Kind::kSigmoid) return logistic(splat(1), hn::Mul(x, splat(-kLog2E)));
  if constexpr (kKind == Kind::kSwish) return logistic(x, hn::Mul(x, hn::Mul(alpha, splat(-kLog2E))));
  if constexpr (kKind == Kind::kTanh) return hyperbolic_tangent(x);
  if constexpr (kKind == Kind::kGelu) {
    // Only a positive x is bounded, so that infinity stays and minus infinity gives NaN, as in the formula.
    const Vector a = hn::Abs(at_most(x, splat(11)));
    return hn::NegMulAdd(a, normal_tail(a), at_least(x, splat(0)));
  }
  if constexpr (kKind == Kind::kGeluTanh) {
    // (1 + tanh u) / 2 is sigmoid(2u).
    constexpr float kFactor = -2 * 0.797884561F * kLog2E;
    return logistic(x, hn::Mul(x, polynomial(hn::Mul(x, x), kFactor, kFactor * 0.044715F)));
  }
  if constexpr (kKind == Kind::kElu) {
    const auto is_negative = hn::Lt(x, splat(0));
    const Vector bounded = at_least(hn::IfThenElseZero(is_negative, x), splat(-32));
    return hn::IfThenElse(is_negative, hn::Mul(alpha, hn::Expm1(Floats(), bounded)), x);
  }
  if constexpr (kKind == Kind::kSoftsign) return hn::Div(x, hn::Add(splat(1), hn::Abs(x)));
  if constexpr (kKind == Kind::kSoftplus)
    return hn::Add(relu(x), hn::Log1p(Floats(), exponential(hn::Neg(hn::Abs(x)))));
  if constexpr (kKind == Kind::kErf) return error_function(x);
  if constexpr (kKind == Kind::kExp) return exponential(x);
  if constexpr (kKind == Kind::kLog)
    return all_within(x, 2e-38F, 3e38F) ? hn::Log(Floats(), x) : by_lane(x, logf);
  if constexpr (kKind == Kind::kSin) {
    return all_within(x, -kWidestAngle, kWidestAngle) ? hn::Sin(Floats(), x) : by_lane(x, sinf);
  }
  if constexpr (kKind == Kind::kCos) {
    return all_within(x, -kWidestAngle, kWidestAngle) ? hn::Cos(Floats(), x) : by_lane(x, cosf);
  }
  if constexpr (kKind == Kind::kSqrt) return hn::Sqrt(x);
  if constexpr (kKind == Kind::kSquare) return hn::Mul(x, x);
  if constexpr (kKind == Kind::kCube) return hn::Mul(hn::Mul(x, x), x);
  if constexpr (kKind == Kind::kReciprocal) return hn::Div(splat(1), x);
  if constexpr (kKind == Kind::kNeg) return hn::Neg(x);
  if constexpr (kKind == Kind::kAbs) return hn::Abs(x);
  if constexpr (kKind == Kind::kFloor) return hn::Floor(x);
  if constexpr (kKind == Kind::kCeil) return hn::Ceil(x);
  if constexpr (kKind == Kind::kRound) return kLanes == 1 ? by_lane(x, nearbyintf) : hn::Round(x);
  if constexpr (kKind == Kind::kAffine) return hn::MulAdd(x, alpha, beta);
  if constexpr (kKind == Kind::kScaledTanh) return hn::Mul(alpha, hyperbolic_tangent(hn::Mul(x, beta)));
  if constexpr (kKind == Kind::kThreshold) return hn::IfThenZeroElse(hn::Lt(x, alpha), x);
  return x;
}

template <Kind kKind>
HWY_NOINLINE void map_rows(const Activation& f, const float* in, float* out, int64_t rows, int64_t columns,
                           int64_t stride) {
  const Vector alpha = splat(f.alpha);
  const Vector beta = splat(f.beta);
  // Two vectors at a time: each function is one long chain of dependent operations.
  const int64_t paired = columns / (2 * kLanes) * (2 * kLanes);
  for (int64_t row = 0; row < rows; ++row, in += stride, out += stride) {
    for (int64_t i = 0; i < paired; i += 2 * kLanes) {
      const Vector first = apply<kKind>(load(in + i), alpha, beta);
      const Vector second = apply<kKind>(load(in + i + kLanes), alpha, beta);
      store(first, out + i);
      store(second, out + i + kLanes);
    }
    for (int64_t i = paired; i < columns; i += kLanes) {
      const bool whole = i + kLanes <= columns;
      const Vector y = apply<kKind>(whole ? load(in + i) : load_first(in + i, columns - i, 1), alpha, beta);
      whole ? store(y, out + i) : store_first(y, out + i, columns - i);
    }
  }
}

template <Arithmetic kOp>
HWY_INLINE Vector calculate(Vector a, Vector b) {
  if constexpr (kOp == Arithmetic::kAdd) return hn::Add(a, b);
  if constexpr (kOp == Arithmetic::kSub) return hn::Sub(a, b);
  if constexpr (kOp == Arithmetic::kMul) return hn::Mul(a, b);
  if constexpr (kOp == Arithmetic::kDiv) return hn::Div(a, b);
  if constexpr (kOp == Arithmetic::kMin) return hn::IfThenElse(hn::Eq(b, b), at_most(a, b), b);
  if constexpr (kOp == Arithmetic::kMax) return hn::IfThenElse(hn::Eq(b, b), at_least(a, b), b);
  return hn::IfThenElse(hn::Lt(a, splat(0)), hn::Mul(a, b), a);
}

template <Arithmetic kOp>
HWY_NOINLINE void combine_as(FloatRun a, FloatRun b, float* out, int64_t count) {
  // A repeated operand is a vector in memory that is read again and again, so one loop serves every case.
  HWY_ALIGN float repeated[2][kLanes];
  store(splat(*a.data), repeated[0]);
  store(splat(*b.data), repeated[1]);
  const float* x = a.repeated ? repeated[0] : a.data;
  const float* y = b.repeated ? repeated[1] : b.data;
  const int64_t x_step = a.repeated ? 0 : kLanes;
  const int64_t y_step = b.repeated ? 0 : kLanes;
#pragma GCC unroll 2
  for (; count >= kLanes; count -= kLanes, x += x_step, y += y_step, out += kLanes) {
    store(calculate<kOp>(load(x), load(y)), out);
  }
  if (count > 0) store_first(calculate<kOp>(load_first(x, count), load_first(y, count, 1)), out, count);
}

}  // namespace

void map_leaf(const Activation& f, const float* in, float* out, int64_t rows, int64_t columns,
              int64_t stride) {
  static constexpr decltype(&map_rows<Kind::kRelu>) kByKind[] = {
#define ROW(kind, ...) map_rows<Kind::kind>,
#include "core/activation_table.inc"
#undef ROW
  };
  kByKind[static_cast<size_t>(f.kind)](f, in, out, rows, columns, stride);
}

void combine_leaf(Arithmetic op, FloatRun a, FloatRun b, float* out, int64_t count) {
  switch (op) {
    case Arithmetic::kAdd:
      return combine_as<Arithmetic::kAdd>(a, b, out, count);
    case Arithmetic::kSub:
      return combine_as<Arithmetic::kSub>(a, b, out, count);
    case Arithmetic::kMul:
      return combine_as<Arithmetic::kMul>(a, b, out, count);
    case Arithmetic::kDiv:
      return combine_as<Arithmetic::kDiv>(a, b, out, count);
    case Arithmetic::kMin:
      return combine_as<Arithmetic::kMin>(a, b, out, count);
    case Arithmetic::kMax:
      return combine_as<Arithmetic::kMax>(a, b, out, count);
    case Arithmetic::kPRelu:
      return combine_as<Arithmetic::kPRelu>(a, b, out, count);
  }
}

}  // namespace tensorgraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorgraft {

void activate(const Activation& f, const float* in, float* out, int64_t count) {
  TENSORGRAFT_DISPATCH(map_leaf)(f, in, out, 1, count, 0);
}

void activate_rows(const Activation& f, float* data, int64_t rows, int64_t columns, int64_t stride) {
  if (f.kind == Activation::Kind::kIdentity) return;
  if (stride == columns) return activate(f, data, data, rows * columns);
  TENSORGRAFT_DISPATCH(map_leaf)(f, data, data, rows, columns, stride);
}

void combine(Arithmetic op, FloatRun a, FloatRun b, float* out, int64_t count) {
  if (count > 0) TENSORGRAFT_DISPATCH(combine_leaf)(op, a, b, out, count);
}

}  // namespace tensorgraft
#endif
