#include "formats/open_files.h"

#include <algorithm>

#include "core/fail.h"
#include "core/threads/watch.h"

namespace tensorgraft {

FileContents OpenFiles::open(const std::filesystem::path& path) {
  FileContents contents = FileContents::open(path);
  File& file = files_.emplace_back();
  // The program may change its working folder meanwhile.
  std::error_code error;
  file.path = std::filesystem::absolute(path, error);
  file.contents = contents;
  if (contents.is_mapped()) file.guard.emplace(contents.bytes());
  return contents;
}

bool OpenFiles::have_changed() const {
  return std::any_of(files_.begin(), files_.end(), [](const File& file) {
    return (file.guard && file.guard->has_tripped()) || stamp_of(file.path) != file.contents.stamp();
  });
}

std::vector<std::vector<std::string_view>> OpenFiles::parts_where(
    FunctionRef<bool(const void*)> is_wanted) const {
  std::vector<std::vector<std::string_view>> parts;
  for (const File& file : files_) {
    if (!file.contents.is_mapped()) continue;
    parts.emplace_back();
    for (const FileContents::Part& part : file.contents.shared_parts()) {
      const std::shared_ptr<const void> owner = part.owner.lock();
      if (owner && is_wanted(owner.get())) parts.back().push_back(part.bytes);
    }
  }
  return parts;
}

Snapshot& OpenFiles::snapshot() {
  if (snapshot_) return *snapshot_;
  std::vector<std::string_view> mappings;
  for (const File& file : files_) {
    if (file.contents.is_mapped()) mappings.push_back(file.contents.bytes());
  }
  return snapshot_.emplace(std::move(mappings));
}

void OpenFiles::copy_ahead(Owners owners) {
  if (owners.empty()) return;
  copied_ahead_ = std::move(owners);
  auto parts = parts_where([&](const void* owner) { return copied_ahead_.contains(owner); });
  const auto copy = [this, &to = snapshot(), parts = std::move(parts)] {
    const std::function<bool()> is_abandoned = [this] { return is_abandoned_.load(); };
    const Watch watch(is_abandoned);
    for (size_t i = 0; i < parts.size(); ++i) to.copy(i, parts[i]);
  };
  // Where no thread can be had, `detach` does it.
  copying_ = std::async(std::launch::async | std::launch::deferred, copy);
}

void OpenFiles::detach(const Owners& gaps) {
  const auto left_out = parts_where([&](const void* owner) { return gaps.contains(owner); });
  const auto to_copy =
      parts_where([&](const void* owner) { return !gaps.contains(owner) && !copied_ahead_.contains(owner); });
  for (size_t i = 0; i < to_copy.size(); ++i) snapshot().copy(i, to_copy[i]);
  if (copying_.valid()) {
    while (copying_.wait_for(std::chrono::milliseconds(10)) == std::future_status::timeout) Watch::check();
    copying_.get();
  }
  for (size_t i = 0; i < to_copy.size(); ++i) snapshot().take_over(i, !left_out[i].empty());
}

bool try_reading(FunctionRef<void(OpenFiles&)> read) {
  OpenFiles files;
  try {
    read(files);
  } catch (const std::exception& error) {
    const auto* ours = dynamic_cast<const Error*>(&error);
    if (!files.have_changed() || (ours != nullptr && ours->kind() == ErrorKind::kInterrupted)) throw;
    return false;
  }
  return !files.have_changed();
}

void read_steadily(const std::filesystem::path& path, FunctionRef<void(OpenFiles&)> read) {
  constexpr int kMostAttempts = 10;
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    if (try_reading(read)) return;
  }
  fail(ErrorKind::kFile, "{} changed, or its disk failed, each time that it was being read", path.string());
}

}  // namespace tensorgraft
