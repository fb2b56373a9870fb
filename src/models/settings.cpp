#include "models/settings.h"

#include <algorithm>
#include <cfloat>

#include "core/fail.h"

namespace tensorgraft::models {
namespace {

// clang-format off
/// The settings that cannot change the outputs of a model in inference, whatever its architecture.
constexpr std::string_view kInert[] = {
    // Where the file came from, and how its tools should open it. Code that auto_map names is never run.
    "auto_map", "name_or_path", "torch_dtype", "dtype", "tokenizer_class", "transformers.js_config",
    "unsloth_fixed", "is_llama_config", "model_name", "finetuning_task", "task_specific_params", "id2label",
    "label2id", "num_labels", "problem_type", "prefix",
    // How PyTorch should compute the same numbers, and which to return.
    "attn_implementation", "cache_implementation", "chunk_size_feed_forward", "pretraining_tp",
    "output_attentions", "output_hidden_states", "output_past", "output_router_logits", "output_scores",
    "return_dict", "return_dict_in_generate", "tf_legacy_loss", "torchscript", "use_bfloat16", "use_cache",
    "use_flash_attention_2", "use_flash_attn",
    // Training.
    "apply_spec_augment", "dropout_rate", "gradient_checkpointing", "init_std", "initializer_factor",
    "initializer_range", "mask_feature_length", "mask_feature_min_masks", "mask_feature_prob",
    "mask_time_length", "mask_time_min_masks", "mask_time_prob", "router_aux_loss_coef", "router_jitter_noise",
    // Generation, which older files set here.
    "bad_words_ids", "begin_suppress_tokens", "diversity_penalty", "do_sample", "early_stopping",
    "encoder_no_repeat_ngram_size", "exponential_decay_length_penalty", "forced_decoder_ids", "length_penalty",
    "max_length", "min_length", "no_repeat_ngram_size", "num_beam_groups", "num_beams", "num_return_sequences",
    "remove_invalid_values", "repetition_penalty", "suppress_tokens", "temperature", "top_k", "top_p",
    "typical_p"};
// clang-format on

bool is_inert(std::string_view key) {
  const auto ends_key = [&](std::string_view end) { return key.ends_with(end); };
  constexpr std::string_view kEndings[] = {"dropout",   "_pdrop",     "_layerdrop",
                                           "_token_id", "_token_ids", "_version"};
  return key.starts_with('_') || std::any_of(std::begin(kEndings), std::end(kEndings), ends_key) ||
         std::find(std::begin(kInert), std::end(kInert), key) != std::end(kInert);
}

}  // namespace

Settings::Settings(JsonValue object, std::string file)
    : object_(std::move(object)), shared_(std::make_shared<Shared>(Shared{.file = std::move(file)})) {}

std::optional<JsonValue> Settings::find(const std::string& key) const {
  shared_->read.insert(path_ + key);
  const std::optional<JsonValue> value = object_.find(key);
  return value && !value->is_null() ? value : std::nullopt;
}

bool Settings::has(const std::string& key) const { return object_.find(key) && !is_null(key); }

bool Settings::is_null(const std::string& key) const {
  const std::optional<JsonValue> value = object_.find(key);
  return value && value->is_null();
}

int64_t Settings::count(const std::string& key, std::optional<int64_t> fallback) const {
  const std::optional<JsonValue> value = find(key);
  const int64_t number = (value ? value->integer() : fallback).value_or(-1);
  if (number < 0 || number > INT32_MAX) reject(key, "but must be a whole number from 0 to 2147483647");
  return number;
}

int64_t Settings::size(const std::string& key, std::optional<int64_t> fallback) const {
  const std::optional<JsonValue> value = find(key);
  const int64_t number = (value ? value->integer() : fallback).value_or(0);
  if (number < 1 || number > INT32_MAX) reject(key, "but must be a whole number from 1 to 2147483647");
  return number;
}

double Settings::number(const std::string& key, std::optional<double> fallback) const {
  const std::optional<JsonValue> value = find(key);
  const double number = (value ? value->number() : fallback).value_or(0);
  if (!(number >= FLT_MIN && number <= FLT_MAX)) reject(key, "but must be a positive number");
  return number;
}

bool Settings::flag(const std::string& key, bool fallback) const {
  const std::optional<JsonValue> value = find(key);
  if (value && !value->flag()) reject(key, "but must be true or false");
  return value ? *value->flag() : fallback;
}

std::string Settings::text(const std::string& key, std::optional<std::string> fallback) const {
  const std::optional<JsonValue> value = find(key);
  if (value) fallback = value->string();
  if (!fallback) reject(key, "but must be a string");
  return *fallback;
}

std::vector<JsonValue> Settings::list(const std::string& key) const {
  const std::optional<JsonValue> value = find(key);
  if (!value) return {};
  const auto items = value->items();
  if (!items) reject(key, "but must be a list");
  return *items;
}

std::vector<double> Settings::numbers(const std::string& key) const {
  std::vector<double> numbers;
  for (const JsonValue& item : list(key)) {
    if (item.number().value_or(-1) < 0)
      reject(key, "and must hold numbers of 0 or more, not " + item.brief());
    numbers.push_back(*item.number());
  }
  return numbers;
}

std::vector<std::string> Settings::texts(const std::string& key) const {
  std::vector<std::string> texts;
  for (const JsonValue& item : list(key)) {
    if (!item.string()) reject(key, "and must hold strings, not " + item.brief());
    texts.push_back(*item.string());
  }
  return texts;
}

Settings Settings::object(const std::string& key) const {
  const std::optional<JsonValue> value = find(key);
  if (value && !value->members()) reject(key, "but must be an object");
  shared_->entered.insert(path_ + key);
  Settings inner = *this;
  inner.object_ = value ? *value : JsonValue::parse_object("{}", key);
  inner.path_ += key + ".";
  return inner;
}

void Settings::expect(const std::string& key, bool supported) const {
  if (flag(key, supported) != supported) refuse(key, "which TensorGraft does not support");
}

std::string Settings::statement(const std::string& key) const {
  const std::optional<JsonValue> value = object_.find(key);
  return fmt::format("{}: {}{} is {}", shared_->file, path_, key, value ? value->brief() : "missing");
}

void Settings::refuse(const std::string& key, std::string_view reason) const {
  fail(ErrorKind::kUnsupported, "{}, {}", statement(key), reason);
}

void Settings::reject(const std::string& key, std::string_view reason) const {
  fail(ErrorKind::kInvalidModel, "{}, {}", statement(key), reason);
}

void Settings::refuse_unread() const {
  const auto members = object_.members();
  for (const auto& [key, value] : *members) {
    if (shared_->entered.contains(path_ + key)) {
      object(key).refuse_unread();
    } else if (!shared_->read.contains(path_ + key) && !value.is_null() &&
               !(path_.empty() && is_inert(key))) {
      refuse(
          key,
          "and TensorGraft does not know that setting for this architecture; if it does not change what the "
          "model computes, take it out of the file");
    }
  }
}

}  // namespace tensorgraft::models
