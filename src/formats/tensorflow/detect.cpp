#include "formats/tensorflow/detect.h"

#include "core/fail.h"
#include "formats/tensorflow/graph_def.h"

namespace tensorgraft::tensorflow {
namespace {

/// The tags of fields 1 and 2 where they hold a string or a message.
constexpr char kFirstField = '\x0a';
constexpr char kSecondField = '\x12';

/// The first byte inside the field with which `bytes` start, even if that field is cut short; 0 if none.
char first_inner_byte(std::string_view bytes) {
  size_t at = 1;
  while (at < bytes.size() && (bytes[at] & 0x80) != 0) ++at;
  return at + 1 < bytes.size() ? bytes[at + 1] : '\0';
}

/// A MetaGraphDef has a description and then a GraphDef.
bool is_meta_graph(std::string_view bytes) {
  try {
    Fields field(bytes);
    return bytes.starts_with(kFirstField) && field.next() && field.next() &&
           field.wire().front() == kSecondField && is_graph_def(field.bytes());
  } catch (const Malformed&) {
    return false;
  }
}

/// A SavedModel has a version and then MetaGraphDefs. An ONNX model has its producer's name there.
bool is_saved_model(std::string_view bytes) {
  try {
    Fields field(bytes);
    return bytes.starts_with("\x08\x01\x12") && field.next() && field.next() && is_meta_graph(field.bytes());
  } catch (const Malformed&) {
    return false;
  }
}

[[noreturn]] void ask_to_freeze(std::string_view name) {
  fail(ErrorKind::kUnsupported,
       "{} is a TensorFlow SavedModel, not a frozen graph; freeze it with `from "
       "tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2 as freeze; "
       "model = tf.saved_model.load(folder); graph = freeze(model.signatures[\"serving_default\"]).graph; "
       "tf.io.write_graph(graph, \".\", \"frozen.pb\", as_text=False)`",
       name);
}

}  // namespace

bool is_graph_def(std::string_view bytes) {
  // The first node, and in it the name.
  return bytes.starts_with(kFirstField) && first_inner_byte(bytes) == kFirstField;
}

void refuse_saved_model(const std::filesystem::path& path) {
  for (const char* file : {"saved_model.pb", "saved_model.pbtxt"}) {
    std::error_code error;
    if (!path.empty() && std::filesystem::exists(path / file, error)) ask_to_freeze(path.string());
  }
}

void refuse_other_forms(std::string_view bytes, std::string_view name) {
  if (is_saved_model(bytes) || bytes.starts_with("saved_model_schema_version")) ask_to_freeze(name);
  if (is_meta_graph(bytes)) {
    fail(ErrorKind::kUnsupported,
         "{} is the MetaGraph of a TensorFlow checkpoint, not a frozen graph; restore it and freeze it with "
         "tf.compat.v1.graph_util.convert_variables_to_constants",
         name);
  }
  if (bytes.starts_with("node {")) {
    fail(ErrorKind::kUnsupported,
         "{} is a TensorFlow graph as text; write it with tf.io.write_graph(..., as_text=False)", name);
  }
}

}  // namespace tensorgraft::tensorflow
