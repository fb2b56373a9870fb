// The functions of one float that steps apply as data. A row has the kind; the formula, in the doubles `x`,
// `alpha` and `beta`; and then any of these:
//
//   .op           the standard operator that computes it
//   .name         what a fused operator's `activation` calls it. Files hold these names, so none may change.
//                 A row without one is not fused into a product.
//   .parameters   1 if it takes alpha, 2 if beta too. They are the operator's attributes, or Clip's bounds.
//   .approximate  the operator's attribute of that name
//   .exponent     the operator's second input

ROW(kIdentity,    x,                                         .name = "identity")
ROW(kRelu,        x < 0 ? 0 : x,                             .op = "Relu", .name = "relu")
ROW(kClip,        clipped(x, alpha, beta),                   .op = "Clip", .name = "clip", .parameters = 2)
ROW(kLeakyRelu,   x < 0 ? alpha * x : x,                     .op = "LeakyRelu", .name = "leaky_relu", .parameters = 1)
ROW(kHardSigmoid, clipped(alpha * x + beta, 0, 1),           .op = "HardSigmoid", .name = "hard_sigmoid", .parameters = 2)
ROW(kHardSwish,   x * clipped(x / 6 + 0.5, 0, 1),            .op = "HardSwish", .name = "hard_swish")
ROW(kSigmoid,     sigmoid(x),                                .op = "Sigmoid", .name = "sigmoid")
ROW(kSwish,       x * sigmoid(alpha * x),                    .op = "Swish", .name = "swish", .parameters = 1)
ROW(kTanh,        std::tanh(x),                              .op = "Tanh", .name = "tanh")
ROW(kGelu,        x * std::erfc(-x / std::sqrt(2)) / 2,      .op = "Gelu", .name = "gelu", .approximate = "none")
ROW(kGeluTanh,    x * sigmoid(std::sqrt(8 / std::numbers::pi) * (x + 0.044715 * x * x * x)),
                                                             .op = "Gelu", .name = "gelu_tanh", .approximate = "tanh")
ROW(kElu,         x < 0 ? alpha * std::expm1(x) : x,         .op = "Elu", .parameters = 1)
ROW(kSoftsign,    x / (1 + std::abs(x)),                     .op = "Softsign")
ROW(kSoftplus,    std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))), .op = "Softplus")
ROW(kErf,         std::erf(x),                               .op = "Erf")
ROW(kExp,         std::exp(x),                               .op = "Exp")
ROW(kLog,         std::log(x),                               .op = "Log")
ROW(kSin,         std::sin(x),                               .op = "Sin")
ROW(kCos,         std::cos(x),                               .op = "Cos")
ROW(kSqrt,        std::sqrt(x),                              .op = "Sqrt")
ROW(kSquare,      x * x,                                     .op = "Pow", .exponent = 2)
ROW(kCube,        x * x * x,                                 .op = "Pow", .exponent = 3)
ROW(kReciprocal,  1 / x,                                     .op = "Reciprocal")
ROW(kNeg,         -x,                                        .op = "Neg")
ROW(kAbs,         std::abs(x),                               .op = "Abs")
ROW(kFloor,       std::floor(x),                             .op = "Floor")
ROW(kCeil,        std::ceil(x),                              .op = "Ceil")
ROW(kRound,       std::nearbyint(x),                         .op = "Round")
// Only the gates of recurrent operators have these. Unlike ThresholdedRelu, the last keeps an x equal to alpha.
ROW(kAffine,      alpha * x + beta,                          .parameters = 2)
ROW(kScaledTanh,  alpha * std::tanh(beta * x),               .parameters = 2)
ROW(kThreshold,   x < alpha ? 0 : x,                         .parameters = 1)
