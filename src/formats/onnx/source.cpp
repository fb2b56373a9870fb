#include "formats/onnx/source.h"

#include <charconv>

#include "core/fail.h"
#include "formats/onnx/data_location.h"

namespace tensorgraft::onnx {
namespace {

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

const FileContents& Source::data_file(const std::string& location) {
  if (const auto found = data_files_.find(location); found != data_files_.end()) return found->second;
  if (location.empty() || location.find('\0') != std::string::npos) {
    fail(ErrorKind::kInvalidModel, "its external data names no file");
  }
  if (files_ == nullptr) {
    fail(ErrorKind::kFile, "its data is in the file {}, so the model must be loaded by its path", location);
  }
  const FileContents& file = data_files_[location] = files_->open(locate_data(path_, location));
  inflation_.credit(file.bytes().size());
  return file;
}

Weight::Stored Source::external(const ExternalData& data, size_t needed) {
  const FileContents& file = data_file(data.location);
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
