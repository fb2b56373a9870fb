#include <map>

#include "core/fail.h"
#include "generate/requests.h"
#include "generate/tokens/option_checks.h"

namespace tensorgraft {
namespace {

using Options = std::shared_ptr<const GenerateOptions>;

Options checked(const GenerateOptions& options, const Stepper& stepper) {
  check_options(options, stepper.vocabulary_size());
  if (options.drafts == Drafts::kModel && !stepper.draft_cost())
    fail("drafts cannot come from a model, as this Generator has no draft");
  return std::make_shared<const GenerateOptions>(options);
}

/// FNV-1a over what a request reads, so that different ones get unrelated random numbers from one seed.
uint64_t key_of(const Tokens& prompt, const Feeds& inputs) {
  uint64_t key = 0xcbf29ce484222325;
  const auto add = [&](std::span<const std::byte> bytes) {
    for (const std::byte byte : bytes) key = (key ^ static_cast<uint64_t>(byte)) * 0x100000001b3;
  };
  add(std::as_bytes(std::span(prompt)));
  for (const auto& [name, datum] : inputs) {
    if (datum.is_tensor() && datum.dtype() != DType::kString)
      add({datum.tensor().bytes(), datum.tensor().byte_size()});
  }
  return key;
}

/// `name` is what errors call the prompt.
std::shared_ptr<Job> job_for(const Stepper& stepper, const std::string& name, const Tokens& prompt,
                             const Feeds& inputs, const Options& options, uint64_t key) {
  if (prompt.empty()) fail("{} is empty; start it with the model's first token", name);
  const int64_t positions = stepper.positions().value_or(INT32_MAX);
  if (std::ssize(prompt) > positions)
    fail("{} has {} tokens, but the model has {} positions", name, prompt.size(), positions);
  check_tokens(name, prompt, stepper.vocabulary_size());
  if (stepper.encoder() == nullptr && !inputs.empty())
    fail("{} has inputs for an encoder, but there is none", name);
  // The last new token is never read, so it needs no position.
  const int64_t limit = std::min(options->max_new_tokens, positions - std::ssize(prompt) + 1);
  const double draft_cost = options->drafts == Drafts::kModel ? *stepper.draft_cost() : 0;
  auto job =
      std::make_shared<Job>(Job{{Chooser(options, limit, key),
                                 {prompt, prompt.size()},
                                 stepper.encoder() != nullptr ? stepper.encoder()->checked(inputs) : nullptr,
                                 DraftPolicy(draft_cost, options->draft_tokens)}});
  if (limit == 0) job->all.ending = Ending::kLength;
  return job;
}

Jobs jobs_for(const Stepper& stepper, const std::vector<Tokens>& prompts, const std::vector<Feeds>& inputs,
              const GenerateOptions& given, Job::Driver driver) {
  const Options options = checked(given, stepper);
  if (prompts.empty()) fail("there are no prompts");
  if (!inputs.empty() && inputs.size() != prompts.size())
    fail("there are {} prompts, but inputs for {}", prompts.size(), inputs.size());
  std::map<uint64_t, uint64_t> seen;
  const Feeds none;
  Jobs jobs;
  for (size_t row = 0; row < prompts.size(); ++row) {
    const Feeds& own = inputs.empty() ? none : inputs[row];
    // Equal requests of one batch are meant to be sampled apart.
    const uint64_t key = key_of(prompts[row], own);
    jobs.push_back(
        job_for(stepper, fmt::format("prompt {}", row), prompts[row], own, options, key + seen[key]++));
    jobs.back()->driver = driver;
  }
  return jobs;
}

}  // namespace

Generator::Generator(const Graph& target, const std::optional<Graph>& draft,
                     const GeneratorOptions& options) {
  check_count("positions", options.positions, 0, INT32_MAX);
  check_count("cache_bytes", options.cache_bytes.value_or(0), 0, INT64_MAX);
  check_count("max_batch", options.max_batch, 1, INT32_MAX);
  check_count("chunk_tokens", options.chunk_tokens, 0, INT32_MAX);
  if (options.first_decoder && !options.encoder) fail("first_decoder needs an encoder");
  scheduler_ = std::make_shared<Scheduler>(target, draft, options);
}

int64_t Generator::vocabulary_size() const { return scheduler_->stepper().vocabulary_size(); }
std::optional<int64_t> Generator::positions() const { return scheduler_->stepper().positions(); }
GeneratorStatistics Generator::statistics() const { return scheduler_->statistics(); }

const std::vector<ValueInfo>& Generator::encoder_inputs() const {
  static const auto* const none = new std::vector<ValueInfo>;
  const Encoder* encoder = scheduler_->stepper().encoder();
  return encoder != nullptr ? encoder->inputs() : *none;
}

Request Generator::submit(const Prompt& prompt, const GenerateOptions& options,
                          std::function<void()> on_update) const {
  const Stepper& stepper = scheduler_->stepper();
  const Jobs jobs = {job_for(stepper, "the prompt", prompt.tokens, prompt.inputs, checked(options, stepper),
                             key_of(prompt.tokens, prompt.inputs))};
  jobs[0]->on_update = std::move(on_update);
  const auto submission = std::make_shared<Submission>(scheduler_, jobs);
  scheduler_->add(jobs);
  return Request(submission);
}

Generation Generator::start(const std::vector<Tokens>& prompts, const GenerateOptions& options,
                            const std::vector<Feeds>& inputs) const {
  return Generation(std::make_shared<Generation::State>(
      scheduler_, jobs_for(scheduler_->stepper(), prompts, inputs, options, Job::Driver::kPaced)));
}

GenerationProgress Generator::generate(const std::vector<Tokens>& prompts, const GenerateOptions& options,
                                       const std::vector<Feeds>& inputs) const {
  Generation::State state(scheduler_,
                          jobs_for(scheduler_->stepper(), prompts, inputs, options, Job::Driver::kCaller));
  state.advance(/*to_the_end=*/true);
  return std::move(state.progress);
}

}  // namespace tensorgraft
