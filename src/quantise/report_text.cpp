#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/nearest.h"
#include "core/quantities.h"
#include "ir/text.h"
#include "tensorgraft/quantize.h"

namespace tensorgraft {
namespace {

constexpr size_t kMostListed = 8;

std::string percent(double fraction) {
  return std::isinf(fraction) ? "infinite"
         : fraction >= 1      ? fmt::format("{:.0f}%", 100 * fraction)
                              : fmt::format("{:.3g}%", 100 * fraction);
}

std::string counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string layers_line(const QuantizeReport& report) {
  std::map<std::string, size_t> counts;
  for (const QuantizedLayer& layer : report.layers) ++counts[layer.precision];
  std::vector<std::string> parts;
  for (const auto& [precision, count] : counts)
    parts.insert(precision == report.to ? parts.begin() : parts.end(),
                 fmt::format("{} in {}", count, precision));
  return parts.empty() ? "none with a float weight" : listed(parts);
}

std::string error_line(const QuantizeReport& report) {
  if (!report.error) return "accuracy was not measured, as there were no calibration samples";
  const auto worst =
      std::ranges::max_element(report.output_errors, {}, [](const auto& e) { return e.second; });
  const std::string where =
      worst == report.output_errors.end() ? "" : fmt::format(" in '{}'", printable(worst->first));
  return fmt::format("{}{}{}, over {}", percent(*report.error), where,
                     report.output_errors.size() > 1
                         ? fmt::format(", the worst of {} outputs", report.output_errors.size())
                         : "",
                     counted(report.samples, "sample"));
}

std::string speed_line(const QuantizeReport& report) {
  if (!report.seconds_before || !report.seconds_after)
    return "not measured: " + printable(report.timing_note);
  return fmt::format("{} -> {} ({:.2f}x as fast){}{}", duration_text(*report.seconds_before * 1000),
                     duration_text(*report.seconds_after * 1000),
                     *report.seconds_before / *report.seconds_after,
                     report.timing_note.empty() ? "" : ", on ", printable(report.timing_note));
}

std::string costliest_layers(std::vector<QuantizedLayer> layers) {
  std::erase_if(layers, [](const QuantizedLayer& layer) { return layer.share.value_or(0) == 0; });
  std::ranges::sort(layers, {}, [](const QuantizedLayer& layer) {
    return std::pair(-*layer.share, std::string_view(layer.path));
  });
  if (layers.empty()) return "";
  layers.resize(std::min(layers.size(), kMostListed));
  std::string text =
      fmt::format("\nLayers that cost most accuracy when narrowed\n  {:>6}  {:>8}  {:9}  layer", "share",
                  "alone", "precision");
  for (const QuantizedLayer& layer : layers) {
    text += fmt::format("\n  {:>5.1f}%  {:>8}  {:9}  {}", 100 * *layer.share, percent(*layer.error),
                        layer.precision, printable(layer.path));
  }
  return text;
}

std::string wider_layers(const std::vector<QuantizedLayer>& layers) {
  std::map<std::string, std::vector<std::string>> by_reason;
  for (const QuantizedLayer& layer : layers) {
    if (!layer.reason.empty()) by_reason[layer.reason].push_back(printable(layer.path));
  }
  std::string text = by_reason.empty() ? "" : "\nLayers that stay wider";
  for (const auto& [reason, paths] : by_reason) text += fmt::format("\n  {}: {}", reason, listed(paths));
  return text;
}

}  // namespace

std::string QuantizeReport::text() const {
  const double ratio =
      bytes_after > 0 ? static_cast<double>(bytes_before) / static_cast<double>(bytes_after) : 1;
  return fmt::format(
      "Quantised to {}\n  Layers  {}\n  Size    {} -> {} ({:.2f}x as small)\n  Error   {}\n  Speed   {}{}{}",
      to, layers_line(*this), bytes_text(bytes_before), bytes_text(bytes_after), ratio, error_line(*this),
      speed_line(*this), costliest_layers(layers), wider_layers(layers));
}

}  // namespace tensorgraft
