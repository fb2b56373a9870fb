// The libFuzzer target for ONNX files, or with TENSORGRAFT_GRAPH_DEF for TensorFlow's.

#include <cstring>

#include "core/threads/work_limit.h"
#include "formats/tensorflow/detect.h"
#include "fuzz/exercise.h"
#include "fuzz/mutate.h"

namespace {

using namespace tensorgraft;

#ifdef TENSORGRAFT_GRAPH_DEF
constexpr bool kTakesGraphDefs = true;
#else
constexpr bool kTakesGraphDefs = false;
#endif

std::string_view view(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

size_t deliver(const std::string& bytes, uint8_t* out, size_t room) {
  const size_t size = std::min(bytes.size(), room);
  std::memcpy(out, bytes.data(), size);
  return size;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names
extern "C" {

size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t room);

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (tensorflow::is_graph_def(view(data, size)) != kTakesGraphDefs) return -1;
  // Sanitized kernels are slow, and the time is better spent on another input than on a valid but long run.
  const WorkLimit limit(5e6);
  fuzz::exercise_model(view(data, size));
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
  fuzz::Random random(seed);
  if (random() % 4 == 0) return LLVMFuzzerMutate(data, size, room);
  return deliver(fuzz::mutate_fields(view(data, size), {}, random), data, room);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t* data, size_t size, const uint8_t* donor, size_t donor_size,
                                 uint8_t* out, size_t room, unsigned seed) {
  fuzz::Random random(seed);
  return deliver(fuzz::mutate_fields(view(data, size), view(donor, donor_size), random), out, room);
}
}
// NOLINTEND(readability-identifier-naming)
