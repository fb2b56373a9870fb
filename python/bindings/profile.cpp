// The records of tensorgraft/_profile.py.

#include "profile.h"

#include "cli/profile_text.h"
#include "cli/trace.h"
#include "devices.h"
#include "session.h"
#include "signals.h"

namespace tensorgraft::python {
namespace {

using nb::literals::operator""_a;
using SummaryAndDetails = std::pair<std::string, std::string>;

nb::object profile_record(const char* name) {
  return nb::module_::import_("tensorgraft._profile").attr(name);
}

/// A function that gives the two texts. It measures the machine, so it waits until they are wanted.
nb::object describer(std::function<SummaryAndDetails()> describe) {
  return nb::cpp_function([describe = std::move(describe)] {
    SummaryAndDetails texts;
    run_interruptibly([&] { texts = describe(); });
    return nb::make_tuple(to_python(texts.first), to_python(texts.second));
  });
}

nb::object run_record(const std::shared_ptr<const Profile>& profile,
                      std::function<SummaryAndDetails()> describe) {
  const nb::object step_record = profile_record("ProfiledStep");
  nb::list steps;
  for (const Profile::Step& step : profile->steps) {
    nb::list nodes;
    for (const std::string& node : step.nodes) nodes.append(to_python(node));
    steps.append(step_record(to_python(step.name), to_python(step.type), nodes, step.seconds, step.flops,
                             step.bytes, to_python(step.device), step.weight_bytes, to_python(step.precision),
                             step.is_reference));
  }
  const auto trace = [profile](nb::handle path) {
    const nb::bytes name(nb::module_::import_("os").attr("fsencode")(path));
    cli::write_trace(*profile, std::string(name.c_str(), name.size()));
  };
  return profile_record("Profile")(profile->seconds, steps, profile->weight_bytes, profile->arena_bytes,
                                   nb::cpp_function(trace), describer(std::move(describe)));
}

std::optional<MachinePeaks> peaks_under(const SessionOptions& options, const Profile& profile) {
  return profiling::peaks_for(profile, options.device, options.threads);
}

nb::object profile_generation(nb::handle model, nb::handle name, nb::handle file, int64_t prompt_tokens,
                              int64_t batch, nb::handle threads, nb::handle device) {
  SessionOptions options = session_options_from(threads, nb::str("tuned"), nb::str("f32"));
  options.device = device_name_from(device);
  const Graph graph = graph_from(model);
  const auto generation = std::make_shared<profiling::GenerationProfile>();
  run_interruptibly([&] {
    *generation = profiling::profile_generation(graph, options, {prompt_tokens, batch});
  });
  generation->subject.is_for_python = true;
  generation->subject.model = text_from(name);
  generation->subject.file = text_from(file);

  // Suggestions are for the whole, so each half has only its findings.
  const auto half = [&](const char* title, const profiling::Typical& run) {
    return run_record({generation, &run.profile}, [generation, title, &run] {
      const profiling::Subject& subject = generation->subject;
      const std::optional<MachinePeaks> peaks = peaks_under(subject.options, run.profile);
      profiling::Summary summary = profiling::summarize(subject, run, peaks);
      summary.suggestions.clear();
      return SummaryAndDetails(summary.text(), cli::details_text(title, run.profile, peaks,
                                                                 subject.options.device, cli::kUsualRows));
    });
  };
  return profile_record("GenerationProfile")(
      half("The prompt", generation->prompt), half("One decoding step", generation->step),
      generation->prompt_tokens, generation->batch, describer([generation] {
        const auto peaks = peaks_under(generation->subject.options, generation->step.profile);
        return SummaryAndDetails(profiling::summarize(*generation, peaks).text(),
                                 cli::details_text(*generation, peaks, cli::kUsualRows));
      }));
}

}  // namespace

nb::object profile_to_python(Profile profile, profiling::Subject subject) {
  subject.is_for_python = true;
  subject.model = subject.file = profile.model;
  const auto run = std::make_shared<const profiling::Typical>(profiling::Typical{std::move(profile)});
  return run_record({run, &run->profile}, [run, subject = std::move(subject)] {
    const std::optional<MachinePeaks> peaks = peaks_under(subject.options, run->profile);
    return SummaryAndDetails(
        profiling::summarize(subject, *run, peaks).text(),
        cli::details_text("One run", run->profile, peaks, subject.options.device, cli::kUsualRows));
  });
}

void bind_profile(nb::module_& module) {
  module.def("_profile_generation", profile_generation, "model"_a.none(), "name"_a, "file"_a,
             "prompt_tokens"_a, "batch"_a, "threads"_a.none(), "device"_a.none());
}

}  // namespace tensorgraft::python
