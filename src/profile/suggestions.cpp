#include "profile/suggestions.h"

#include <algorithm>

#include "core/fail.h"
#include "profile/commands.h"

namespace tensorgraft::profiling {
namespace {

/// A change that reaches less of the time than this would hardly be noticed.
constexpr double kWorthChanging = 0.4;
/// A narrower type must multiply so many times as fast to repay converting to it.
constexpr double kLeastGain = 1.3;
/// A shorter run is mostly the cost of the call, which no setting changes.
constexpr double kShortestRun = 100e-6;
constexpr int64_t kBatchFactor = 8;

class Adviser {
 public:
  /// `generation` is null unless the profile is of its decoding step.
  Adviser(const Subject& subject, const Profile& profile, const std::optional<MachinePeaks>& peaks,
          const GenerationProfile* generation)
      : subject_(subject), profile_(profile), peaks_(peaks), generation_(generation) {}

  std::vector<Suggestion> all() {
    suggest_real_sizes();
    suggest_second_run();
    if (profile_.seconds < kShortestRun) return suggestions_;
    if (peaks_) suggest_threads();
    if (peaks_ && generation_ != nullptr) suggest_int4();
    if (peaks_ && generation_ == nullptr) {
      suggest_int8();
      suggest_bfloat16();
    }
    if (peaks_) suggest_batch();
    suggest_tensor_cores();
    suggest_fixed_shapes();
    suggest_picture();
    return suggestions_;
  }

 private:
  using Lines = std::vector<std::string>;

  void add(std::string name, std::string reason, Lines shell, Lines python) {
    suggestions_.push_back(
        {std::move(name), std::move(reason), std::move(subject_.is_for_python ? python : shell)});
  }

  std::string python_model() const { return subject_.model.empty() ? "graph" : python_text(subject_.model); }
  /// For the functions that take no name on the Hub.
  std::string python_file() const { return subject_.file.empty() ? "graph" : python_text(subject_.file); }

  std::string python_profile(const std::string& model, const Flags& changes = {}) const {
    Flags keywords = changes;
    if (generation_ == nullptr)
      return fmt::format("print(tg.Session({}{}).profile(feeds))", model,
                         python_keywords(subject_, keywords));
    keywords.emplace_back("prompt_tokens", std::to_string(generation_->prompt_tokens));
    if (generation_->batch > 1 && std::ranges::count(changes, "batch", &Flags::value_type::first) == 0)
      keywords.emplace_back("batch", std::to_string(generation_->batch));
    return fmt::format("print(tg.profile_generation({}{}))", model, python_keywords(subject_, keywords));
  }

  /// Loads the model, edits it in place, and profiles that.
  Lines python_edit(Lines edits) const {
    if (!subject_.model.empty())
      edits.insert(edits.begin(), fmt::format("graph = tg.load({})", python_file()));
    edits.push_back(python_profile("graph"));
    return edits;
  }

  std::string profile_with(const Flags& changes) const {
    return command_line(subject_, "profile", subject_.model, changes);
  }

  /// The part of the time in float32 layers with constant weights, which are what can be narrowed.
  double wide_layers(std::optional<Bottleneck> limit = std::nullopt) const {
    return fraction_of(profile_, [&](const Profile::Step& step) {
      // A mask may be constant too, and MatMulNBits widens weights that are narrow already.
      return step.precision == "float32" && step.weight_bytes > 0 && step.type != "FusedAttention" &&
             step.type != "MatMulNBits" && (!limit || bottleneck_of(step, *peaks_) == *limit);
    });
  }

  /// Why a type that multiplies at this rate, and is so much smaller, would help. Empty if it would not.
  std::string case_for(double per_second, std::string_view type, std::string_view size) const {
    const double gain = per_second / peaks_->flops_per_second;
    if (wide_layers(Bottleneck::kWeights) >= kWorthChanging) {
      return fmt::format("{} of the time goes to reading float32 weights, and {} ones are {} the size.",
                         percent_text(wide_layers(Bottleneck::kWeights)), type, size);
    }
    if (wide_layers() < kWorthChanging || gain < kLeastGain) return "";
    return fmt::format(
        "{} of the time is in float32 layers, and this CPU multiplies {} {:.1f} times as fast.",
        percent_text(wide_layers()), type, gain);
  }

