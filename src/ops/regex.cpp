#include "ops/regex.h"

#include <algorithm>
#include <optional>

#include "core/fail.h"
#include "core/watch.h"
#include "core/work_limit.h"
#include "ops/unicode.h"

namespace tensorgraft {
namespace {

constexpr int kMostRepeats = 1000;
constexpr int kDeepestGroup = 200;
constexpr size_t kMostSteps = 100'000;
constexpr char32_t kLastPoint = 0x10FFFF;

/// Each class is a list of first and last characters.
constexpr std::string_view kDigits = "09";
constexpr std::string_view kWordCharacters = "09AZaz__";
constexpr std::string_view kSpaces = "\t\n\f\r  ";
constexpr std::pair<std::u32string_view, std::string_view> kNamedClasses[] = {
    {U"alnum:]", "09AZaz"},       {U"alpha:]", "AZaz"},   {U"ascii:]", {"\0\x7f", 2}},
    {U"blank:]", "\t\t  "},       {U"digit:]", kDigits},  {U"cntrl:]", {"\0\x1f\x7f\x7f", 4}},
    {U"graph:]", "!~"},           {U"lower:]", "az"},     {U"print:]", " ~"},
    {U"punct:]", "!/:@[`{~"},     {U"space:]", "\t\r  "}, {U"upper:]", "AZ"},
    {U"word:]", kWordCharacters}, {U"xdigit:]", "09AFaf"}};

bool is_among(std::string_view ranges, char32_t point) {
  for (size_t i = 0; i < ranges.size(); i += 2) {
    if (point >= static_cast<char32_t>(ranges[i]) && point <= static_cast<char32_t>(ranges[i + 1]))
      return true;
  }
  return false;
}

}  // namespace

/// Compiles by recursive descent. Jumps are relative, so a piece of code can be repeated by copying it.
class RegexParser {
 public:
  using Kind = Regex::Kind;
  using Code = std::vector<Regex::Step>;
  using Part = Regex::Part;

  RegexParser(std::string_view pattern, std::vector<Regex::Class>& classes)
      : pattern_(pattern), points_(decode_utf8(pattern)), rest_(points_), classes_(&classes) {}

  Code parse() {
    Code code = alternatives(0);
    if (!rest_.empty()) refuse("a ')' has no '('");
    return code;
  }

 private:
  struct Flags {
    bool ignores_case = false;
    bool is_multiline = false;
    bool dot_takes_newline = false;
  };
  struct Count {
    int least;
    int most;  ///< -1 for no limit.
  };

  [[noreturn]] void refuse(std::string_view why, ErrorKind kind = ErrorKind::kInvalidModel) const {
    fail(kind, "cannot use the pattern '{}': {}", pattern_, why);
  }

  bool take(std::u32string_view prefix) {
    if (!rest_.starts_with(prefix)) return false;
    rest_.remove_prefix(prefix.size());
    return true;
  }

  char32_t next() {
    if (rest_.empty()) refuse("it ends in the middle of a group, class or escape");
    const char32_t point = rest_[0];
    rest_.remove_prefix(1);
    return point;
  }

  /// Reads up to `most` digits, and gives -1 if there are fewer than `least`.
  int number(int base, int least, int most) {
    int value = 0;
    int count = 0;
    for (; count < most && !rest_.empty() && is_among("09AFaf", rest_[0]); ++count) {
      const int digit = static_cast<int>(rest_[0] <= '9' ? rest_[0] - '0' : to_lower(rest_[0]) - 'a' + 10);
      if (digit >= base) break;
      value = value * base + digit;
      next();
    }
    return count < least ? -1 : value;
  }

  void append(Code& code, const Code& more) const {
    if (code.size() + more.size() > kMostSteps) refuse("it is too large", ErrorKind::kUnsupported);
    code.insert(code.end(), more.begin(), more.end());
  }

  static int length(const Code& code) { return static_cast<int>(code.size()); }

  Code alternatives(int depth) {
    if (depth > kDeepestGroup) refuse("its groups nest too deeply", ErrorKind::kUnsupported);
    Code code;
    std::vector<int> jumps;
    Code branch = sequence(depth);
    for (; take(U"|"); branch = sequence(depth)) {
      code.push_back({Kind::kFork, length(branch) + 2});
      append(code, branch);
      jumps.push_back(length(code));
      code.push_back({Kind::kJump});
    }
    append(code, branch);
    for (const int jump : jumps) code[jump].operand = length(code) - jump;
    return code;
  }

