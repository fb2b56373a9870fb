#pragma once

// The text of suggested commands. Whatever comes from a user or a model is quoted.

#include "profile/subject.h"

namespace tensorgraft::profiling {

using Flags = std::vector<std::pair<std::string, std::string>>;

/// One word for a shell. Only with control characters does it need bash's or zsh's $'...'.
std::string shell_word(std::string_view text);
/// An expression of Python that gives this text.
std::string python_text(std::string_view text);

/// "tensorgraft COMMAND MODEL", with those of the subject's arguments that the command takes and `changes`
/// does not replace, and then the changes.
std::string command_line(const Subject& subject, std::string_view command, const std::string& model,
                         const Flags& changes);

/// A `flag` for each input that has a dynamic size, with its shape as it was fed and its batch times
/// `factor`.
Flags shape_flags(const Subject& subject, const std::string& flag, int64_t factor = 1);

/// "model.int8.onnx" of "folder/model.onnx", given ".int8.onnx".
std::string derived_file(const Subject& subject, std::string_view ending);

/// The subject's options as keywords of Python, each after a comma; those in `changes` take their place.
std::string python_keywords(const Subject& subject, const Flags& changes = {});

}  // namespace tensorgraft::profiling
