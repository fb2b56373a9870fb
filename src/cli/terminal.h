#pragma once

#include <csignal>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "core/quantities.h"
#include "core/threads/watch.h"

namespace tensorgraft::cli {

/// Writes to standard output as it is.
void print(std::string_view text);
/// Writes one line, with control characters escaped.
void print_line(std::string_view line);

using Rows = std::vector<std::vector<std::string>>;
/// The rows in aligned columns; under a title, indented. Empty if there are none.
std::string table_text(std::string_view title, const Rows& rows);
inline void print_table(std::string_view title, const Rows& rows) { print(table_text(title, rows)); }

/// Throws if anything that was printed could not be written.
void flush_output();

/// Writes one line to standard error, after the program's name.
void warn(std::string_view message);

/// A line on standard error that says what is going on, and is erased afterwards. Only on a terminal.
class Progress {
 public:
  explicit Progress(std::string_view activity);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { show(""); }

  void show(std::string_view activity) const;
  /// With a bar, unless `total` is 0.
  void show(std::string_view activity, int64_t done, int64_t total) const;

 private:
  bool is_visible_;
};

/// While it lives, the first Ctrl-C makes the thread's work throw, so that no file is left half written. A
/// second one ends the process.
class InterruptScope {
 public:
  InterruptScope();
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;
  ~InterruptScope();

  static bool is_interrupted();
  /// Throws `kInterrupted` if the flag is set.
  static void check();

 private:
  struct sigaction previous_ {};
  std::function<bool()> interrupted_ = is_interrupted;
  Watch watch_{interrupted_};
};

}  // namespace tensorgraft::cli
