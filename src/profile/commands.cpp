#include "profile/commands.h"

#include <algorithm>
#include <filesystem>

#include "core/fail.h"
#include "ir/text.h"
#include "session/devices.h"

namespace tensorgraft::profiling {
namespace {

/// Printable ASCII, for between quotes in which a backslash escapes.
std::string escaped_bytes(std::string_view text) {
  std::string result;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    const bool is_plain = byte >= ' ' && byte <= '~' && c != '\\' && c != '\'' && c != '"' && c != '!';
    result += is_plain ? std::string(1, c) : fmt::format("\\x{:02x}", byte);
  }
  return result;
}

bool has_flag(const Flags& flags, std::string_view name) {
  return std::ranges::count(flags, name, &Flags::value_type::first) > 0;
}

bool takes_flag(std::string_view command, std::string_view flag) {
  const auto is_among = [&](std::initializer_list<std::string_view> flags) {
    return std::ranges::count(flags, flag) > 0;
  };
  if (command == "profile" || is_among({"--allow-newer-opset", "--tf-input", "--tf-output"})) return true;
  if (command == "quantize") return is_among({"--plugin", "--threads"});
  return command == "draw" && is_among({"--plugin", "--threads", "--input", "--shape", "--prompt-tokens",
                                        "--batch", "--device", "--quantize"});
}

}  // namespace

std::string shell_word(std::string_view text) {
  constexpr std::string_view kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,/:@=";
  if (!text.empty() && text[0] != '=' && text.find_first_not_of(kPlain) == std::string_view::npos)
    return std::string(text);
  if (printable(text) != text) return "$'" + escaped_bytes(text) + "'";
  std::string word = "'";
  for (const char c : text) c == '\'' ? word.append(R"('\'')") : word.append(1, c);
  return word + "'";
}

std::string python_text(std::string_view text) {
  if (printable(text) != text)
    return fmt::format(R"(b"{}".decode(errors="surrogateescape"))", escaped_bytes(text));
  std::string literal = "\"";
  for (const char c : text) literal.append(c == '"' || c == '\\' ? "\\" : "").append(1, c);
  return literal + '"';
}

std::string command_line(const Subject& subject, std::string_view command, const std::string& model,
                         const Flags& changes) {
  std::string line =
      fmt::format("tensorgraft {} {}", command, shell_word(model.starts_with('-') ? "./" + model : model));
  Flags flags = subject.arguments;
  // Input files have shapes of their own.
  std::erase_if(flags, [&](const auto& flag) {
    return !takes_flag(command, flag.first) || has_flag(changes, flag.first) ||
           (flag.first == "--input" && has_flag(changes, "--shape"));
  });
  flags.insert(flags.end(), changes.begin(), changes.end());
  for (const auto& [name, value] : flags) {
    line += " " + name;
    if (!value.empty()) line += (value.starts_with('-') ? "=" : " ") + shell_word(value);
  }
  return line;
}

Flags shape_flags(const Subject& subject, const std::string& flag, int64_t factor) {
  Flags flags;
  for (const Subject::Input& input : subject.inputs) {
    if (!input.is_dynamic) continue;
    std::string sizes;
    for (const int64_t size : input.shape)
      sizes +=
          sizes.empty() ? std::to_string(input.has_batch ? size * factor : size) : fmt::format(",{}", size);
    flags.emplace_back(flag, input.name + "=" + sizes);
  }
  return flags;
}

std::string derived_file(const Subject& subject, std::string_view ending) {
  std::filesystem::path path = subject.model;
  if (!path.has_filename()) path = path.parent_path();
  std::string stem =
      (path.extension() == ".onnx" || path.extension() == ".pb" ? path.stem() : path.filename());
  stem.erase(0, stem.find_first_not_of("-."));
  return (stem.empty() ? "model" : stem).append(ending);
}

std::string python_keywords(const Subject& subject, const Flags& changes) {
  const SessionOptions& options = subject.options;
  Flags keywords;
  if (options.threads != subject.cpus) keywords.emplace_back("threads", std::to_string(options.threads));
  if (options.device != "cpu") keywords.emplace_back("device", python_text(options.device));
  for (const char* name : {"bf16", "f16", "tf32"}) {
    if (precision_named(name) == options.precision) keywords.emplace_back("precision", python_text(name));
  }
  std::erase_if(keywords, [&](const auto& keyword) { return has_flag(changes, keyword.first); });
  keywords.insert(keywords.end(), changes.begin(), changes.end());
  std::string text;
  for (const auto& [name, value] : keywords) text += fmt::format(", {}={}", name, value);
  return text;
}

}  // namespace tensorgraft::profiling
