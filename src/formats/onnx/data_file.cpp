#include "formats/onnx/data_file.h"

#include "core/arrays/shape.h"
#include "core/memory/memory.h"
#include "formats/onnx/message.h"
#include "formats/onnx/read_tensor.h"

namespace tensorgraft::onnx {
namespace {

/// A large weight starts where any system can map it by itself: Windows maps in units of 64 KB.
constexpr size_t kLarge = size_t{1} << 20;
constexpr size_t kMappingUnit = size_t{1} << 16;

}  // namespace

bool DataFile::accepts(const Weight& weight) {
  return weight.dtype() != DType::kString && raw_size(weight.dtype(), weight.size()) >= kSmallestWeight;
}

uint64_t DataFile::place(const WeightPtr& weight) {
  const size_t size = raw_size(weight->dtype(), weight->size());
  const auto [place, is_new] =
      offsets_.emplace(weight.get(), round_up(size_, size >= kLarge ? kMappingUnit : kAlignment));
  if (is_new) {
    weights_.push_back(weight);
    size_ = place->second + size;
  }
  return place->second;
}

void DataFile::write(AtomicFile& file) const {
  for (const WeightPtr& weight : weights_) {
    file.pad_to(offsets_.at(weight.get()));
    stream_weight(*weight, [&](std::string_view bytes) { file.append(bytes); });
  }
}

}  // namespace tensorgraft::onnx
