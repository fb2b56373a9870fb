#pragma once

#include <string_view>
#include <utility>
#include <vector>

namespace tensorgraft {

/// A regular expression in RE2's syntax, less its Unicode classes (\p). It is matched by following all
/// alternatives at once, so the time is linear in the text and no input can exhaust the stack.
class Regex {
 public:
  /// Throws if the pattern is not valid, or too large.
  explicit Regex(std::string_view pattern);

  /// Whether the pattern matches the whole of a UTF-8 text.
  bool matches(std::string_view text) const;

 private:
  friend class RegexParser;

  enum class Kind {
    kCharacter,
    kFork,
    kJump,
    kTextStart,
    kTextEnd,
    kLineStart,
    kLineEnd,
    kWordEdge,
    kNoWordEdge
  };
  struct Step {
    Kind kind;
    int operand = 0;  ///< The index of a class, or how far a fork or jump goes.
  };
  /// Inclusive ranges of code points, or all but those.
  struct Part {
    std::vector<std::pair<char32_t, char32_t>> ranges;
    bool is_negated = false;
  };
  struct Class {
    std::vector<Part> parts;
    bool is_negated = false;
    bool ignores_case = false;

    bool contains(char32_t point) const;
  };

  static bool holds(Kind assertion, std::u32string_view text, size_t at);

  std::vector<Step> steps_;
  std::vector<Class> classes_;
};

}  // namespace tensorgraft