  Code sequence(int depth) {
    Code code;
    while (!rest_.empty() && rest_[0] != '|' && rest_[0] != ')') {
      if (count()) refuse("a repetition has nothing to repeat");
      Code piece;
      if (take(U"\\Q")) {
        while (!rest_.empty() && !take(U"\\E")) append(code, std::exchange(piece, literal(next())));
      } else {
        piece = atom(depth);
      }
      if (const std::optional<Count> times = count()) {
        take(U"?");  // Greed makes no difference to whether the whole text matches.
        piece = repeated(piece, *times);
      }
      append(code, piece);
    }
    return code;
  }

  std::optional<Count> count() {
    if (take(U"*")) return Count{0, -1};
    if (take(U"+")) return Count{1, -1};
    if (take(U"?")) return Count{0, 1};
    const std::u32string_view start = rest_;
    const int least = take(U"{") ? number(10, 1, 9) : -1;
    const int most = least >= 0 && take(U",") ? number(10, 1, 9) : least;
    if (least < 0 || !take(U"}")) {
      rest_ = start;
      return std::nullopt;
    }
    if (std::max(least, most) > kMostRepeats || (most >= 0 && most < least)) {
      refuse("the counts of a repetition must rise, to 1000 at most");
    }
    return Count{least, most};
  }

  Code repeated(const Code& piece, Count times) const {
    Code code;
    for (int i = 0; i < times.least; ++i) append(code, piece);
    for (int i = times.least; i < (times.most < 0 ? 1 : times.most); ++i) {
      code.push_back({Kind::kFork, length(piece) + 1});
      append(code, piece);
    }
    if (times.most < 0) code.push_back({Kind::kFork, -length(piece)});
    return code;
  }

  Code one_of(std::vector<Part> parts, bool is_negated = false) {
    classes_->push_back({std::move(parts), is_negated, flags_.ignores_case});
    return {{Kind::kCharacter, static_cast<int>(classes_->size() - 1)}};
  }

  Code literal(char32_t point) { return one_of({Part{{{point, point}}}}); }

  Code atom(int depth) {
    if (take(U"(")) return group(depth);
    if (take(U"[")) return bracket();
    if (take(U".")) return flags_.dot_takes_newline ? one_of({}, true) : one_of({Part{{{'\n', '\n'}}}}, true);
    if (take(U"^")) return {{flags_.is_multiline ? Kind::kLineStart : Kind::kTextStart}};
    if (take(U"$")) return {{flags_.is_multiline ? Kind::kLineEnd : Kind::kTextEnd}};
    if (take(U"\\A")) return {{Kind::kTextStart}};
    if (take(U"\\z")) return {{Kind::kTextEnd}};
    if (take(U"\\b")) return {{Kind::kWordEdge}};
    if (take(U"\\B")) return {{Kind::kNoWordEdge}};
    if (const std::optional<Part> part = escaped_class()) return one_of({*part});
    return literal(character());
  }

  Code group(int depth) {
    const Flags outer = flags_;
    if (take(U"?P<") || take(U"?<")) {
      do {
        if (!is_among(kWordCharacters, next())) refuse("a group has a bad name, or looks behind");
      } while (!take(U">"));
    } else if (take(U"?")) {
      for (bool value = true; !take(U":");) {
        const char32_t flag = next();
        if (flag == ')') return {};  // The flags hold for the rest of the enclosing group.
        if (!is_among("iimmssUU--", flag)) refuse("a group has an unknown flag, or looks ahead");
        if (flag == 'i') flags_.ignores_case = value;
        if (flag == 'm') flags_.is_multiline = value;
        if (flag == 's') flags_.dot_takes_newline = value;
        if (flag == '-') value = false;
      }
    }
    Code code = alternatives(depth + 1);
    next();
    flags_ = outer;
    return code;
  }

  static Part part_of(std::string_view ranges, bool is_negated) {
    Part part{{}, is_negated};
    for (size_t i = 0; i < ranges.size(); i += 2) part.ranges.emplace_back(ranges[i], ranges[i + 1]);
    return part;
  }

  std::optional<Part> escaped_class() {
    if (take(U"\\p") || take(U"\\P") || take(U"\\C")) {
      refuse("Unicode classes (\\p, \\P) and single bytes (\\C) are not supported", ErrorKind::kUnsupported);
    }
    if (rest_.size() < 2 || rest_[0] != '\\' || !is_among("ddDDssSSwwWW", rest_[1])) return std::nullopt;
    next();
    const char32_t letter = next();
    const char32_t lower = to_lower(letter);
    return part_of(lower == 'd' ? kDigits : lower == 's' ? kSpaces : kWordCharacters, letter != lower);
  }

