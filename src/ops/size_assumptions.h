#pragma once

// Inference can say little of a size that may be zero, or too large for int32. So it asks to assume that a
// size is neither, and a Session checks what was assumed before each run.

#include <span>
#include <vector>

#include "ir/dim.h"

namespace tensorgraft {

/// Whether inference may take `value` to be from `least` to `most`. What depends on a tensor's elements is
/// never assumed. Sizes are, unless the calling thread's SizeAssumptions cannot check them.
bool assume_within(const Dim& value, int64_t least, int64_t most);

/// Whether the expression has a symbol that stands for an element of a tensor and not for a size.
bool depends_on_elements(const Dim& value);

/// What has been assumed of some symbols.
class SizeAssumptions {
 public:
  /// Only what depends on these symbols alone can be assumed, and so nothing if there are none.
  explicit SizeAssumptions(Dims symbols = {}) : symbols_(std::move(symbols)) {}

  /// For a file, which cannot check anything: sizes are taken to fit 32 bits, but may be zero.
  static SizeAssumptions for_file();

  /// While it lives, the calling thread's inference puts its assumptions here.
  class Scope {
   public:
    explicit Scope(SizeAssumptions& assumptions);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    SizeAssumptions* outer_;
  };

  bool empty() const { return ranges_.empty(); }
  /// Whether all of them hold when the symbols have these sizes.
  bool hold_for(IntSpan sizes) const;

 private:
  friend bool assume_within(const Dim& value, int64_t least, int64_t most);

  struct Range {
    Dim value;
    int64_t least;
    int64_t most;

    bool operator==(const Range& other) const = default;
  };

  bool add(const Range& range);
  size_t position_of(const Dim& symbol) const;

  Dims symbols_;
  bool is_for_file_ = false;
  std::vector<Range> ranges_;
};

}  // namespace tensorgraft
