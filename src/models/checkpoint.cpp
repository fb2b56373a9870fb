#include "models/checkpoint.h"

#include "core/arrays/dtypes.h"
#include "core/arrays/shape.h"
#include "core/fail.h"
#include "core/threads/watch.h"

namespace tensorgraft::models {
namespace {

safetensors::Entries read_weights(OpenFiles& files, const std::filesystem::path& folder) {
  std::error_code error;
  const auto has = [&](const char* name) { return exists(symlink_status(folder / name, error)); };
  if (has("model.safetensors")) return safetensors::read(files, folder / "model.safetensors");
  if (has("model.safetensors.index.json"))
    return safetensors::read_sharded(files, folder / "model.safetensors.index.json");
  if (has("pytorch_model.bin") || has("pytorch_model.bin.index.json")) {
    fail(ErrorKind::kUnsupported,
         "{} has its weights in pytorch_model.bin, a pickle, which can run code as it is read; write them as "
         "safetensors with transformers' save_pretrained",
         folder.string());
  }
  fail(ErrorKind::kFile, "{} has neither model.safetensors nor model.safetensors.index.json",
       folder.string());
}

}  // namespace

Checkpoint::Checkpoint(OpenFiles& files, const std::filesystem::path& folder)
    : folder_(folder.string()), entries_(read_weights(files, folder)) {}

const safetensors::Entry& Checkpoint::take(const std::string& name, const Shape& shape) {
  Watch::check();
  const auto found = entries_.find(name);
  if (found == entries_.end()) {
    fail(ErrorKind::kInvalidModel, "{} lacks the weight '{}', which its config.json calls for", folder_,
         name);
  }
  const safetensors::Entry& entry = found->second;
  if (!is_float(entry.dtype) || size_of(entry.dtype) < 2) {
    fail(ErrorKind::kUnsupported, "{}: the weight '{}' is {}, and only floats of 16 bits or more can be read",
         folder_, name, entry.dtype == DType::kUndefined ? "of an unknown type" : name_of(entry.dtype));
  }
  if (entry.shape != shape) {
    fail(ErrorKind::kInvalidModel, "{}: the weight '{}' has the shape {}, but config.json calls for {}",
         folder_, name, to_string(entry.shape), to_string(shape));
  }
  taken_.insert(name);
  return entry;
}

void Checkpoint::refuse_untaken() const {
  for (const auto& [name, entry] : entries_) {
    if (taken_.contains(name)) continue;
    fail(ErrorKind::kUnsupported,
         "{} has the weight '{}', for which the model in its config.json has no place", folder_, name);
  }
}

}  // namespace tensorgraft::models
