// tg.Picture, and the work behind tensorgraft/_draw.py.

#include "core/fail.h"
#include "draw/difference.h"
#include "draw/graph_diagram.h"
#include "draw/picture.h"
#include "draw/pipeline_diagram.h"
#include "gil.h"
#include "handles.h"
#include "ir/model.h"

namespace tensorgraft::python {
namespace {

using nb::literals::operator""_a;
using draw::Format;
using draw::Picture;

/// A notebook shows a picture of at most so many boxes.
constexpr size_t kMostShown = 120;

/// Lays out without the GIL, and lets a signal's handler stop that.
void run_released(FunctionRef<void(const draw::Interrupted&)> work) {
  try {
    const ReleasedGil released;
    work([] {
      const HeldGil acquired;
      return PyErr_CheckSignals() < 0;
    });
  } catch (const Error&) {
    if (PyErr_Occurred() != nullptr) throw nb::python_error();
    throw;
  }
}

template <Format format>
nb::object text_of(const Picture& picture) {
  std::string text;
  run_released([&](const draw::Interrupted& interrupted) { text = picture.text(format, interrupted); });
  return to_python(text);
}

void save(const Picture& picture, nb::handle path) {
  const std::filesystem::path target = path_from(path);
  run_released([&](const draw::Interrupted& interrupted) { picture.save(target, interrupted); });
}

/// Where there is no picture to be had, a notebook falls back on `repr`.
nb::dict bundle_if_small(const Picture& picture) {
  nb::dict bundle;
  try {
    if (picture.shown() <= kMostShown) bundle["image/svg+xml"] = text_of<Format::kSvg>(picture);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kUnsupported) throw;
  }
  return bundle;
}

nb::dict graph_bundle(const Graph& graph, const nb::args& /*unused*/, const nb::kwargs& /*unused*/) {
  size_t nodes = 0;
  {
    const ModelLock lock(graph.model(), ModelLock::kRead);
    graph.model().main.for_each_node([&](const Node& node) { nodes += node.is("Constant") ? 0 : 1; });
  }
  return nodes <= kMostShown ? bundle_if_small(Picture(draw::diagram_of(graph))) : nb::dict();
}

std::vector<std::string> texts_from(nb::handle texts) {
  std::vector<std::string> list;
  for (const nb::handle text : texts) list.push_back(text_from(text));
  return list;
}

Profile profile_from(nb::handle record) {
  Profile profile = {.seconds = nb::cast<double>(record.attr("seconds"))};
  for (const nb::handle step : record.attr("steps")) {
    profile.steps.push_back({text_from(step.attr("name")), text_from(step.attr("type")),
                             texts_from(step.attr("nodes")), nb::cast<double>(step.attr("seconds"))});
  }
  return profile;
}

QuantizeReport errors_from(nb::handle record) {
  const auto number = [](nb::handle x) {
    return x.is_none() ? std::nullopt : std::optional(nb::cast<double>(x));
  };
  QuantizeReport report = {.samples = nb::cast<size_t>(record.attr("samples"))};
  for (const nb::handle layer : record.attr("layers")) {
    const auto text = [&](const char* name) {
      return layer.attr(name).is_none() ? "" : text_from(layer.attr(name));
    };
    report.layers.push_back({text("name"), text("path"), text("op_type"), text("precision"), text("reason"),
                             number(layer.attr("error")), number(layer.attr("share"))});
  }
  return report;
}

Picture draw_graph(nb::handle source, nb::handle against, nb::handle profile, nb::handle errors,
                   nb::handle around, int depth, bool unfold) {
  draw::Diagram diagram = draw::diagram_of(graph_from(source));
  if (!profile.is_none()) draw::add_times(diagram, profile_from(profile));
  if (!errors.is_none()) draw::add_errors(diagram, errors_from(errors));
  if (!against.is_none()) diagram = draw::difference(draw::diagram_of(graph_from(against)), diagram);
  return Picture(std::move(diagram), {text_from(around), depth, unfold});
}

std::vector<draw::Source> sources_from(nb::handle pairs) {
  std::vector<draw::Source> sources;
  for (const nb::handle pair : pairs) sources.push_back({nb::cast<int>(pair[0]), nb::cast<int>(pair[1])});
  return sources;
}

Picture draw_pipeline(int inputs, const nb::list& stages, const nb::list& outputs, nb::handle around,
                      int depth, bool unfold) {
  std::vector<draw::Stage> list;
  for (const nb::handle stage : stages) {
    list.push_back({text_from(stage[0]), sources_from(stage[1]), nb::cast<int>(stage[2]),
                    texts_from(stage[3]), nb::cast<double>(stage[4])});
  }
  return Picture(draw::diagram_of(inputs, list, sources_from(outputs)), {text_from(around), depth, unfold});
}

}  // namespace

void bind_draw(nb::module_& module) {
  nb::class_<Picture>(module, "Picture", "A graph or a pipeline as it was when `draw` was called.")
      .def("save", save, "path"_a.none(), "Writes .html, .svg or .dot, whole or not at all.")
      .def("html", text_of<Format::kHtml>, "One page to explore, which loads nothing else.")
      .def("svg", text_of<Format::kSvg>, "The outermost sheet, laid out by Graphviz.")
      .def("dot", text_of<Format::kDot>, "That sheet in Graphviz's language. It needs no Graphviz.")
      .def("_repr_svg_", text_of<Format::kSvg>)
      .def("_bundle_if_small", bundle_if_small)
      .def("__repr__", [](const Picture& picture) {
        return to_python(fmt::format("<tensorgraft.Picture: {} nodes>", picture.whole().nodes));
      });
  class_of<Graph>().def("_repr_mimebundle_", graph_bundle);
  module.def("_draw_graph", draw_graph, "source"_a.none(), "against"_a.none(), "profile"_a.none(),
             "errors"_a.none(), "around"_a, "depth"_a, "unfold"_a);
  module.def("_draw_pipeline", draw_pipeline);
}

}  // namespace tensorgraft::python
