// Runs an ONNX model through the public C++ API, with ones for every input and 1 for every dynamic size.
//
//     build/run_model model.onnx

#include <tensorgraft/tensorgraft.h>

#include <algorithm>
#include <cstdio>

namespace tg = tensorgraft;

namespace {

tg::Tensor ones(const tg::ValueInfo& input) {
  tg::Shape shape;
  for (const tg::Dimension& dimension : input.shape.value_or(std::vector<tg::Dimension>())) {
    const int64_t* size = std::get_if<int64_t>(&dimension);
    shape.push_back(size != nullptr ? *size : 1);
  }
  tg::Tensor tensor(input.dtype, shape);
  if (input.dtype == tg::DType::kFloat32) {
    std::ranges::fill(tensor.data<float>(), 1.0F);
  } else if (input.dtype == tg::DType::kInt64) {
    std::ranges::fill(tensor.data<int64_t>(), 1);
  } else {
    throw tg::Error(tg::ErrorKind::kUnsupported, "this example feeds only float32 and int64 inputs");
  }
  return tensor;
}

void print(const std::string& name, const tg::Tensor& tensor) {
  std::string sizes;
  for (const int64_t size : tensor.shape()) sizes += (sizes.empty() ? "" : ",") + std::to_string(size);
  std::printf("%s: %s[%s]", name.c_str(), std::string(tg::name_of(tensor.dtype())).c_str(), sizes.c_str());
  if (tensor.dtype() == tg::DType::kFloat32) {
    for (const float value : tensor.data<float>().first(std::min<int64_t>(tensor.size(), 8))) {
      std::printf(" %g", value);
    }
  }
  std::printf("\n");
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fprintf(stderr, "usage: run_model MODEL.onnx\n");
    return 2;
  }
  try {
    const tg::Session session(tg::load(argv[1]));
    tg::Feeds feeds;
    for (const tg::ValueInfo& input : session.inputs()) {
      if (!input.has_default) feeds[input.name] = ones(input);
    }
    for (const auto& [name, datum] : session.run(feeds)) print(name, datum.tensor());
  } catch (const tg::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  }
}
