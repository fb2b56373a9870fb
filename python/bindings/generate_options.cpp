#include "generate_options.h"

namespace tensorgraft::python {
namespace {

template <class T>
requires std::is_arithmetic_v<T>
void read(const char* name, nb::handle value, T& option) { option = number_from<T>(name, value); }

void read(const char* /*name*/, nb::handle value, bool& option) { option = nb::cast<bool>(value); }
void read(const char* name, nb::handle value, Tokens& option) { option = tokens_from(name, value); }

void read(const char* name, nb::handle value, std::vector<Tokens>& option) {
  option = rows_from(name, "each stop sequence", value);
}

void read(const char* name, nb::handle value, std::map<int64_t, double>& option) {
  if (!nb::hasattr(value, "items"))
    fail("{} must be a dict of numbers by token, not {}", name, kind_of(value));
  for (const nb::handle item : value.attr("items")())
    option[number_from<int64_t>("a token", item[0])] = number_from<double>("a bias", item[1]);
}

void read(const char* name, nb::handle value, std::optional<int64_t>& option) {
  if (!value.is_none()) option = number_from<int64_t>(name, value);
}

void read(const char* name, nb::handle value, std::optional<TimestampRules>& option) {
  if (value.is_none()) return;
  if (!nb::hasattr(value, "max_initial"))
    fail("{} must be TimestampRules or None, not {}", name, kind_of(value));
  option.emplace();
  read("first", value.attr("first"), option->first);
  read("end_token", value.attr("end_token"), option->end_token);
  read("max_initial", value.attr("max_initial"), option->max_initial);
}

Drafts drafts_from(nb::handle name) {
  if (name.is_none()) return Drafts::kNone;
  if (nb::str("model").equal(name)) return Drafts::kModel;
  if (nb::str("ngram").equal(name)) return Drafts::kNgram;
  fail("drafts must be 'model', 'ngram' or None but is {}", nb::repr(name).c_str());
}

void read(const char* /*name*/, nb::handle value, Drafts& option) { option = drafts_from(value); }

}  // namespace

void expect_list(const char* name, const char* of, nb::handle value) {
  if (PyUnicode_Check(value.ptr()) || !nb::hasattr(value, "__iter__"))
    fail("{} must be a list of {}, not {}", name, of, kind_of(value));
}

Tokens tokens_from(const char* name, nb::handle list) {
  expect_list(name, "tokens", list);
  Tokens tokens;
  for (const nb::handle token : list) tokens.push_back(number_from<int64_t>("a token", token));
  return tokens;
}

std::vector<Tokens> rows_from(const char* name, const char* row_name, nb::handle lists) {
  expect_list(name, "lists of tokens", lists);
  std::vector<Tokens> rows;
  for (const nb::handle list : lists) rows.push_back(tokens_from(row_name, list));
  return rows;
}

GenerateOptions options_from(const nb::dict& given) {
  GenerateOptions options;
  const auto take = [&](const char* name, auto& option) {
    if (given.contains(name)) read(name, nb::object(given[name]), option);
  };
  take("max_new_tokens", options.max_new_tokens);
  take("min_new_tokens", options.min_new_tokens);
  take("end_tokens", options.end_tokens);
  take("stop_sequences", options.stop_sequences);
  take("temperature", options.temperature);
  take("top_k", options.top_k);
  take("top_p", options.top_p);
  take("min_p", options.min_p);
  take("seed", options.seed);
  take("logit_bias", options.logit_bias);
  take("repetition_penalty", options.repetition_penalty);
  take("presence_penalty", options.presence_penalty);
  take("frequency_penalty", options.frequency_penalty);
  take("no_repeat_ngram_size", options.no_repeat_ngram_size);
  take("suppress_tokens", options.suppress_tokens);
  take("begin_suppress_tokens", options.begin_suppress_tokens);
  take("timestamps", options.timestamps);
  take("logprobs", options.logprobs);
  take("watched_tokens", options.watched_tokens);
  take("raw_logprobs", options.raw_logprobs);
  take("drafts", options.drafts);
  take("draft_tokens", options.draft_tokens);
  take("ngram_size", options.ngram_size);
  take("back_off", options.back_off);
  return options;
}

}  // namespace tensorgraft::python
