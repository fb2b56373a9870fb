#include <climits>

#include "core/fail.h"
#include "formats/onnx/write_model.h"
#include "tensorgraft/graph.h"

namespace tensorgraft {
namespace onnx {
namespace {

namespace fs = std::filesystem;

/// Protobuf's parsers refuse a larger message, and some of them one that is within a few bytes of this.
constexpr uint64_t kLargestMessage = INT_MAX - 1024;

void write(const Message& message, AtomicFile& file) {
  if (message.size() > kLargestMessage) {
    fail(ErrorKind::kUnsupported, "the model takes {} bytes without its large weights, and ONNX allows 2 GB",
         message.size());
  }
  message.stream([&](std::string_view bytes) { file.append(bytes); });
  file.finish();
}

/// No rename replaces two files at once, and the old model must never meet the new data. So the new data
/// gets a second name, and a model that uses it stands in while the data file is replaced. Returns that
/// name, or an empty one where the file system has no hard links.
fs::path stand_in(const Model& model, const fs::path& path, DataFile& data, const AtomicFile& data_file) {
  fs::path alias = temporary_beside(path);
  data.location = alias.filename().string();
  AtomicFile interim(path);
  write(write_model(model, &data), interim);
  std::error_code error;
  fs::create_hard_link(data_file.temporary(), alias, error);
  if (error) return {};
  try {
    interim.commit();
  } catch (const Error&) {
    fs::remove(alias, error);
    throw;
  }
  return alias;
}

void save_with_data(const Model& model, const fs::path& path, AtomicFile& file) {
  const fs::path data_path = path.string() + ".data";
  DataFile data;
  data.location = data_path.filename().string();
  write(write_model(model, &data), file);
  if (data.empty()) return file.commit();

  AtomicFile data_file(data_path);
  data.write(data_file);
  data_file.finish();
  std::error_code error;
  const bool replaces_pair = fs::exists(path, error) && fs::exists(data_path, error);
  const fs::path alias = replaces_pair ? stand_in(model, path, data, data_file) : fs::path();
  data_file.commit();
  file.commit();
  if (!alias.empty()) fs::remove(alias, error);
}

}  // namespace
}  // namespace onnx

void Graph::save(const std::filesystem::path& path, const SaveOptions& options) const {
  const ModelLock lock(*model_, ModelLock::kRead);
  AtomicFile file(path);
  if (!options.external_data) {
    const onnx::Message whole = onnx::write_model(*model_, nullptr);
    if (whole.size() <= onnx::kLargestMessage) {
      onnx::write(whole, file);
      return file.commit();
    }
  }
  onnx::save_with_data(*model_, path, file);
}

std::string Graph::to_bytes() const {
  const ModelLock lock(*model_, ModelLock::kRead);
  const onnx::Message message = onnx::write_model(*model_, nullptr);
  if (message.size() > onnx::kLargestMessage) {
    fail(ErrorKind::kUnsupported,
         "the model takes {} bytes, and ONNX allows 2 GB in one piece; save it to a file", message.size());
  }
  std::string bytes;
  bytes.reserve(message.size());
  message.stream([&](std::string_view part) { bytes += part; });
  return bytes;
}

}  // namespace tensorgraft
