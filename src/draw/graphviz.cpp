#include "draw/graphviz.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <memory>
#include <thread>

#include "core/fail.h"

namespace tensorgraft::draw {
namespace {

/// A file without a name. Unlike a pipe it never fills, and raises no signal if its reader has gone.
class ScratchFile {
 public:
  ScratchFile() : file_(std::tmpfile()) {
    if (!file_) cannot("make");
  }

  int descriptor() const { return fileno(file_.get()); }

  void write(const std::vector<std::string>& texts) const {
    for (const std::string& text : texts) std::fwrite(text.data(), 1, text.size(), file_.get());
    if (std::fflush(file_.get()) != 0 || std::ferror(file_.get()) != 0 ||
        lseek(descriptor(), 0, SEEK_SET) != 0)
      cannot("write");
  }

  std::string read() const {
    std::string text;
    std::string buffer(1 << 16, '\0');
    for (ssize_t count = 1; count > 0; text.append(buffer, 0, count)) {
      count = pread(descriptor(), buffer.data(), buffer.size(), static_cast<off_t>(text.size()));
      if (count < 0) cannot("read");
    }
    return text;
  }

 private:
  struct Closer {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  [[noreturn]] static void cannot(const char* verb) {
    fail(ErrorKind::kFile, "cannot {} a temporary file for Graphviz: {}", verb, std::strerror(errno));
  }

  std::unique_ptr<std::FILE, Closer> file_;
};

pid_t start_dot(const ScratchFile& input, const ScratchFile& output, const ScratchFile& errors) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input.descriptor(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output.descriptor(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors.descriptor(), STDERR_FILENO);
  std::string program = "dot";
  std::string format = "-Tsvg";
  char* const arguments[] = {program.data(), format.data(), nullptr};
  pid_t child = 0;
  const int error = posix_spawnp(&child, program.c_str(), &actions, nullptr, arguments, environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error == ENOENT) {
    fail(ErrorKind::kUnsupported,
         "pictures are laid out by Graphviz, whose `dot` is not on the PATH; install it (on Debian: "
         "`sudo apt-get install graphviz`), or write a .dot file");
  }
  if (error != 0) fail(ErrorKind::kFile, "cannot start Graphviz's `dot`: {}", std::strerror(error));
  return child;
}

/// The wait status. It is 0 in a process that ignores SIGCHLD, which has only the output to go by.
int wait_for(pid_t child, const Interrupted& interrupted) {
  for (int status = 0;; std::this_thread::sleep_for(std::chrono::milliseconds(5))) {
    const bool has_ended = waitpid(child, &status, WNOHANG) != 0;
    // Ctrl-C reaches the child too, so its end may be the first sign of one.
    if (interrupted && interrupted()) {
      if (!has_ended && kill(child, SIGKILL) == 0) waitpid(child, &status, 0);
      fail(ErrorKind::kInterrupted, "interrupted");
    }
    if (has_ended) return status;
  }
}

std::vector<std::string> elements_in(std::string_view output) {
  constexpr std::string_view kEnd = "</svg>\n";
  std::vector<std::string> elements;
  for (size_t start = output.find("<svg"); start != std::string_view::npos; start = output.find("<svg")) {
    const size_t end = output.find(kEnd, start);
    if (end == std::string_view::npos) break;
    elements.emplace_back(output.substr(start, end + kEnd.size() - start));
    output.remove_prefix(end + kEnd.size());
  }
  return elements;
}

}  // namespace

std::vector<std::string> lay_out(const std::vector<std::string>& graphs, const Interrupted& interrupted) {
  const ScratchFile input;
  const ScratchFile output;
  const ScratchFile errors;
  input.write(graphs);
  const int status = wait_for(start_dot(input, output, errors), interrupted);
  std::vector<std::string> elements = elements_in(output.read());
  // Graphviz also exits with 1 over a wire that it could not bend, and the picture is still good.
  if (elements.size() == graphs.size()) return elements;
  const std::string message = errors.read();
  fail(ErrorKind::kFile, "Graphviz's `dot` failed: {}",
       WIFSIGNALED(status) ? strsignal(WTERMSIG(status))
       : message.empty()   ? "it gave no picture"
                           : message.substr(0, message.find('\n')));
}

}  // namespace tensorgraft::draw