  std::optional<Part> named_class() {
    if (rest_.find(U":]", 2) == std::u32string_view::npos || !take(U"[:")) return std::nullopt;
    const bool is_negated = take(U"^");
    for (const auto& [name, ranges] : kNamedClasses) {
      if (take(name)) return part_of(ranges, is_negated);
    }
    refuse("it names an unknown class");
  }

  Code bracket() {
    const bool is_negated = take(U"^");
    std::vector<Part> parts;
    do {
      std::optional<Part> part = rest_.starts_with(U"[:") ? named_class() : escaped_class();
      if (!part) {
        const char32_t first = character();
        const char32_t last = !rest_.starts_with(U"-]") && take(U"-") ? character() : first;
        if (last < first) refuse("a range of characters runs backwards");
        part = Part{{{first, last}}};
      }
      parts.push_back(std::move(*part));
    } while (!take(U"]"));
    return one_of(std::move(parts), is_negated);
  }

  char32_t character() {
    if (!take(U"\\")) return next();
    int code = -1;
    if (take(U"x{")) {
      code = number(16, 1, 7);
      if (!take(U"}")) code = -1;
    } else if (take(U"x")) {
      code = number(16, 2, 2);
    } else if (!rest_.empty() && is_among("07", rest_[0])) {
      code = number(8, rest_[0] == '0' ? 1 : 2, 3);
    } else {
      const char32_t point = next();
      const size_t control = std::u32string_view(U"afnrtv").find(point);
      if (control != std::u32string_view::npos) return U"\a\f\n\r\t\v"[control];
      if (point < 0x80 && !is_among("09AZaz", point)) return point;
    }
    if (code < 0 || code > static_cast<int>(kLastPoint)) refuse("it has a bad escape, or a back reference");
    return code;
  }

  std::string_view pattern_;
  std::u32string points_;
  std::u32string_view rest_;
  std::vector<Regex::Class>* classes_;
  Flags flags_;
};

Regex::Regex(std::string_view pattern) { steps_ = RegexParser(pattern, classes_).parse(); }

bool Regex::Class::contains(char32_t point) const {
  const char32_t cases[] = {point, ignores_case ? to_lower(point) : point,
                            ignores_case ? to_upper(point) : point};
  for (const Part& part : parts) {
    bool found = false;
    for (const auto& [first, last] : part.ranges) {
      for (const char32_t variant : cases) found |= variant >= first && variant <= last;
    }
    if (found != part.is_negated) return !is_negated;
  }
  return is_negated;
}

bool Regex::holds(Kind assertion, std::u32string_view text, size_t at) {
  const char32_t before = at > 0 ? text[at - 1] : '\n';
  const char32_t after = at < text.size() ? text[at] : '\n';
  if (assertion == Kind::kTextStart) return at == 0;
  if (assertion == Kind::kTextEnd) return at == text.size();
  if (assertion == Kind::kLineStart) return before == '\n';
  if (assertion == Kind::kLineEnd) return after == '\n';
  return (is_among(kWordCharacters, before) != is_among(kWordCharacters, after)) ==
         (assertion == Kind::kWordEdge);
}

bool Regex::matches(std::string_view text) const {
  announce_work(static_cast<double>(text.size() + 1) * static_cast<double>(steps_.size()));
  const std::u32string points = decode_utf8(text);
  // The position at which each step, and the end past them, was last reached.
  std::vector<size_t> reached(steps_.size() + 1, SIZE_MAX);
  std::vector<int> now = {0};
  std::vector<int> later;
  for (size_t at = 0; !now.empty(); ++at, now.swap(later)) {
    while (!now.empty()) {
      pace(8);
      const int index = now.back();
      now.pop_back();
      if (std::exchange(reached[index], at) == at || index == steps_.size()) continue;
      const auto [kind, operand] = steps_[index];
      if (kind == Kind::kCharacter) {
        if (at < points.size() && classes_[operand].contains(points[at])) later.push_back(index + 1);
      } else if (kind == Kind::kFork || kind == Kind::kJump) {
        now.push_back(index + operand);
        if (kind == Kind::kFork) now.push_back(index + 1);
      } else if (holds(kind, points, at)) {
        now.push_back(index + 1);
      }
    }
  }
  return reached.back() == points.size();
}

}  // namespace tensorgraft
