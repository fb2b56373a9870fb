#include "formats/onnx/load.h"

#include "core/fail.h"
#include "formats/onnx/carried_tensors.h"
#include "formats/onnx/default_graphs.h"
#include "formats/onnx/fields.h"
#include "formats/onnx/read_graph.h"
#include "formats/onnx/schema.h"

namespace tensorgraft::onnx {
namespace {

/// The first IR version in which a model says which operator sets it uses.
constexpr int64_t kIrWithOpsets = 3;

struct Signature {
  size_t offset;
  std::string_view magic;
  std::string_view description;
};

/// Files that are often mistaken for ONNX models.
constexpr Signature kSignatures[] = {
    {0, "PK\x03\x04", "a zip archive, such as a PyTorch checkpoint or an .npz file"},
    {0, "\x1f\x8b", "a gzip archive"},
    {0, "\x89HDF", "an HDF5 file, such as a Keras model"},
    {0, "\x93NUMPY", "a NumPy array"},
    {0, "\x80\x02", "a Python pickle, such as a PyTorch checkpoint"},
    {0, "GGUF", "a GGUF file"},
    {0, "<!", "a web page"},
    {0, "<html", "a web page"},
    {0, "{", "JSON text"},
    {4, "TFL3", "a TensorFlow Lite model"},
    {4, "ORTM", "in ONNX Runtime's own format"},
    {8, "{\"", "a safetensors file (load its folder, with config.json)"},
};

[[noreturn]] void refuse(std::string_view bytes, std::string_view name, std::string_view reason) {
  for (const auto& [offset, magic, description] : kSignatures) {
    if (bytes.size() > offset && bytes.substr(offset).starts_with(magic)) {
      fail(ErrorKind::kInvalidModel, "{} is {}, not an ONNX model", name, description);
    }
  }
  // Writers put the IR version first, and its tag is this byte.
  if (bytes.front() != '\x08') fail(ErrorKind::kInvalidModel, "{} is not an ONNX model", name);
  fail(ErrorKind::kInvalidModel, "{} is truncated or damaged ({} bytes): {}", name, bytes.size(), reason);
}

void read_model(Source& source, Model& model) {
  using namespace model_field;
  ModelInfo& info = model.info;
  std::vector<std::string_view> graphs;
  std::vector<std::string_view> opsets;
  std::vector<std::string_view> functions;
  for (Fields field(source.model().bytes()); field.next();) {
    switch (field.number()) {
      case kIrVersion:
        info.ir_version = field.integer();
        break;
      case kProducerName:
        info.producer_name = field.bytes();
        break;
      case kProducerVersion:
        info.producer_version = field.bytes();
        break;
      case kDomain:
        info.domain = field.bytes();
        break;
      case kModelVersion:
        info.model_version = field.integer();
        break;
      case kDocString:
        info.doc_string = field.bytes();
        break;
      case kGraph:
        graphs.push_back(field.bytes());
        break;
      case kOpsetImport:
        opsets.push_back(field.bytes());
        break;
      case kMetadata:
        info.metadata.push_back(read_entry(field.bytes()));
        break;
      case kFunction:
        functions.push_back(field.bytes());
        break;
      default:
        info.extras += embed_data(Holder::kModel, field.wire(), source);
    }
  }
  if (graphs.size() != 1) throw Malformed(graphs.empty() ? "it has no graph" : "it has several main graphs");
  for (const std::string_view message : opsets) read_opset(message, info.opsets);
  if (opsets.empty() && info.ir_version < kIrWithOpsets) info.opsets.push_back({"", 1});

  read_main_graph(graphs.front(), info, source, model.main);
  for (const std::string_view message : functions) {
    read_function(message, info, source, *model.functions.emplace_back(std::make_unique<Function>()));
  }
  pass_default_graphs(model, source.inflation());
}

}  // namespace

Graph read(Source source, std::string_view name) {
  const std::string_view bytes = source.model().bytes();
  refuse_placeholder(bytes, name, "a model");
  auto model = std::make_shared<Model>();
  try {
    read_model(source, *model);
  } catch (const Malformed& error) {
    refuse(bytes, name, error.what());
  } catch (const Error& error) {
    fail(error.kind(), "{}: {}", name, error.what());
  }
  return Graph(std::move(model));
}

}  // namespace tensorgraft::onnx
