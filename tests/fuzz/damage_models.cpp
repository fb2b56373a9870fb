// damage_models bytes|fields COUNT SEED SEEDS FINDINGS
// damage_models FINDING
//
// Damages models from the folder SEEDS, and exercises each. One that ends in neither a result nor an Error,
// within 10 s and 4 GB, is written to the folder FINDINGS. It needs no sanitizer, and so is quick.
// The second form exercises one file as it is, for a debugger.

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <vector>

#include "formats/file_contents.h"
#include "fuzz/exercise.h"
#include "fuzz/mutate.h"

namespace {

using namespace tensorgraft;
namespace fs = std::filesystem;

constexpr unsigned kMostSeconds = 10;

/// The damaged models, each of which depends only on the seed and its number.
class Cases {
 public:
  Cases(const fs::path& folder, bool by_fields, uint64_t seed) : by_fields_(by_fields), seed_(seed) {
    std::vector<fs::path> paths(fs::directory_iterator(folder), {});
    std::sort(paths.begin(), paths.end());
    for (const fs::path& path : paths) models_.emplace_back(FileContents::open(path).bytes());
  }

  bool empty() const { return models_.empty(); }

  std::string operator[](int64_t number) const {
    fuzz::Random random((seed_ << 32) + number);
    const std::string& model = models_[random() % models_.size()];
    const std::string& donor = models_[random() % models_.size()];
    return by_fields_ ? fuzz::mutate_fields(model, donor, random) : fuzz::damage_bytes(model, random);
  }

 private:
  bool by_fields_;
  uint64_t seed_;
  std::vector<std::string> models_;
};

/// Shared with the child process, so that it outlives a crash.
struct Progress {
  int64_t next;
  std::array<int64_t, 3> outcomes;
};

/// Returns the wait status of a child that went on until the end or a fault.
int exercise_in_child(const Cases& cases, int64_t count, Progress& progress) {
  const pid_t child = fork();
  if (child == 0) {
    const rlimit no_core = {0, 0};
#ifndef TENSORGRAFT_ADDRESS_SANITIZER
    const rlimit memory = {4'000'000'000, 4'000'000'000};
    setrlimit(RLIMIT_AS, &memory);
#endif
    setrlimit(RLIMIT_CORE, &no_core);
    for (; progress.next < count; ++progress.next) {
      // Processor time, so that a busy machine makes no findings.
      const itimerval timer = {.it_value = {.tv_sec = kMostSeconds}};
      setitimer(ITIMER_PROF, &timer, nullptr);
      ++progress.outcomes.at(static_cast<size_t>(fuzz::exercise_model(cases[progress.next])));
    }
    std::_Exit(0);
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child) std::abort();
  return status;
}

}  // namespace

int main(int count, char** words) {  // NOLINT(bugprone-exception-escape): a fault is meant to end the child
  const std::vector<std::string> arguments(words + 1, words + count);
  if (arguments.size() == 1) {
    fuzz::exercise_model(FileContents::open(arguments[0]).bytes());
    return 0;
  }
  if (arguments.size() != 5 || (arguments[0] != "bytes" && arguments[0] != "fields")) {
    fmt::print(stderr, "usage: damage_models bytes|fields COUNT SEED SEEDS FINDINGS\n");
    return 2;
  }
  const int64_t total = std::stoll(arguments[1]);
  const Cases cases(arguments[3], arguments[0] == "fields", std::stoull(arguments[2]));
  if (cases.empty()) {
    fmt::print(stderr, "{} holds no models\n", arguments[3]);
    return 2;
  }
  void* shared = mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) std::abort();
  Progress& progress = *static_cast<Progress*>(shared);

  int findings = 0;
  for (int status = 0; (status = exercise_in_child(cases, total, progress)) != 0;
       ++progress.next, ++findings) {
    const fs::path path =
        fs::path(arguments[4]) / fmt::format("{}-{}-{}", arguments[0], arguments[2], progress.next);
    fs::create_directories(path.parent_path());
    std::ofstream(path, std::ios::binary) << cases[progress.next];
    fmt::print(stderr, "{}: {}\n", path.string(),
               WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "a sanitizer's report");
  }
  fmt::print("{} not read, {} not run, {} ran, {} findings\n", progress.outcomes[0], progress.outcomes[1],
             progress.outcomes[2], findings);
  return findings == 0 ? 0 : 1;
}
