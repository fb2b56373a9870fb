#include <memory>

#include "cli/input_arguments.h"
#include "cli/profiled_model.h"
#include "core/fail.h"
#include "draw/difference.h"
#include "draw/graph_diagram.h"
#include "draw/picture.h"

namespace tensorgraft::cli {
namespace {

struct Arguments : ProfileArguments {
  std::string destination;
  std::string against;
  bool profile = false;
  draw::PictureOptions picture;
};

constexpr int kProfiledRuns = 3;

void colour_by_time(draw::Diagram& diagram, const Arguments& arguments, const LoadedModel& model) {
  if (const auto generation = profile_if_decoder(arguments, model.graph, kProfiledRuns)) {
    draw::add_times(diagram, generation->step.profile);
    diagram.run = fmt::format("One decoding step after {} tokens", generation->prompt_tokens);
  } else {
    draw::add_times(diagram, Workload(arguments, model).typical_profile(kProfiledRuns).profile);
  }
}

draw::Diagram diagram_for(const Arguments& arguments, const ModelLocator& locate) {
  const bool sets_run = !arguments.inputs.empty() || !arguments.shapes.empty() || arguments.threads != 0 ||
                        arguments.prompt_tokens != 0 || arguments.batch != 0 || arguments.device != "cpu";
  if (sets_run && !arguments.profile) fail("inputs, shapes, tokens, threads and devices are for --profile");
  if (arguments.profile && !arguments.against.empty())
    fail("--profile and --against both set the colours; give one of them");
  const LoadedModel model = load_located(arguments, locate);
  draw::Diagram diagram = draw::diagram_of(model.graph);
  const std::filesystem::path path = arguments.model;
  diagram.groups[0].title = (path.has_filename() ? path : path.parent_path()).filename().string();
  if (arguments.profile) colour_by_time(diagram, arguments, model);
  if (arguments.against.empty()) return diagram;
  return draw::difference(draw::diagram_of(load(arguments.against, arguments.import.parse())), diagram);
}

int run(const Arguments& arguments, const ModelLocator& locate) {
  if (arguments.destination.empty())
    fail("draw needs a file to write; give it with -o, as .html, .svg or .dot");
  const draw::Format format = draw::format_of(arguments.destination);
  const draw::Picture picture(diagram_for(arguments, locate), arguments.picture);
  {
    const InterruptScope interrupt_scope;
    const Progress progress("Laying out");
    picture.save(arguments.destination, InterruptScope::is_interrupted);
  }
  const draw::Contents& whole = picture.whole();
  const size_t added = whole.count(draw::Change::kAdded);
  const size_t removed = whole.count(draw::Change::kRemoved);
  const size_t changed = whole.count(draw::Change::kChanged);
  if (arguments.json) {
    Json json = Json::object({{"file", arguments.destination}, {"nodes", whole.nodes}});
    if (!arguments.against.empty())
      json.set("difference", Json::object({{"added", added}, {"removed", removed}, {"changed", changed}}));
    print(json.text());
    return kSuccess;
  }
  print_line(
      fmt::format("Drew {} node{} to {}", whole.nodes, whole.nodes == 1 ? "" : "s", arguments.destination));
  if (!arguments.against.empty())
    print_line(fmt::format("{} added, {} removed and {} changed", added, removed, changed));
  if (format != draw::Format::kHtml && picture.shown() < whole.boxes)
    print_line("Its blocks are folded; to look inside, write .html or give --around or --unfold");
  return kSuccess;
}

}  // namespace

Command draw_command(const ModelLocator& locate) {
  const auto arguments = std::make_shared<Arguments>();
  Arguments& a = *arguments;
  return {
      "draw",
      "Draw a model as a page to explore, as SVG or as DOT",
      {"draw model.onnx -o model.html", "draw model.onnx -o part.svg --around /layer.3/MatMul --depth 3",
       "draw model.onnx -o time.html --profile --shape tokens=128",
       "draw fast.onnx -o changes.html --against model.onnx"},
      a.import.options(a.profile_options({
          {"model", "MODEL", "The ONNX model or TensorFlow graph", &a.model},
          {"-o,--output", "FILE", "Where to write the picture: .html, .svg or .dot", &a.destination},
          {"--around", "NAME", "Draw only the neighbourhood of this node or value", &a.picture.around},
          {"--depth", "N", "How many wires that reaches each way (default 2)", &a.picture.depth},
          {"--unfold", "", "Open every body and block; slow past a thousand nodes", &a.picture.unfold},
          {"--against", "MODEL", "Show what has changed since this earlier model", &a.against},
          {"--profile", "", "Run the model, and colour its nodes by their time", &a.profile},
          {"-i,--input", "FILE", "For --profile: FILE.npz or NAME=FILE.npy. Others are random", &a.inputs},
          shape_option(&a.shapes),
          {"--threads", "N", "For --profile: the most threads to use", &a.threads},
          {"--device", "NAME", "For --profile: cpu (default), cuda, opencl...", &a.device},
          {"--plugin", "FILE", "A shared library of operators to load; may be repeated", &a.plugins},
          {"--json", "", "Print JSON", &a.json},
      })),
      [arguments, locate] { return run(*arguments, locate); }};
}

}  // namespace tensorgraft::cli
