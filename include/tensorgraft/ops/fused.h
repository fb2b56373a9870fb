// Written by scripts/generate_ops.py: run `make operators` rather than edit it.
#pragma once

#include "tensorgraft/builder.h"

// clang-format off
namespace tensorgraft::ops::fused {

struct CheckedLengthsOptions { std::string name{}; };
ValueRef checked_lengths(const Argument& lengths, const Argument& least, const Argument& most,
    const CheckedLengthsOptions& options = {});
struct DenseOptions { std::string activation{}; std::optional<double> alpha{}; std::optional<double> beta{};
    std::optional<int64_t> gated{}; std::optional<double> scale{};
    std::optional<int64_t> transpose_weight{}; };
ValueRef dense(const Argument& x, const Argument& w, const Argument& bias = {}, const Argument& residual = {},
    const DenseOptions& options = {});
struct ExpertsOptions { std::string activation{}; std::optional<double> alpha{}; std::optional<double> beta{};
    std::optional<double> limit{}; };
ValueRef experts(const Argument& x, const Argument& weights, const Argument& indices,
    const Argument& fc1_weights, const Argument& fc2_weights, const Argument& fc1_bias = {},
    const Argument& fc2_bias = {}, const Argument& fc3_weights = {}, const Argument& fc3_bias = {},
    const ExpertsOptions& options = {});
struct FusedAttentionOptions { std::optional<int64_t> group{}; std::optional<int64_t> keep_mode{};
    std::optional<double> scale{}; std::optional<double> softcap{};
    std::optional<int64_t> zero_masked_rows{}; };
ValueRef fused_attention(const Argument& q, const Argument& kt, const Argument& v, const Argument& mask = {},
    const Argument& row_bias = {}, const Argument& column_bias = {}, const Argument& keep = {},
    const Argument& starts = {}, const Argument& ends = {}, const Argument& sink = {},
    const FusedAttentionOptions& options = {});
struct FusedConvOptions { std::string activation{}; std::optional<double> alpha{}; std::string auto_pad{};
    std::optional<double> beta{}; std::vector<int64_t> dilations{}; std::optional<int64_t> group{};
    std::vector<int64_t> kernel_shape{}; std::vector<int64_t> pads{}; std::vector<int64_t> strides{}; };
ValueRef fused_conv(const Argument& x, const Argument& w, const Argument& bias = {},
    const Argument& residual = {}, const FusedConvOptions& options = {});
struct MoeGateOptions { std::optional<double> epsilon{}; std::optional<double> fill{};
    std::string group_score{}; std::optional<int64_t> groups{}; std::optional<int64_t> kept_groups{};
    std::optional<int64_t> normalize{}; std::optional<double> scale{}; std::string scoring{}; };
struct MoeGateResult { ValueRef weights, indices; };
MoeGateResult moe_gate(const Argument& logits, int64_t k, const Argument& bias = {},
    const MoeGateOptions& options = {});

}  // namespace tensorgraft::ops::fused
