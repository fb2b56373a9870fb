#include <protozero/pbf_reader.hpp>

#include "arrays.h"
#include "bindings.h"
#include "core/fail.h"
#include "gil.h"
#include "handles.h"
#include "ir/model.h"
#include "ir/text.h"
#include "tensorgraft/load_options.h"
#include "tensorgraft/maps.h"

namespace tensorgraft::python {
namespace {

using nb::literals::operator""_a;

bool is_path(nb::handle object) { return PyUnicode_Check(object.ptr()) || nb::hasattr(object, "__fspath__"); }

Graph load_source(nb::handle source, const LoadOptions& options = {}) {
  if (is_path(source)) {
    const std::filesystem::path path = path_from(source);
    const ReleasedGil released;
    return load(path, options);
  }
  const bool is_proto = nb::hasattr(source, "SerializeToString") &&
                        (nb::hasattr(source, "opset_import") || nb::hasattr(source, "versions"));
  if (!is_proto && PyObject_CheckBuffer(source.ptr()) == 0) {
    fail("a model must be a path, bytes or a ModelProto, not {}", kind_of(source));
  }
  const nb::bytes bytes(is_proto ? source.attr("SerializeToString")()
                                 : checked(PyBytes_FromObject(source.ptr())));
  const std::string_view content(bytes.c_str(), bytes.size());
  const ReleasedGil released;
  return load_bytes(content, options);
}

/// The keys and values of a mapping, or none for None.
std::vector<std::pair<std::string, nb::object>> entries_of(nb::handle mapping, const char* parameter) {
  std::vector<std::pair<std::string, nb::object>> entries;
  if (mapping.is_none()) return entries;
  if (!nb::hasattr(mapping, "items")) fail("{} must be a dict by name, not {}", parameter, kind_of(mapping));
  for (const nb::handle item : mapping.attr("items")()) entries.emplace_back(text_from(item[0]), item[1]);
  return entries;
}

ModelPart part_from(nb::handle part) {
  if (part.is_none()) return ModelPart::kWhole;
  const std::string name = PyUnicode_Check(part.ptr()) ? text_from(part) : "";
  if (name == "encoder") return ModelPart::kEncoder;
  if (name == "decoder") return ModelPart::kDecoder;
  if (name == "features") return ModelPart::kFeatures;
  fail("part must be 'encoder', 'decoder', 'features' or None, not {}", nb::repr(part).c_str());
}

Graph load_with_options(nb::handle source, nb::handle input_types, nb::handle input_shapes,
                        nb::handle outputs, bool mapped, bool allow_newer_opset, nb::handle part) {
  LoadOptions options = {.mapped = mapped, .allow_newer_opset = allow_newer_opset, .part = part_from(part)};
  for (const auto& [name, dtype] : entries_of(input_types, "input_types")) {
    options.input_types[name] = dtype_from(dtype);
  }
  for (const auto& [name, shape] : entries_of(input_shapes, "input_shapes")) {
    if (shape.is_none()) fail("the shape of '{}' must be a list of sizes, not None", name);
    options.input_shapes[name] = *shape_from(shape);
  }
  if (PyUnicode_Check(outputs.ptr())) {
    options.outputs.push_back(text_from(outputs));
  } else if (!outputs.is_none()) {
    for (const nb::handle name : outputs) options.outputs.push_back(text_from(name));
  }
  return load_source(source, options);
}

/// A graph's doc_string is among the fields that the IR keeps as they were in the file.
std::string description_of(const Block& block) {
  constexpr protozero::pbf_tag_type kDocString = 10;
  protozero::pbf_reader fields(block.extras);
  return fields.next(kDocString, protozero::pbf_wire_type::length_delimited) ? fields.get_string() : "";
}

nb::dict metadata_of(const Graph& graph) {
  const ModelLock lock(graph.model(), ModelLock::kRead);
  const ModelInfo& info = graph.model().info;
  nb::dict custom;
  for (const auto& [key, value] : info.metadata) custom[to_python(key)] = to_python(value);
  nb::dict fields;
  fields["producer_name"] = to_python(info.producer_name);
  fields["domain"] = to_python(info.domain);
  fields["description"] = to_python(info.doc_string);
  fields["version"] = info.model_version;
  fields["graph_name"] = to_python(graph.model().main.name);
  fields["graph_description"] = to_python(description_of(graph.model().main));
  fields["custom_metadata_map"] = custom;
  return fields;
}

void save(const Graph& graph, nb::handle path, bool external_data) {
  const std::filesystem::path target = path_from(path);
  const ReleasedGil released;
  graph.save(target, {.external_data = external_data});
}

nb::bytes to_bytes(const Graph& graph) {
  const std::string bytes = graph.to_bytes();
  return nb::bytes(bytes.data(), bytes.size());
}

nb::object text(const Graph& graph) { return to_python(graph.text()); }

nb::object summary(const Graph& graph) {
  const ModelLock lock(graph.model(), ModelLock::kRead);
  const Block& main = graph.model().main;
  return to_python(
      printable(fmt::format("<tensorgraft.Graph '{}': {} nodes>", main.name, main.node_count())));
}

/// By name, the element types of the keys and of the values.
nb::dict map_types_of(const Graph& graph) {
  nb::dict types;
  for (const MapInfo& info : declared_maps(graph))
    types[to_python(info.name)] = nb::make_tuple(numpy_dtype(info.key), numpy_dtype(info.value));
  return types;
}

}  // namespace

std::filesystem::path path_from(nb::handle path) {
  if (!is_path(path)) fail("expected a path but got {}", kind_of(path));
  const nb::bytes bytes(nb::module_::import_("os").attr("fsencode")(path));
  std::string name(bytes.c_str(), bytes.size());
  if (name.find('\0') != std::string::npos)
    fail("the path {} holds a null character", nb::repr(path).c_str());
  return name;
}

Graph graph_from(nb::handle source) {
  return nb::isinstance<Graph>(source) ? nb::cast<Graph>(source) : load_source(source);
}

nb::list to_python(const std::vector<ValueInfo>& infos) {
  const nb::object type = nb::module_::import_("tensorgraft._value_info").attr("ValueInfo");
  nb::list result;
  for (const ValueInfo& info : infos) {
    const nb::object dtype =
        info.dtype == DType::kUndefined ? nb::none() : nb::borrow(numpy_dtype(info.dtype));
    result.append(type(to_python(info.name), dtype, shape_to_python(info.shape), info.is_sequence,
                       info.is_optional, info.has_default));
  }
  return result;
}

void bind_graph(nb::module_& module) {
  // The thread that has the graph may need the GIL to finish.
  wrap_model_waits([](FunctionRef<void()> wait) {
    std::optional<ReleasedGil> released;
    if (holds_gil()) released.emplace();
    wait();
  });
  nb::class_<Graph>(module, "Graph", "A model: its graph, weights and metadata. `load` makes one.")
      .def_prop_ro(
          "inputs", [](const Graph& graph) { return to_python(graph.inputs()); },
          "The inputs, as the model declares them.")
      .def_prop_ro(
          "outputs", [](const Graph& graph) { return to_python(graph.outputs()); },
          "The outputs, as the model declares them.")
      .def("save", save, "path"_a.none(), nb::kw_only(), "external_data"_a = false,
           "Writes ONNX, whole or not at all. The weights go in a file beside it if asked, and past 2 GB.")
      .def("to_bytes", to_bytes, "The serialised ModelProto, which cannot exceed 2 GB.")
      .def("text", text, "The graph for people to read, a node to a line.")
      .def("__getstate__", to_bytes)
      .def("__setstate__", [](Graph* self, nb::handle bytes) { new (self) Graph(load_source(bytes)); })
      .def("__str__", text)
      .def("__repr__", summary)
      .def("_map_types", map_types_of)
      .def("_metadata", metadata_of);
  module.def(
      "load", load_with_options, "source"_a.none(), nb::kw_only(), "input_types"_a = nb::none(),
      "input_shapes"_a = nb::none(), "outputs"_a = nb::none(), "mapped"_a = false,
      "allow_newer_opset"_a = false, "part"_a = nb::none(),
      "Reads an ONNX model or a frozen TensorFlow graph from a path, bytes or a protobuf message. The first "
      "three options are for TensorFlow: they replace its inputs' types and shapes, and name its outputs. "
      "The "
      "graph does not depend on its files, unless `mapped` leaves the weights there. `allow_newer_opset` "
      "reads an opset that is newer than we know as the newest that we do. From a folder with config.json "
      "and "
      "safetensors it builds the graph, or only its `part`: 'encoder', 'decoder' or 'features'.");
}

}  // namespace tensorgraft::python
