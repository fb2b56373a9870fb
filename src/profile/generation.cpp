#include "profile/generation.h"

#include <algorithm>
#include <deque>
#include <map>

#include "core/fail.h"
#include "core/memory/budget.h"
#include "core/threads/watch.h"
#include "generate/model/reader.h"

namespace tensorgraft::profiling {
namespace {

/// Some decoders take a run for each token or each text.
Profile one_after_another(std::vector<Profile> runs) {
  if (runs.size() == 1) return std::move(runs[0]);
  Profile whole;
  std::map<std::pair<std::string, std::string>, size_t> numbers;
  for (const Profile& run : runs) {
    std::vector<size_t> places;
    for (const Profile::Step& step : run.steps) {
      const auto [entry, is_new] = numbers.try_emplace({step.name, step.type}, whole.steps.size());
      places.push_back(entry->second);
      if (is_new) {
        whole.steps.push_back(step);
        continue;
      }
      Profile::Step& total = whole.steps[entry->second];
      total.seconds += step.seconds;
      total.flops += step.flops;
      total.bytes += step.bytes;
      total.weight_bytes += step.weight_bytes;
    }
    for (const Profile::Event& event : run.events)
      whole.events.push_back({places[event.step], whole.seconds + event.start, event.seconds});
    whole.seconds += run.seconds;
    whole.weight_bytes = run.weight_bytes;
    whole.arena_bytes = std::max(whole.arena_bytes, run.arena_bytes);
  }
  return whole;
}

Profile profile_feeding(Reader& reader, const std::vector<Reader::Feed>& feeds, const RunOptions& limits) {
  const Watch watch(limits.interrupted, limits.timeout);
  const auto budget = limits.memory_limit ? std::make_shared<Budget>(*limits.memory_limit) : nullptr;
  const BudgetScope scope(budget ? budget.get() : Budget::current());
  std::vector<Profile> runs;
  reader.decoder().session.profile_into(&runs);
  const std::vector<Reader::Answer> answers = reader.feed(feeds);
  reader.decoder().session.profile_into(nullptr);
  for (const Reader::Answer& answer : answers) {
    if (answer.error) std::rethrow_exception(answer.error);
  }
  return one_after_another(std::move(runs));
}

/// Spread over the vocabulary, so that a model with experts uses many of them.
Tokens made_up_tokens(int64_t count, int64_t vocabulary_size) {
  constexpr int64_t kPrimeStride = 7919;
  Tokens tokens(count);
  for (int64_t i = 0; i < count; ++i) tokens[i] = (i + 1) * kPrimeStride % vocabulary_size;
  return tokens;
}

int64_t prompt_length(const GenerationOptions& options, const DecoderLayout& layout) {
  constexpr int64_t kUsualPrompt = 128;
  const int64_t room = layout.positions.value_or(INT32_MAX) - 1;
  const int64_t length =
      options.prompt_tokens > 0 ? options.prompt_tokens : std::clamp<int64_t>(room, 1, kUsualPrompt);
  if (length > room)
    fail("a prompt of {} tokens leaves no room for another, as the model has {} positions", length, room + 1);
  return length;
}

}  // namespace

Typical Typical::of(std::vector<Profile> runs) {
  std::ranges::sort(runs, {}, &Profile::seconds);
  const double fastest = runs.front().seconds;
  const double slowest = runs.back().seconds;
  return {std::move(runs[(runs.size() - 1) / 2]), fastest, slowest};
}

bool is_decoder(const Graph& graph) {
  const std::vector<ValueInfo> inputs = graph.inputs();
  return std::ranges::count(inputs, "input_ids", &ValueInfo::name) > 0 &&
         std::ranges::any_of(inputs, [](const ValueInfo& input) { return is_cache_name(input.name); });
}

GenerationProfile profile_generation(const Graph& graph, const SessionOptions& session,
                                     const GenerationOptions& options, const RunOptions& limits) {
  const int64_t most_texts = GeneratorOptions().max_batch;
  if (session.engine != Engine::kTuned) fail("only the tuned engine can be profiled");
  if (options.batch < 1 || options.batch > most_texts)
    fail("the batch must be from 1 to {} texts but is {}", most_texts, options.batch);
  if (options.prompt_tokens < 0) fail("the prompt cannot have {} tokens", options.prompt_tokens);
  Reader reader(graph, {.session = session});
  Decoder& decoder = reader.decoder();
  const int64_t length = prompt_length(options, decoder.layout);
  const Tokens tokens = made_up_tokens(length + options.batch, decoder.vocabulary_size);
  const int runs = std::max(options.runs, 1);

  // The texts that the prompts leave behind are those that are then decoded.
  std::deque<Sequence> texts;
  std::vector<Profile> prompts;
  for (int64_t i = 0; i < std::max<int64_t>(runs + 1, options.batch); ++i) {
    if (std::ssize(texts) == options.batch) texts.pop_front();
    texts.push_back(decoder.trial_sequence());
    Profile profile =
        profile_feeding(reader, {{{&texts.back(), std::span(tokens).first(length)}, true}}, limits);
    if (i > 0) prompts.push_back(std::move(profile));
  }
  std::vector<Reader::Feed> feeds;
  for (Sequence& text : texts)
    feeds.push_back({{&text, std::span(tokens).subspan(length + feeds.size(), 1)}});
  // The first steps also try out how the model can be fed.
  constexpr int kWarmingSteps = 3;
  std::vector<Profile> steps;
  for (int i = -kWarmingSteps; i < runs; ++i) {
    Profile profile = profile_feeding(reader, feeds, limits);
    if (i >= 0) steps.push_back(std::move(profile));
    for (Sequence& text : texts) text.roll_back(length);
  }

  const OptimizeReport& report = decoder.session.report();
  Subject subject = {.options = session, .cpus = available_cpus(), .near_misses = report.near_misses};
  subject.options.threads = decoder.session.threads();
  return {Typical::of(std::move(prompts)),
          Typical::of(std::move(steps)),
          length,
          options.batch,
          decoder.layout.has_source,
          std::move(subject),
          report};
}

}  // namespace tensorgraft::profiling
