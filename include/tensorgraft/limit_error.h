#pragma once

#include <string>

#include "tensorgraft/error.h"

namespace tensorgraft {

enum class Limit { kTime, kMemory };

/// A run met the `timeout` or `memory_limit` that its caller gave it. Its kind is `kInterrupted`.
class LimitError : public Error {
 public:
  LimitError(Limit limit, const std::string& message)
      : Error(ErrorKind::kInterrupted, message), limit_(limit) {}

  Limit limit() const noexcept { return limit_; }

 private:
  Limit limit_;
};

}  // namespace tensorgraft
