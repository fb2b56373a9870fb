#include "profile/findings.h"

#include <algorithm>
#include <cctype>

#include "core/fail.h"
#include "core/quantities.h"

namespace tensorgraft::profiling {
namespace {

/// Less of a run's time than this is not worth a sentence.
constexpr double kWorthSaying = 0.05;
constexpr size_t kMostNamed = 3;

std::string count_text(int count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

/// "a, b and c"
std::string list_text(const std::vector<std::string>& items) {
  std::string text;
  for (size_t i = 0; i < items.size(); ++i)
    text += (i == 0 ? "" : i + 1 == items.size() ? " and " : ", ") + items[i];
  return text;
}

/// The engine's own operators are in no model, so they are explained.
std::string operator_text(const Share& share) {
  if (share.key == kBindingStep) return "preparing the steps for new sizes, which the engine then remembers";
  if (share.key == kTransferStep) return "copying to and from the device";
  constexpr std::pair<std::string_view, std::string_view> kMeanings[] = {
      {"Dense", "matrix products with weights"}, {"FusedConv", "convolutions"},
      {"FusedAttention", "attention"},           {"QuantisedDense", "8-bit matrix products"},
      {"QuantisedConv", "8-bit convolutions"},   {"MatMulNBits", "matrix products with quantised weights"},
      {"AppendToCache", "writing the KV cache"}};
  for (const auto& [type, meaning] : kMeanings) {
    if (type == share.key) return fmt::format("{} ({}, {})", meaning, type, count_text(share.steps, "step"));
  }
  return fmt::format("{} ({})", share.key, count_text(share.steps, "step"));
}

/// "blocks.*/mlp" of "/blocks.3/mlp/MatMul", so that repeated layers count together. Empty without a scope.
std::string part_of_model(const Profile::Step& step) {
  std::string_view scope = step.name;
  scope.remove_prefix(std::min(scope.find_first_not_of('/'), scope.size()));
  if (scope.find('/') == std::string_view::npos) return "";
  std::string part;
  for (const char c : scope.substr(0, scope.rfind('/'))) {
    const bool is_index = std::isdigit(static_cast<unsigned char>(c)) != 0 && !part.empty() &&
                          std::string_view("./_*").find(part.back()) != std::string_view::npos;
    if (!is_index || part.back() != '*') part += is_index ? '*' : c;
  }
  return part;
}

/// "Add and Mul", or "Add, Mul, Exp and others".
std::string operators_text(const std::vector<Share>& shares) {
  std::vector<std::string> names;
  for (const Share& share : shares) {
    if (names.size() <= kMostNamed) names.push_back(names.size() < kMostNamed ? share.key : "others");
  }
  return list_text(names);
}

std::string rate_text(double per_second) {
  return fmt::format("{:.{}f}", per_second / 1e9, per_second < 10e9 ? 1 : 0);
}

std::string verdict_on(const Share& share, double of_peak, std::string_view why_over) {
  constexpr double kShortStep = 20e-6;
  if (of_peak >= 1.005) return fmt::format(" That is possible because {}.", why_over);
  if (of_peak >= 0.7) return " Tuning can add little to that.";
  if (of_peak < 0.35 && share.seconds < kShortStep * share.steps)
    return " The steps are too small to reach it.";
  return "";
}

std::string arithmetic_sentence(const Share& share, const MachinePeaks& peaks) {
  const double peak = arithmetic_peak(peaks, share.key);
  const double rate = share.flops / share.seconds;
  return fmt::format(
      "{} of the time is arithmetic in {}. It runs at {} {}, which is {} of the {} that this CPU reaches.{}",
      percent_text(share.fraction), share.key, rate_text(rate), share.key == "int8" ? "GOP/s" : "GFLOP/s",
      percent_text(rate / peak), rate_text(peak),
      verdict_on(share, rate / peak, "fast algorithms do fewer multiplications than are counted"));
}

std::string memory_sentence(const Share& share, const MachinePeaks& peaks, std::string_view work) {
  const double rate = share.bytes / share.seconds;
  return fmt::format(
      "{} of the time is {}. It runs at {} GB/s, which is {} of the {} that memory delivers.{}",
      percent_text(share.fraction), work, rate_text(rate), percent_text(rate / peaks.bytes_per_second),
      rate_text(peaks.bytes_per_second),
      verdict_on(share, rate / peaks.bytes_per_second, "the data is still in a cache"));
}

Sentences rates_on_device(const Profile& profile) {
  const std::vector<Share> products = shares_by(
      profile, [](const Profile::Step& step) { return step.flops > 0 && step.device != "cpu" ? "all" : ""; });
  if (products.empty() || products[0].seconds <= 0) return {};
  return {fmt::format("Products and convolutions run at {} GFLOP/s. A GPU's peak is not measured.",
                      rate_text(products[0].flops / products[0].seconds))};
}

/// The operators of these steps, their time, and the slowest of them; empty if there are none.
std::string steps_text(const Profile& profile, FunctionRef<bool(const Profile::Step&)> counts,
                       std::string_view what) {
  const std::vector<Share> shares =
      shares_by(profile, [&](const Profile::Step& step) { return counts(step) ? step.type : ""; });
  if (shares.empty()) return "";
  const auto steps = static_cast<int>(std::ranges::count_if(profile.steps, counts));
  const double fraction = fraction_of(profile, counts);
  return fmt::format(
      "{} {}, for {} of the time: {}.{}", count_text(steps, "step"), what, percent_text(fraction),
      operators_text(shares),
      fraction < kWorthSaying ? "" : fmt::format(" Look first at {}.", shares[0].slowest->name));
}

}  // namespace

Sentences time_findings(const Profile& profile) {
  Sentences sentences;
  for (const Share& share : shares_by(profile, [](const Profile::Step& step) { return step.type; })) {
    if (!sentences.empty() && (share.fraction < kWorthSaying || sentences.size() > kMostNamed)) break;
    sentences.push_back(fmt::format("{} goes to {}.", percent_text(share.fraction), operator_text(share)));
  }
  const double between = 1 - fraction_of(profile, [](const Profile::Step&) { return true; });
  if (between >= 2 * kWorthSaying && !sentences.empty())
    sentences.push_back(fmt::format("{} passes between the steps.", percent_text(between)));

  std::vector<std::string> parts;
  for (const Share& share : shares_by(profile, &part_of_model)) {
    if (share.fraction >= kWorthSaying && parts.size() < kMostNamed)
      parts.push_back(fmt::format("{} ({})", share.key, percent_text(share.fraction)));
  }
  const std::vector<Share> steps = shares_by(profile, [](const Profile::Step& step) { return step.name; });
  if (parts.size() > 1) {
    sentences.push_back(fmt::format("The slowest parts of the model are {}.", list_text(parts)));
  } else if (steps.size() > 1) {
    sentences.push_back(
        fmt::format("The slowest step is {}, with {}.", steps[0].key, percent_text(steps[0].fraction)));
  }
  return sentences;
}

Sentences peak_findings(const Profile& profile, const std::optional<MachinePeaks>& peaks) {
  if (!peaks) return rates_on_device(profile);
  // Arithmetic goes by its precision.
  const auto work_of = [&](const Profile::Step& step) -> std::string {
    if (step.bytes == 0 || step.seconds <= 0) return "";
    const Bottleneck limit = bottleneck_of(step, *peaks);
    return limit == Bottleneck::kArithmetic ? step.precision
           : limit == Bottleneck::kWeights  ? "weights"
                                            : "values";
  };
  Sentences sentences;
  for (const Share& share : shares_by(profile, work_of)) {
    if (!sentences.empty() && share.fraction < kWorthSaying) break;
    if (share.key == "weights") {
      sentences.push_back(memory_sentence(share, *peaks, "waiting for weights to come from memory"));
    } else if (share.key == "values") {
      const std::vector<Share> types = shares_by(
          profile, [&](const Profile::Step& step) { return work_of(step) == share.key ? step.type : ""; });
      sentences.push_back(memory_sentence(share, *peaks, "moving data, in " + operators_text(types)));
    } else {
      sentences.push_back(arithmetic_sentence(share, *peaks));
    }
  }
  return sentences;
}

Sentences fusion_findings(const Profile& profile, const Subject& subject,
                          const std::optional<MachinePeaks>& peaks) {
  Sentences sentences;
  int minor = 0;
  for (const MissedFusion& fusion : missed_fusions(profile, subject.near_misses, peaks)) {
    if (fusion.fraction < 0.01 || sentences.size() == kMostNamed) {
      minor += fusion.places;
      continue;
    }
    sentences.push_back(fmt::format("{} left {} unfused, which costs about {} of the time. At {}: {}.",
                                    fusion.costliest->pass, count_text(fusion.places, "step"),
                                    percent_text(fusion.fraction), fusion.costliest->node,
                                    fusion.costliest->reason));
  }
  if (minor > 0) {
    const std::string_view where = subject.is_for_python ? "a Session's report" : "--passes";
    sentences.push_back(sentences.empty() ? fmt::format("None that matters; {} lists the small ones.", where)
                                          : fmt::format("The others matter less; {} lists them.", where));
  }
  if (sentences.empty()) sentences.emplace_back("None.");
  return sentences;
}

Sentences fallback_findings(const Profile& profile, const Subject& subject) {
  const bool has_device = subject.options.device != "cpu";
  Sentences sentences = {steps_text(
      profile, [](const Profile::Step& step) { return step.is_reference; },
      "ran on plain reference kernels")};
  if (has_device) {
    const auto is_on_host = [](const Profile::Step& step) {
      return step.device == "cpu" && step.type != kBindingStep && step.type != kTransferStep;
    };
    sentences.push_back(
        steps_text(profile, is_on_host, "ran on the CPU and not on " + subject.options.device));
    for (const Share& copies : shares_by(profile, [](const Profile::Step& step) {
           return step.type == kTransferStep ? step.type : "";
         })) {
      sentences.push_back(fmt::format("Copying {} to and from {} takes {} of the time.",
                                      bytes_text(static_cast<uint64_t>(copies.bytes)), subject.options.device,
                                      percent_text(copies.fraction)));
    }
  }
  std::erase(sentences, "");
  if (sentences.empty()) sentences.emplace_back("None: every step has a tuned kernel.");
  return sentences;
}

}  // namespace tensorgraft::profiling
