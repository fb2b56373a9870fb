#pragma once

namespace tensorgraft {

/// A function of one float, as data.
struct Activation {
  enum class Kind {
    kIdentity,
    kRelu,
    kClip,         ///< Between alpha and beta.
    kLeakyRelu,    ///< With slope alpha.
    kHardSigmoid,  ///< alpha * x + beta, clipped to [0, 1].
    kHardSwish,
    kSigmoid,
    kSwish,  ///< x * sigmoid(alpha * x).
    kTanh,
    kGelu,
    kGeluTanh,
    kErf,
    kExp,
    kLog,
    kSin,
    kCos,
    kSqrt,
    kSquare,
    kCube,
    kReciprocal,
    kNeg,
    kAbs,
    kFloor,
    kCeil,
    kRound,
  };

  Kind kind = Kind::kIdentity;
  float alpha = 0;
  float beta = 0;
};

}  // namespace tensorgraft
