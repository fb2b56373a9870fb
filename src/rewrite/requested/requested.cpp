#include "rewrite/requested/requested.h"

#include <array>
#include <charconv>

#include "core/fail.h"
#include "rewrite/requested/requested_rules.h"

namespace tensorgraft {
namespace {

struct RequestedPass {
  std::string_view name;
  Rules (*plain)() = nullptr;
  Rules (*limited)(int64_t) = nullptr;
  int64_t limit = 0;
};

/// The limits are those that suit Ascend's processors.
constexpr std::array<RequestedPass, 19> kRequestedPasses = {{
    {"merge_slices", requested::merge_slices},
    {"merge_concats", requested::merge_concats},
    {"merge_casts", requested::merge_casts},
    {"drop_empty_pieces", requested::drop_empty_pieces},
    {"gathers_to_split", requested::gathers_to_split},
    {"spell_out_reflection", requested::spell_out_reflection},
    {"transposed_batch_norm", requested::transposed_batch_norm},
    {"constant_reshapes", requested::constant_reshapes},
    {"conv1d_to_2d", requested::conv1d_to_2d},
    {"transpose_wide_convs", nullptr, requested::transpose_wide_convs, 20'000},
    {"split_large_kernels", nullptr, requested::split_large_kernels, 192},
    {"split_average_pools", nullptr, requested::split_average_pools, 255},
    {"split_qkv", requested::split_qkv},
    {"plain_attention", requested::plain_attention},
    {"flatten_rows", requested::flatten_rows},
    {"int32_top_k", requested::int32_top_k},
    {"cast_floats_to_int32", requested::cast_floats_to_int32},
    {"narrow_types", requested::narrow_types},
    {"nearest_resize", requested::nearest_resize},
}};

Rules rules_on_request(const RequestedPass& pass, std::string_view request) {
  if (request == pass.name) return pass.plain != nullptr ? pass.plain() : pass.limited(pass.limit);
  if (pass.limited == nullptr) fail("the pass '{}' has no limit to set", pass.name);
  const std::string_view digits = request.substr(pass.name.size() + 1);
  int32_t limit = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), limit);
  if (error != std::errc() || end != digits.data() + digits.size() || limit < 2) {
    fail("the limit of the pass '{}' must be a whole number from 2, not '{}'", pass.name, digits);
  }
  return pass.limited(limit);
}

}  // namespace

std::vector<std::string> requested_pass_names() {
  std::vector<std::string> names;
  for (const RequestedPass& pass : kRequestedPasses) names.emplace_back(pass.name);
  return names;
}

void add_requested_stages(Stages& stages, const std::vector<std::string>& names, int opset) {
  for (const std::string& name : names) {
    for (const RequestedPass& pass : kRequestedPasses) {
      if (name.substr(0, name.find(':')) != pass.name) continue;
      stages.push_back({rules_on_request(pass, name), {opset}, false});
      for (Rule& rule : stages.back().rules) rule.pass = name;
    }
  }
}

}  // namespace tensorgraft
