#include "formats/onnx/text_forms.h"

#include <algorithm>

#include "core/fail.h"

namespace tensorgraft::onnx {
namespace {

/// The fields with which such a file begins, whether they are in protobuf's order or sorted by name.
constexpr std::string_view kFields[] = {"ir_version",  "irVersion", "opset_import",
                                        "opsetImport", "op_type",   "opType"};

}  // namespace

bool is_text_form(std::string_view bytes) {
  const std::string_view head = bytes.substr(0, kTellingBytes);
  const auto is_text = [](unsigned char c) { return c >= ' ' || c == '\n' || c == '\r' || c == '\t'; };
  const auto is_there = [&](std::string_view field) { return head.find(field) != std::string_view::npos; };
  return std::all_of(head.begin(), head.end(), is_text) && !head.starts_with("<!") &&
         std::any_of(std::begin(kFields), std::end(kFields), is_there);
}

void refuse_text_forms(std::string_view bytes, std::string_view name) {
  if (!is_text_form(bytes)) return;
  // A byte-order mark may come first.
  const size_t start = bytes.find_first_not_of(" \t\r\n\xef\xbb\xbf");
  const bool is_json = bytes.substr(start).starts_with('{');
  const bool is_syntax = bytes.substr(start).starts_with('<');
  fail(ErrorKind::kInvalidModel,
       "{} is an ONNX model written as {}, and only the binary form loads; convert it with "
       "`onnx.save(onnx.load(path, format=\"{}\"), \"model.onnx\")`",
       name, is_json ? "JSON text" : (is_syntax ? "text in ONNX's own syntax" : "protobuf text (textproto)"),
       is_json ? "json" : (is_syntax ? "onnxtxt" : "textproto"));
}

}  // namespace tensorgraft::onnx
