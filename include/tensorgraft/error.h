#pragma once

#include <stdexcept>
#include <string>

namespace tensorgraft {

/// What a caller may want to tell apart when something fails.
enum class ErrorKind {
  kInvalidArgument,  ///< A feed, an option or a value met during a run is wrong.
  kInvalidModel,     ///< The model breaks the rules of its format.
  kUnsupported,      ///< The model is valid but needs something that TensorGraft lacks.
  kFile,             ///< A file could not be read or written.
  kInterrupted,      ///< The caller stopped the run.
};

/// The library's one exception. Its message is a sentence for the user.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  ErrorKind kind() const noexcept { return kind_; }

 private:
  ErrorKind kind_;
};

}  // namespace tensorgraft