  void suggest_real_sizes() {
    if (subject_.guessed.empty()) return;
    add("sizes",
        "Profile the sizes that you will really use. The model leaves some open, and they were taken as 1. "
        "Change them here:",
        {profile_with(shape_flags(subject_, "--shape"))}, {});
  }

  void suggest_second_run() {
    const double binding =
        fraction_of(profile_, [](const Profile::Step& step) { return step.type == kBindingStep; });
    // The commands have had a first run already.
    if (!subject_.is_for_python || generation_ != nullptr || binding < 0.1) return;
    add("again",
        "Profile it again. The first run at each size also prepares the steps, and later ones do not.", {},
        {"print(session.profile(feeds))"});
  }

  void suggest_threads() {
    const int threads = subject_.options.threads;
    if (threads == subject_.cpus) return;
    const std::string cpus = std::to_string(subject_.cpus);
    add("threads",
        fmt::format("Use {} threads. This run had {}, and the process may use {} CPU{}.",
                    threads < subject_.cpus ? "more" : "fewer", threads, cpus, subject_.cpus == 1 ? "" : "s"),
        {profile_with({{"--threads", cpus}})}, {python_profile(python_model(), {{"threads", cpus}})});
  }

  void suggest_int4() {
    if (wide_layers(Bottleneck::kWeights) < kWorthChanging) return;
    add("int4",
        fmt::format("Quantise the weights to int4. {} It changes the answers a little{}.",
                    case_for(0, "int4", "about a sixth of"),
                    subject_.is_for_python ? "" : "; chat and serve take the same option"),
        {profile_with({{"--quantize", "int4"}})}, python_edit({R"(tg.quantize(graph, "int4"))"}));
  }

  void suggest_int8() {
    const std::string reason = case_for(peaks_->int8_per_second, "int8", "a quarter of");
    if (reason.empty()) return;
    const double convolutions =
        fraction_of(profile_, [](const Profile::Step& step) { return step.type == "FusedConv"; });
    Flags flags = shape_flags(subject_, "--shape");
    flags.insert(flags.begin(), {{"-o", derived_file(subject_, ".int8.onnx")}, {"--to", "int8"}});
    add("int8",
        fmt::format("Quantise it to int8. {} Add {} to measure the error{}.", reason,
                    subject_.is_for_python ? "calibration= with a list of real feeds"
                                           : "--calibration with a folder of real inputs",
                    convolutions >= kWorthChanging ? ", which also makes convolutions faster" : ""),
        {command_line(subject_, "quantize", subject_.file, flags)},
        python_edit({R"(tg.quantize(graph, "int8"))"}));
  }

  void suggest_bfloat16() {
    if (subject_.options.precision == Precision::kBFloat16 || peaks_->bfloat16_per_second == 0) return;
    const std::string reason = case_for(peaks_->bfloat16_per_second, "bfloat16", "half");
    if (reason.empty()) return;
    add("bf16",
        fmt::format("Allow bfloat16, which needs no new file but keeps only two or three digits. {}", reason),
        {profile_with({{"--precision", "bf16"}})},
        {python_profile(python_model(), {{"precision", R"("bf16")"}})});
  }

