#include "formats/onnx/source.h"

#include <algorithm>
#include <charconv>

#include "core/fail.h"

namespace tensorgraft::onnx {
namespace {

namespace fs = std::filesystem;

/// Empty if there is no such file.
fs::path real_path(const fs::path& path) {
  std::error_code error;
  return fs::canonical(path.empty() ? "." : path, error);
}

bool is_within(const fs::path& file, const fs::path& folder) {
  return !folder.empty() &&
         std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first == folder.end();
}

size_t parse_size(const std::string& text, std::string_view key) {
  size_t value = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (!text.empty() && (error != std::errc() || stop != end)) {
    fail(ErrorKind::kInvalidModel, "its external data has {} '{}', which is not a count of bytes", key, text);
  }
  return value;
}

}  // namespace

fs::path Source::locate(const std::string& location) const {
  if (location.empty() || location.find('\0') != std::string::npos) {
    fail(ErrorKind::kInvalidModel, "its external data names no file");
  }
  if (path_.empty()) {
    fail(ErrorKind::kFile, "its data is in the file {}, so the model must be loaded by its path", location);
  }
  const fs::path relative = fs::path(location).lexically_normal();
  if (relative.is_absolute() || *relative.begin() == "..") {
    fail(ErrorKind::kInvalidModel, "its data file {} is outside the model's folder", location);
  }
  // In the Hugging Face cache the model and its data are both links into one folder of blobs.
  const fs::path link_folder = real_path(path_.parent_path());
  const fs::path real_folder = real_path(path_).parent_path();
  fs::path file = real_path(link_folder / relative);
  if (file.empty() && !real_folder.empty()) file = real_path(real_folder / relative);
  if (file.empty()) {
    fail(ErrorKind::kFile, "its data file {} is missing; copy or download it along with the model",
         (path_.parent_path() / relative).string());
  }
  if (!is_within(file, link_folder) && !is_within(file, real_folder)) {
    fail(ErrorKind::kInvalidModel, "its data file {} is a link to {}, outside the model's folder", location,
         file.string());
  }
  return file;
}

Weight::Stored Source::external(const ExternalData& data, size_t needed) {
  auto found = data_files_.find(data.location);
  if (found == data_files_.end()) {
    found = data_files_.emplace(data.location, FileContents::open(locate(data.location))).first;
    inflation_.credit(found->second.bytes().size());
  }
  const FileContents& file = found->second;
  if (needed > 0) refuse_placeholder(file.bytes(), data.location, "a file of weights");

  const size_t offset = parse_size(data.offset, "offset");
  size_t length = parse_size(data.length, "length");
  if (length == 0) length = needed;
  const size_t size = file.bytes().size();
  if (offset > size || length > size - offset) {
    fail(ErrorKind::kInvalidModel,
         "it needs {} bytes at offset {} of {}, which has only {} and may be truncated", length, offset,
         data.location, size);
  }
  return file.share(file.bytes().substr(offset, length));
}

}  // namespace tensorgraft::onnx
