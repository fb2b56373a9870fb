#include "cli/terminal.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "core/fail.h"
#include "ir/text.h"

namespace tensorgraft::cli {
namespace {

std::atomic<bool> interrupted = false;

void write(std::FILE* stream, std::string_view text) { std::fwrite(text.data(), 1, text.size(), stream); }

}  // namespace

void print(std::string_view text) { write(stdout, text); }
void print_line(std::string_view line) { print(printable(line) + "\n"); }

std::string table_text(std::string_view title, const Rows& rows) {
  // One long name should not push every other row to the right.
  constexpr size_t kWidestColumn = 48;
  if (rows.empty()) return "";
  std::string text = title.empty() ? "" : printable(title) + "\n";
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], std::min(row[i].size(), kWidestColumn));
    }
  }
  for (const auto& row : rows) {
    std::string line = title.empty() ? "" : "  ";
    for (size_t i = 0; i < row.size(); ++i) line += fmt::format("{:{}}  ", printable(row[i]), widths[i]);
    text += line.erase(line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

void flush_output() {
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return;
  const char* reason = std::strerror(errno);
  std::clearerr(stdout);
  fail(ErrorKind::kFile, "cannot write to standard output: {}", reason);
}

void warn(std::string_view message) {
  std::fflush(stdout);
  write(stderr, fmt::format("tensorgraft: {}\n", printable(message)));
}

Progress::Progress(std::string_view activity) : is_visible_(isatty(STDERR_FILENO) != 0) { show(activity); }

void Progress::show(std::string_view activity) const {
  if (is_visible_) write(stderr, fmt::format("\r\x1b[K{}", activity));
}

void Progress::show(std::string_view activity, int64_t done, int64_t total) const {
  constexpr int64_t kWidth = 20;
  if (total <= 0) return show(activity);
  const std::string bar(std::clamp<int64_t>(done * kWidth / total, 0, kWidth), '#');
  show(fmt::format("[{:{}}] {}/{} {}", bar, kWidth, done, total, activity));
}

InterruptScope::InterruptScope() {
  interrupted = false;
  sigaction(SIGINT, nullptr, &previous_);
  // A shell starts a background job with the signal ignored, and so it should stay.
  if (previous_.sa_handler == SIG_IGN) return;
  struct sigaction action {};
  action.sa_handler = [](int) { interrupted = true; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  sigaction(SIGINT, &action, nullptr);
}

InterruptScope::~InterruptScope() { sigaction(SIGINT, &previous_, nullptr); }

bool InterruptScope::is_interrupted() { return interrupted; }

void InterruptScope::check() {
  if (interrupted) fail(ErrorKind::kInterrupted, "interrupted");
}

}  // namespace tensorgraft::cli
