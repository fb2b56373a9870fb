#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "formats/json_value.h"

namespace tensorgraft::models {

/// A model's config.json, or an object within it. It notes which settings are read, so that one that nothing
/// understands can be refused. A setting that is null counts as absent. Each getter throws if its setting is
/// of the wrong kind, or is absent and has no default.
class Settings {
 public:
  /// `file` is for messages.
  Settings(JsonValue object, std::string file);

  bool has(const std::string& key) const;
  /// Whether the setting is there as null, which switches off some that have a default.
  bool is_null(const std::string& key) const;

  /// A positive integer of at most 31 bits.
  int64_t size(const std::string& key, std::optional<int64_t> fallback = {}) const;
  /// The same, or zero.
  int64_t count(const std::string& key, std::optional<int64_t> fallback = {}) const;
  /// A positive number within the range of float32.
  double number(const std::string& key, std::optional<double> fallback = {}) const;
  bool flag(const std::string& key, bool fallback) const;
  std::string text(const std::string& key, std::optional<std::string> fallback = {}) const;

  /// Each is empty if the setting is absent. The numbers are not negative.
  std::vector<double> numbers(const std::string& key) const;
  std::vector<std::string> texts(const std::string& key) const;
  Settings object(const std::string& key) const;

  /// Refuses a flag that is set otherwise.
  void expect(const std::string& key, bool supported) const;
  /// Notes that a setting has no bearing on this model.
  void pass_over(const std::string& key) const { find(key); }

  /// Throws "SETTING is VALUE, " and the reason: for what we lack, and for what cannot be right.
  [[noreturn]] void refuse(const std::string& key, std::string_view reason) const;
  [[noreturn]] void reject(const std::string& key, std::string_view reason) const;

  /// Throws at the first setting that nothing has read, unless it is known not to change what a model
  /// computes.
  void refuse_unread() const;

 private:
  struct Shared {
    std::string file;
    std::set<std::string> read;
    std::set<std::string> entered;
  };

  std::optional<JsonValue> find(const std::string& key) const;
  std::vector<JsonValue> list(const std::string& key) const;
  std::string statement(const std::string& key) const;

  JsonValue object_;
  std::string path_;  ///< Such as "rope_scaling."
  std::shared_ptr<Shared> shared_;
};

}  // namespace tensorgraft::models
