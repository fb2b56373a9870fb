#include "formats/onnx/data_location.h"

#include <algorithm>
#include <fstream>
#include <vector>

#include "core/fail.h"

namespace tensorgraft::onnx {
namespace {

namespace fs = std::filesystem;

/// Empty if there is no such file.
fs::path real_path(const fs::path& path) {
  std::error_code error;
  return fs::canonical(path.empty() ? "." : path, error);
}

/// Follows one link, and gives a path whose folder is real. Empty if `link` is none.
fs::path follow(const fs::path& link) {
  std::error_code error;
  const fs::path target = link.parent_path() / fs::read_symlink(link, error);
  return error ? fs::path() : real_path(target.parent_path()) / target.filename();
}

bool is_within(const fs::path& file, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first == folder.end();
}

// In the Hugging Face cache, CACHE/REPOSITORY/snapshots/REVISION/NAME links to CACHE/REPOSITORY/blobs/TAG.
// That is the file, or a link to CACHE/blobs/XX/HASH in a store that all repositories share.

bool is_shared_store(const fs::path& folder) {
  const fs::path marker = folder / ".huggingface-shared-blobs";
  std::error_code error;
  if (folder.filename() != "blobs" || !fs::is_regular_file(fs::symlink_status(marker, error))) return false;
  char version[3] = {};
  std::ifstream(marker).read(version, sizeof version);
  return std::string_view(version, sizeof version) == std::string_view("1\n\0", sizeof version);
}

bool is_shared_blob(const fs::path& file, const fs::path& store) {
  constexpr size_t kHashDigits = 64;
  const std::string hash = file.filename().string();
  return hash.size() == kHashDigits && hash.find_first_not_of("0123456789abcdef") == std::string::npos &&
         file == store / hash.substr(0, 2) / hash && is_shared_store(store);
}

/// Whether `link`, in a snapshot that holds `folder`, leads to `file` as a blob of its own repository.
bool is_own_blob(const fs::path& folder, const fs::path& link, const fs::path& file) {
  const fs::path blob = follow(link);
  const fs::path repository = blob.parent_path().parent_path();
  const bool is_in_cache = blob.parent_path().filename() == "blobs" &&
                           repository.filename().string().find("--") != std::string::npos &&
                           is_within(folder, repository / "snapshots");
  return is_in_cache && (file == blob || is_shared_blob(file, repository.parent_path() / "blobs"));
}

/// The real folders of the path and of each link from there to the file.
std::vector<fs::path> folders_of(const fs::path& model) {
  constexpr size_t kMostLinks = 40;
  std::vector<fs::path> folders;
  for (fs::path path = real_path(model.parent_path()) / model.filename();
       path.is_absolute() && folders.size() <= kMostLinks; path = follow(path)) {
    // A shared blob's neighbours belong to other repositories.
    if (is_shared_blob(path, path.parent_path().parent_path())) break;
    folders.push_back(path.parent_path());
  }
  return folders;
}

}  // namespace

fs::path locate_data(const fs::path& model, const std::string& location) {
  const fs::path relative = fs::path(location).lexically_normal();
  if (relative.is_absolute() || *relative.begin() == "..") {
    fail(ErrorKind::kInvalidModel, "its data file {} is outside the model's folder", location);
  }
  const std::vector<fs::path> folders = folders_of(model);
  for (const fs::path& folder : folders) {
    fs::path file = real_path(folder / relative);
    if (file.empty()) continue;
    const bool is_beside =
        is_within(file, folders.front()) || is_within(file, folder) || is_within(file, folders.back());
    if (is_beside || is_own_blob(folder, folder / relative, file)) return file;
    fail(ErrorKind::kInvalidModel, "its data file {} is a link to {}, outside the model's folder", location,
         file.string());
  }
  fail(ErrorKind::kFile, "its data file {} is missing; copy or download it along with the model",
       (model.parent_path() / relative).string());
}

}  // namespace tensorgraft::onnx
