#include "profile/summary.h"

#include "core/fail.h"
#include "core/quantities.h"
#include "ir/text.h"
#include "profile/findings.h"
#include "profile/suggestions.h"

namespace tensorgraft::profiling {
namespace {

std::string place_text(const SessionOptions& options) {
  if (options.device != "cpu") return options.device;
  return fmt::format("{} CPU thread{}", options.threads, options.threads == 1 ? "" : "s");
}

void warn_if_unsteady(const Typical& run, std::vector<std::string>& lines) {
  // Shorter runs vary with the caches and the clock alone.
  if (run.slowest < 1.5 * run.fastest || run.slowest < 1e-3) return;
  lines.push_back(
      fmt::format("The runs took from {} to {}. If other programs were busy, these figures are too slow.",
                  duration_text(run.fastest * 1e3), duration_text(run.slowest * 1e3)));
}

void add_section(Summary& summary, Summary::Section section) {
  if (!section.lines.empty()) summary.sections.push_back(std::move(section));
}

void add_engine_sections(Summary& summary, const Subject& subject, const Profile& profile,
                         const std::optional<MachinePeaks>& peaks) {
  add_section(summary, {"fusions", "Fusions that nearly fired", fusion_findings(profile, subject, peaks)});
  add_section(summary, {"fallbacks", "Steps off the fast path", fallback_findings(profile, subject)});
}

/// Breaks at spaces. Lines after the first are indented as far as `start` is long.
std::string wrapped(std::string start, std::string_view sentence) {
  constexpr size_t kWidth = 100;
  const std::string indent(start.size(), ' ');
  const std::string shown = printable(sentence);
  std::string text;
  for (std::string_view rest = shown; !rest.empty(); start = indent) {
    size_t end = rest.size();
    if (start.size() + end > kWidth) {
      end = rest.rfind(' ', kWidth - start.size());
      if (end == std::string_view::npos || end == 0) end = std::min(rest.find(' ', 1), rest.size());
    }
    text.append(start).append(rest.substr(0, end)).append("\n");
    rest.remove_prefix(std::min(end + 1, rest.size()));
  }
  return text;
}

}  // namespace

Summary summarize(const Subject& subject, const Typical& run, const std::optional<MachinePeaks>& peaks) {
  const Profile& profile = run.profile;
  Summary summary = {{fmt::format("One run takes {} on {}.", duration_text(profile.seconds * 1e3),
                                  place_text(subject.options))}};
  warn_if_unsteady(run, summary.headlines);
  add_section(summary, {"time", "Where the time goes", time_findings(profile)});
  add_section(summary, {"peak", "How near this machine's peak it is", peak_findings(profile, peaks)});
  add_engine_sections(summary, subject, profile, peaks);
  summary.suggestions = suggestions_for(subject, profile, peaks);
  return summary;
}

Summary summarize(const GenerationProfile& generation, const std::optional<MachinePeaks>& peaks) {
  const Profile& prompt = generation.prompt.profile;
  const Profile& step = generation.step.profile;
  Summary summary = {
      {fmt::format("Reading a prompt of {} tokens takes {} on {}: {:.0f} tokens a second.",
                   generation.prompt_tokens, duration_text(prompt.seconds * 1e3),
                   place_text(generation.subject.options),
                   static_cast<double>(generation.prompt_tokens) / prompt.seconds),
       fmt::format("Decoding the next token{} takes {}: {:.1f} tokens a second.",
                   generation.batch > 1 ? fmt::format(" of {} texts", generation.batch) : "",
                   duration_text(step.seconds * 1e3), static_cast<double>(generation.batch) / step.seconds)}};
  if (generation.lacks_encoder)
    summary.headlines.emplace_back("This is the decoder alone. Zeros stand for its encoder's result.");
  warn_if_unsteady(generation.step, summary.headlines);
  add_section(summary, {"time", "Where a decoding step's time goes", time_findings(step)});
  add_section(summary, {"peak", "How near this machine's peak decoding is", peak_findings(step, peaks)});
  add_section(summary, {"prompt_time", "Where the prompt's time goes", time_findings(prompt)});
  add_section(summary, {"prompt_peak", "How near the peak the prompt is", peak_findings(prompt, peaks)});
  add_engine_sections(summary, generation.subject, step, peaks);
  summary.suggestions = suggestions_for(generation, peaks);
  return summary;
}

std::string Summary::text() const {
  std::string text;
  for (const std::string& line : headlines) text += wrapped("", line);
  for (const Section& section : sections) {
    text += "\n" + section.title + "\n";
    for (const std::string& line : section.lines) text += wrapped("  - ", line);
  }
  if (!suggestions.empty()) text += "\nWhat to try next\n";
  for (size_t i = 0; i < suggestions.size(); ++i) {
    text += wrapped(fmt::format("  {}. ", i + 1), suggestions[i].reason);
    for (const std::string& command : suggestions[i].commands) text += "       " + command + "\n";
  }
  return text;
}

}  // namespace tensorgraft::profiling
