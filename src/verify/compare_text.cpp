#include "core/fail.h"
#include "core/nearest.h"
#include "ir/text.h"
#include "tensorgraft/compare.h"

namespace tensorgraft {
namespace {

std::string line(const std::string& text) { return printable(text) + "\n"; }

std::string difference_text(const Difference& d) {
  if (!d.allclose && d.reference_type != d.candidate_type) {
    return fmt::format("{} is {} and not {}", d.name, d.candidate_type, d.reference_type);
  }
  const std::string head = d.name + " " + d.reference_type;
  if (d.exact_equal) return head + ": equal";
  const std::string verdict =
      d.allclose ? "close"
                 : fmt::format("{} outside rtol {:.3g}, atol {:.3g}", d.outside_tolerance, d.rtol, d.atol);
  return fmt::format("{}: {}; max {:.3g}, mean {:.3g}, rmse {:.3g}", head, verdict, d.max_abs, d.mean_abs,
                     d.rmse);
}

std::string case_text(const ComparedCase& compared) {
  std::vector<std::string> inputs;
  for (const auto& [name, type] : compared.input_types) inputs.push_back(name + " " + type);
  std::string text = inputs.empty() ? "With no inputs\n" : line("With " + listed(inputs));
  if (!compared.reference_error.empty())
    text += line("  skipped, as the reference fails: " + compared.reference_error);
  if (!compared.candidate_error.empty()) text += line("  the candidate fails: " + compared.candidate_error);
  for (const Difference& output : compared.outputs) text += line("  " + difference_text(output));
  return text;
}

std::string weights_text(const std::vector<WeightMatch>& weights) {
  std::vector<std::string> only_reference;
  std::vector<std::string> only_candidate;
  size_t transposed = 0;
  for (const WeightMatch& match : weights) {
    if (match.candidate.empty()) only_reference.push_back(match.reference);
    if (match.reference.empty()) only_candidate.push_back(match.candidate);
    transposed += match.transposed ? 1 : 0;
  }
  const size_t matched = weights.size() - only_reference.size() - only_candidate.size();
  std::string text = fmt::format("Weights: {} matched, {} of them transposed\n", matched, transposed);
  if (!only_reference.empty()) text += line("  only in the reference: " + listed(only_reference));
  if (!only_candidate.empty()) text += line("  only in the candidate: " + listed(only_candidate));
  return text;
}

}  // namespace

std::string Comparison::text() const {
  std::string text;
  for (const ComparedCase& compared : cases) text += case_text(compared);
  if (!weights.empty()) text += weights_text(weights);
  if (first_difference) text += line("First difference: " + difference_text(*first_difference));
  if (!culprit_pass.empty()) {
    const std::string where =
        fmt::format(" at {}, the first of its rewrites to change an output", culprit_node);
    text += line(fmt::format("Caused by the pass '{}'{}", culprit_pass, culprit_node.empty() ? "" : where));
  }
  return text + (agree ? "The outputs agree" : "The outputs differ");
}

}  // namespace tensorgraft
