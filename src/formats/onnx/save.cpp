#include <fcntl.h>
#include <sys/file.h>

#include "core/fail.h"
#include "formats/file_contents.h"
#include "formats/onnx/data_names.h"
#include "formats/onnx/write_model.h"
#include "tensorgraft/graph.h"

namespace tensorgraft {
namespace onnx {
namespace {

namespace fs = std::filesystem;

void write(const Message& message, AtomicFile& file) {
  if (message.size() > kLargestMessage) {
    fail(ErrorKind::kUnsupported, "the model takes {} bytes without its large weights, and ONNX allows 2 GB",
         message.size());
  }
  message.stream([&](std::string_view bytes) { file.append(bytes); });
  file.finish();
}

/// Makes saves into one folder take turns at its names, on a file system that has locks.
class FolderLock {
 public:
  explicit FolderLock(const fs::path& file)
      : folder_(open((file.parent_path() / ".").c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
    flock(folder_.number, LOCK_EX);
  }
  // Closing would not do, as a child may have inherited the descriptor.
  ~FolderLock() { flock(folder_.number, LOCK_UN); }

 private:
  Descriptor folder_;
};

/// The model as it is written when its data file is `data_path`.
void write_for(const Model& model, const DataFile& plan, const fs::path& data_path, AtomicFile& file) {
  DataFile data(data_path.filename().string(), plan.takes_all());
  write(write_model(model, &data), file);
}

/// Moves the saved model's data from `from` to `to`, which nothing reads. The model is whole after each step,
/// so where one fails, as on a file system without hard links, it is left as it is.
void move_data(const Model& model, const DataFile& plan, const fs::path& path, const fs::path& from,
               const fs::path& to) {
  try {
    AtomicFile file(path);
    write_for(model, plan, to, file);
    fs::create_hard_link(from, to);
    file.commit();
    fs::remove(from);
  } catch (const std::runtime_error&) {
    // The save has succeeded all the same.
  }
}

/// No rename replaces two files at once. So the data gets a name that nothing has, and the model that refers
/// to it then takes the old one's place. Only after that is the old data let go of.
void save_with_data(const Model& model, const fs::path& path, AtomicFile& file) {
  const fs::path usual = data_path(path, 0);
  DataFile plan(usual.filename().string(), false);
  if (write_model(model, &plan).size() > kLargestMessage) {
    plan = DataFile(usual.filename().string(), true);
    write_model(model, &plan);
  }
  if (plan.empty()) {
    write_for(model, plan, usual, file);
    return file.commit();
  }
  AtomicFile data_file(usual);
  plan.write(data_file);
  data_file.finish();

  const FolderLock lock(path);
  const std::vector<fs::path> old_data = data_of_this_model_alone(path);
  const fs::path claimed = claim_data_path(path);
  std::error_code error;
  try {
    write_for(model, plan, claimed, file);
    data_file.commit_as(claimed);
    file.commit();
  } catch (...) {
    fs::remove(claimed, error);
    throw;
  }
  for (const fs::path& old : old_data) fs::remove(old, error);
  if (claimed != usual && !fs::exists(fs::symlink_status(usual, error)))
    move_data(model, plan, path, claimed, usual);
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
  return message.bytes();
}

}  // namespace tensorgraft