  void suggest_batch() {
    const double waiting = fraction_of(profile_, [&](const Profile::Step& step) {
      return bottleneck_of(step, *peaks_) == Bottleneck::kWeights;
    });
    if (waiting < kWorthChanging) return;
    const std::string reason = fmt::format(
        "Run several {} at once, if you have them. {} of the time goes to reading weights, which a batch "
        "does "
        "only once.",
        generation_ != nullptr ? "texts" : "inputs", percent_text(waiting));
    if (generation_ != nullptr) {
      if (generation_->batch >= kBatchFactor) return;
      const std::string batch = std::to_string(kBatchFactor);
      add("batch", reason, {profile_with({{"--batch", batch}})},
          {python_profile(python_model(), {{"batch", batch}})});
      return;
    }
    const auto is_batched = [&](const Subject::Input& input) {
      return input.has_batch && input.shape[0] == subject_.inputs[0].shape[0];
    };
    if (subject_.inputs.empty() || !std::ranges::all_of(subject_.inputs, is_batched)) return;
    add("batch", reason, {profile_with(shape_flags(subject_, "--shape", kBatchFactor))},
        {fmt::format(
            "print(session.profile({{name: np.concatenate([x] * {}) for name, x in feeds.items()}}))",
            kBatchFactor)});
  }

  void suggest_tensor_cores() {
    const SessionOptions& options = subject_.options;
    const double products = fraction_of(
        profile_, [](const Profile::Step& step) { return step.flops > 0 && step.device != "cpu"; });
    if (!options.device.starts_with("cuda") || options.precision != Precision::kFloat32 ||
        products < kWorthChanging || generation_ != nullptr)
      return;
    add("f16",
        fmt::format(
            "Allow float16. {} of the time is in products, which can then use the tensor cores. Their "
            "operands must stay under 65,504.",
            percent_text(products)),
        {profile_with({{"--precision", "f16"}})},
        {python_profile(python_model(), {{"precision", R"("f16")"}})});
  }

  void suggest_fixed_shapes() {
    const Flags shapes = shape_flags(subject_, "--fix");
    // A rule says "may" of what depends on sizes that it does not know.
    std::vector<NearMiss> unsure = subject_.near_misses;
    std::erase_if(unsure,
                  [](const NearMiss& miss) { return miss.reason.find(" may ") == std::string::npos; });
    const std::vector<MissedFusion> fusions = missed_fusions(profile_, unsure, peaks_);
    if (shapes.empty() || fusions.empty() || fusions[0].fraction < 0.05) return;
    const std::string fixed = derived_file(subject_, ".fixed.onnx");
    Flags flags = {{"-o", fixed}};
    flags.insert(flags.end(), shapes.begin(), shapes.end());
    Lines edits;
    for (const Subject::Input& input : subject_.inputs) {
      if (!input.is_dynamic) continue;
      edits.push_back(
          fmt::format("graph.declare({0}, feeds[{0}].dtype, feeds[{0}].shape)", python_text(input.name)));
    }
    add("shapes",
        fmt::format("Fix the inputs' sizes, if they never change. Without knowing them {} cannot fuse, which "
                    "costs about {} of the time.",
                    fusions[0].costliest->pass, percent_text(fusions[0].fraction)),
        {command_line(subject_, "optimize", subject_.file, flags)}, python_edit(edits));
  }

  void suggest_picture() {
    constexpr size_t kStepsAtAGlance = 20;
    if (profile_.steps.size() <= kStepsAtAGlance) return;
    add("draw", "See the times on the model's layers.",
        {command_line(subject_, "draw", subject_.model,
                      {{"--profile", ""}, {"-o", derived_file(subject_, ".time.html")}})},
        {fmt::format("tg.draw({}, profile={}).save({})", python_file(),
                     generation_ != nullptr ? fmt::format("tg.profile_generation({}).step", python_model())
                                            : "session.profile(feeds)",
                     python_text(derived_file(subject_, ".time.html")))});
  }

  const Subject& subject_;
  const Profile& profile_;
  const std::optional<MachinePeaks>& peaks_;
  const GenerationProfile* generation_;
  std::vector<Suggestion> suggestions_;
};

}  // namespace

std::vector<Suggestion> suggestions_for(const Subject& subject, const Profile& profile,
                                        const std::optional<MachinePeaks>& peaks) {
  return Adviser(subject, profile, peaks, nullptr).all();
}

std::vector<Suggestion> suggestions_for(const GenerationProfile& generation,
                                        const std::optional<MachinePeaks>& peaks) {
  return Adviser(generation.subject, generation.step.profile, peaks, &generation).all();
}

}  // namespace tensorgraft::profiling
