#include "cli/comparison.h"

#include "cli/input_arguments.h"
#include "cli/terminal.h"

namespace tensorgraft::cli {
namespace {

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json difference_json(const Difference& d) {
  return Json::object({{"name", d.name},
                       {"reference_type", d.reference_type},
                       {"candidate_type", d.candidate_type},
                       {"shape_equal", d.shape_equal},
                       {"exact_equal", d.exact_equal},
                       {"allclose", d.allclose},
                       {"max_abs", d.max_abs},
                       {"mean_abs", d.mean_abs},
                       {"rmse", d.rmse},
                       {"rtol", d.rtol},
                       {"atol", d.atol},
                       {"outside_tolerance", d.outside_tolerance}});
}

Json case_json(const ComparedCase& compared) {
  Json inputs = Json::object();
  for (const auto& [name, type] : compared.input_types) inputs.set(name, type);
  Json outputs = Json::array();
  for (const Difference& output : compared.outputs) outputs.push(difference_json(output));
  return Json::object({{"input_types", inputs},
                       {"outputs", outputs},
                       {"reference_error", text_or_null(compared.reference_error)},
                       {"candidate_error", text_or_null(compared.candidate_error)}});
}

}  // namespace

std::vector<Option> ComparisonArguments::after(std::vector<Option> own) {
  own.insert(own.end(),
             {{"-i,--input", "FILE", "Inputs: FILE.npz or NAME=FILE.npy. Those left out are seeded", &inputs},
              shape_option(&shapes),
              {"--seed", "N", "The seed of the inputs (default 0)", &seed},
              {"--rtol", "X", "The relative tolerance (default 1e-4)", &rtol},
              {"--atol", "X", "The absolute tolerance (default 1e-5)", &atol}});
  return own;
}

CompareOptions ComparisonArguments::compare_options(const Graph& reference) const {
  CompareOptions options = {.feeds = {read_inputs(inputs, reference.inputs())},
                            .shapes = parse_shapes(shapes),
                            .seed = seed,
                            .interrupted = InterruptScope::is_interrupted};
  if (rtol >= 0) options.rtol = rtol;
  if (atol >= 0) options.atol = atol;
  return options;
}

Json comparison_json(const Comparison& comparison) {
  Json cases = Json::array();
  for (const ComparedCase& compared : comparison.cases) cases.push(case_json(compared));
  Json weights = Json::array();
  for (const WeightMatch& match : comparison.weights) {
    weights.push(Json::object({{"reference", text_or_null(match.reference)},
                               {"candidate", text_or_null(match.candidate)},
                               {"transposed", match.transposed}}));
  }
  const std::optional<Difference>& first = comparison.first_difference;
  return Json::object({{"agree", comparison.agree},
                       {"cases", cases},
                       {"first_difference", first ? difference_json(*first) : Json()},
                       {"culprit_pass", text_or_null(comparison.culprit_pass)},
                       {"culprit_node", text_or_null(comparison.culprit_node)},
                       {"weights", weights}});
}

void print_lines(std::string_view text) {
  for (size_t end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
    print_line(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  print_line(text);
}

}  // namespace tensorgraft::cli
