#include "formats/onnx/data_names.h"

#include <fcntl.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include "core/fail.h"
#include "formats/atomic_file.h"
#include "formats/onnx/carried_tensors.h"
#include "formats/onnx/text_forms.h"
#include "formats/open_files.h"

namespace tensorgraft::onnx {
namespace {

namespace fs = std::filesystem;

bool is_named_after(const fs::path& model, const std::string& location) {
  const size_t stem = model.filename().string().size() + 1;
  const int number = location.size() > stem ? std::atoi(location.substr(stem, 9).c_str()) : 0;
  return location == data_path(model, number).filename();
}

/// Spares reading the other files of a folder, which may be many.
bool may_be_model(const fs::path& file) {
  if (has_extension(file, ".onnx")) return true;
  std::string head(kTellingBytes, '\0');
  std::ifstream stream(file, std::ios::binary);
  head.resize(stream.read(head.data(), kTellingBytes).gcount());
  // Writers put the IR version first, and its tag is this byte.
  return head.starts_with('\x08') || is_text_form(head);
}

/// Drops from `data` the files that the model at `other` reads.
void drop_those_read_by(const fs::path& other, std::vector<fs::path>& data) {
  read_steadily(other, [&](OpenFiles& files) {
    const std::string_view bytes = files.open(other).bytes();
    if (is_text_form(bytes)) {
      std::erase_if(data, [&](const fs::path& file) {
        return bytes.find(file.filename().string()) != std::string_view::npos;
      });
    }
    for (const std::string& location : data_locations(bytes)) {
      std::error_code error;
      std::erase_if(data, [&](const fs::path& file) {
        return fs::equivalent(other.parent_path() / location, file, error);
      });
    }
  });
}

}  // namespace

fs::path data_path(const fs::path& model, int number) {
  return model.string() + (number == 0 ? ".data" : fmt::format(".{}.data", number));
}

fs::path claim_data_path(const fs::path& model) {
  for (int number = 0;; ++number) {
    fs::path path = data_path(model, number);
    const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (file.number >= 0) return path;
    const int error = errno;
    if (error != EEXIST) fail(ErrorKind::kFile, "cannot write {}: {}", path.string(), std::strerror(error));
  }
}

std::vector<fs::path> data_of_this_model_alone(const fs::path& model) {
  std::vector<fs::path> data;
  try {
    if (!fs::exists(model)) return {};
    read_steadily(model, [&](OpenFiles& files) {
      data.clear();
      for (const std::string& location : data_locations(files.open(model).bytes())) {
        const fs::path file = model.parent_path() / location;
        if (is_named_after(model, location) && fs::is_regular_file(file)) data.push_back(file);
      }
    });
    const fs::path home = fs::canonical(model.parent_path() / ".");
    const fs::path itself = home / model.filename();
    for (fs::path folder = home; !data.empty(); folder = folder.parent_path()) {
      const auto options =
          folder == home ? fs::directory_options::none : fs::directory_options::skip_permission_denied;
      for (const fs::directory_entry& entry : fs::directory_iterator(folder, options)) {
        const fs::path& other = entry.path();
        std::error_code error;
        if (folder != home && !has_extension(other, ".onnx")) continue;
        if (other == itself || !entry.is_regular_file(error) || is_temporary(other)) continue;
        // A link to the model will lead to the new one.
        if (entry.is_symlink(error) && fs::canonical(other, error) == itself) continue;
        if (may_be_model(other)) drop_those_read_by(other, data);
      }
      if (folder == folder.root_path()) break;
    }
  } catch (const std::runtime_error&) {
    // A model that cannot be read may need any of them.
    return {};
  }
  return data;
}

}  // namespace tensorgraft::onnx
