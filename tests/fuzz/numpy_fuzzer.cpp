// The libFuzzer target for .npy and .npz files.

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

#include "formats/npy/npy.h"
#include "formats/npy/npz.h"
#include "tensorgraft/error.h"

namespace {

using namespace tensorgraft;

/// The readers take paths, so the bytes go into a file that lives in memory.
std::string as_file(const uint8_t* data, size_t size) {
  static const int file = memfd_create("arrays", 0);
  if (ftruncate(file, 0) != 0 || pwrite(file, data, size, 0) != static_cast<ssize_t>(size)) std::abort();
  return "/proc/self/fd/" + std::to_string(file);
}

/// What could be read and written must come back with its type and shape.
void write_and_read(const Tensor& tensor) {
  std::string bytes;
  encode_npy(tensor, [&](std::string_view piece) { bytes += piece; });
  const Tensor again = decode_npy(bytes, "the copy");
  if (again.dtype() != tensor.dtype() || again.shape() != tensor.shape()) std::abort();
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string path = as_file(data, size);
  try {
    if (size > 0 && data[0] == 'P') {
      for (const auto& array : read_npz(path)) write_and_read(array.second);
    } else {
      write_and_read(read_npy(path));
    }
  } catch (const Error&) {
    // A clear error is a proper end.
  }
  return 0;
}
