#include "formats/snapshot.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "core/arrays/shape.h"
#include "core/fail.h"
#include "core/threads/watch.h"

namespace tensorgraft {
namespace {

/// The system may keep what one call wrote in one piece, and map all of it when one row of a table is read.
constexpr size_t kLargestWrite = size_t{128} << 10;

/// Little enough to stay in a cache between being mapped and being copied, and a multiple of any page size.
constexpr size_t kChunk = size_t{2} << 20;

/// MADV_POPULATE_READ and MADV_POPULATE_WRITE, which older headers lack. Linux before 5.14 refuses them, and
/// then faults each page in as it is touched.
constexpr int kPopulateToRead = 22;
constexpr int kPopulateToWrite = 23;

[[noreturn]] void cannot_keep(int error) {
  fail(ErrorKind::kFile, "cannot keep a private copy of the weights: {}; set TMPDIR to a folder with room",
       std::strerror(error));
}

/// `madvise` for the pages that hold any of the bytes.
int advise(const void* start, size_t size, int advice) {
  static const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t lead = reinterpret_cast<uintptr_t>(start) % page;
  return madvise(const_cast<char*>(static_cast<const char*>(start) - lead), size + lead, advice);
}

/// A disk lets the system take back pages that nobody reads. Negative if there is none to write to, as in
/// many containers.
int open_nameless_file(size_t size) {
  const char* folder = std::getenv("TMPDIR");
  if (folder == nullptr || *folder == '\0') folder = "/tmp";
  struct statvfs disk {};
  rlimit largest{};
  const bool has_room = statvfs(folder, &disk) == 0 && disk.f_bavail * disk.f_frsize / 2 > size &&
                        getrlimit(RLIMIT_FSIZE, &largest) == 0 && largest.rlim_cur >= size;
  return has_room ? open(folder, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600) : -1;
}

/// Sorts the parts, and joins those that are closer than a call is worth.
std::vector<std::string_view> joined(std::vector<std::string_view> parts) {
  constexpr ptrdiff_t kLargestBridged = 16 << 10;
  std::sort(parts.begin(), parts.end(), [](auto a, auto b) { return a.data() < b.data(); });
  std::vector<std::string_view> runs;
  for (const std::string_view part : parts) {
    if (runs.empty() || part.begin() - runs.back().end() > kLargestBridged) {
      runs.push_back(part);
    } else {
      runs.back() = {runs.back().begin(), std::max(runs.back().end(), part.end())};
    }
  }
  return runs;
}

void write_at(int file, std::string_view bytes, size_t offset) {
  // Zeros stay a hole.
  if (bytes[0] == 0 && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0) return;
  while (!bytes.empty()) {
    const size_t size = std::min(bytes.size(), kLargestWrite - offset % kLargestWrite);
    const ssize_t count = pwrite(file, bytes.data(), size, static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) cannot_keep(errno);
    bytes.remove_prefix(count);
    offset += count;
  }
}

std::vector<size_t> starts_of(const std::vector<std::string_view>& mappings) {
  std::vector<size_t> starts = {0};
  for (const std::string_view mapping : mappings)
    starts.push_back(starts.back() + round_up(static_cast<int64_t>(mapping.size()), kChunk));
  return starts;
}

}  // namespace

Snapshot::Snapshot(std::vector<std::string_view> mappings)
    : mappings_(std::move(mappings)),
      starts_(starts_of(mappings_)),
      file_(open_nameless_file(starts_.back())) {
  if (file_.number >= 0) {
    if (ftruncate(file_.number, static_cast<off_t>(starts_.back())) != 0) cannot_keep(errno);
    return;
  }
  for (const std::string_view mapping : mappings_) {
    void* start = mmap(nullptr, mapping.size(), PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) cannot_keep(errno);
    memory_.emplace_back(static_cast<char*>(start), Unmapper{mapping.size()});
  }
}

void Snapshot::Unmapper::operator()(char* start) const { munmap(start, size); }

void Snapshot::copy(size_t mapping, std::vector<std::string_view> parts) const {
  for (std::string_view run : joined(std::move(parts))) {
    while (!run.empty()) {
      Watch::check();
      const size_t offset = run.data() - mappings_[mapping].data();
      const std::string_view chunk = run.substr(0, kChunk - offset % kChunk);
      advise(chunk.data(), chunk.size(), kPopulateToRead);
      if (file_.number >= 0) {
        write_at(file_.number, chunk, starts_[mapping] + offset);
      } else {
        std::memcpy(memory_[mapping].get() + offset, chunk.data(), chunk.size());
        advise(memory_[mapping].get() + offset, chunk.size(), MADV_DONTNEED);
      }
      advise(chunk.data(), chunk.size(), MADV_DONTNEED);
      run.remove_prefix(chunk.size());
    }
  }
}

void Snapshot::take_over(size_t mapping, bool has_gaps) {
  char* place = const_cast<char*>(mappings_[mapping].data());
  const size_t size = mappings_[mapping].size();
  const int access = has_gaps ? PROT_READ | PROT_WRITE : PROT_READ;
  if (file_.number >= 0) {
    const auto start = static_cast<off_t>(starts_[mapping]);
    if (mmap(place, size, access, MAP_SHARED | MAP_FIXED, file_.number, start) == MAP_FAILED)
      cannot_keep(errno);
    return;
  }
  if (mremap(memory_[mapping].get(), size, size, MREMAP_MAYMOVE | MREMAP_FIXED, place) == MAP_FAILED)
    cannot_keep(errno);
  // Its old addresses are free now.
  static_cast<void>(memory_[mapping].release());
  mprotect(place, size, access);
}

std::byte* open_gap(std::span<const std::byte> gap) {
  for (size_t at = 0; at < gap.size(); at += kChunk) {
    Watch::check();
    // This fails where writing would raise SIGBUS.
    if (advise(gap.data() + at, std::min(kChunk, gap.size() - at), kPopulateToWrite) != 0 && errno != EINVAL)
      cannot_keep(errno == EFAULT ? ENOSPC : errno);
  }
  return const_cast<std::byte*>(gap.data());
}

}  // namespace tensorgraft
