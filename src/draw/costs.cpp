#include <algorithm>
#include <unordered_map>

#include "core/fail.h"
#include "draw/graph_diagram.h"

namespace tensorgraft::draw {
namespace {

class Finder {
 public:
  explicit Finder(Diagram& diagram) {
    for (Box& box : diagram.boxes) {
      if (!box.is_port()) named_[box.name].push_back(&box);
    }
  }

  /// The nodes of a function are named under their call, as in "call/inner".
  Box* find(std::string name, const std::string& path) const {
    while (!named_.contains(name)) {
      const size_t slash = name.rfind('/');
      if (slash == std::string::npos) return nullptr;
      name.resize(slash);
    }
    // Several bodies may have a node of one name, and the path says which it is in.
    const auto shared_length = [&](const Box* box) {
      const std::string_view body = std::string_view(box->path).substr(0, box->path.size() - name.size());
      return path.starts_with(body) ? body.size() + 1 : 0;
    };
    const std::vector<Box*>& boxes = named_.at(name);
    return *std::max_element(boxes.begin(), boxes.end(),
                             [&](const Box* a, const Box* b) { return shared_length(a) < shared_length(b); });
  }

 private:
  std::unordered_map<std::string, std::vector<Box*>> named_;
};

int likely_cost(const Box* box) {
  constexpr Role kCheapestFirst[] = {Role::kMovement, Role::kElementwise, Role::kOther, Role::kProduct};
  const auto* found = std::find(std::begin(kCheapestFirst), std::end(kCheapestFirst), box->role);
  return found == std::end(kCheapestFirst) ? -1 : static_cast<int>(found - kCheapestFirst);
}

}  // namespace

void add_times(Diagram& diagram, const Profile& profile) {
  const Finder finder(diagram);
  bool has_nodes = false;
  bool has_match = false;
  for (const Profile::Step& step : profile.steps) {
    std::vector<Box*> boxes;
    for (const std::string& name : step.nodes) {
      has_nodes = true;
      if (Box* box = finder.find(name, step.name)) boxes.push_back(box);
    }
    if (boxes.empty()) continue;
    has_match = true;
    Box* main = *std::max_element(boxes.begin(), boxes.end(),
                                  [](const Box* a, const Box* b) { return likely_cost(a) < likely_cost(b); });
    main->cost += step.seconds;
    if (step.type != main->title) main->details.emplace_back("runs as", step.type);
    for (Box* box : boxes) {
      if (box != main) box->details.emplace_back("timed with", main->name);
    }
  }
  if (has_nodes && !has_match) fail("the profile is of another graph: none of its nodes is in this one");
  diagram.cost = profile.seconds;
}

void add_errors(Diagram& diagram, const QuantizeReport& report) {
  if (report.samples == 0) fail("the report has no errors to draw, as there were no calibration samples");
  const Finder finder(diagram);
  bool has_match = report.layers.empty();
  for (const QuantizedLayer& layer : report.layers) {
    Box* box = finder.find(layer.name, layer.path);
    if (box == nullptr) continue;
    has_match = true;
    box->cost += layer.share.value_or(0);
    box->details.emplace_back("precision",
                              layer.precision + (layer.reason.empty() ? "" : ": " + layer.reason));
    if (layer.error) box->details.emplace_back("error alone", fmt::format("{:.3g}%", 100 * *layer.error));
  }
  if (!has_match) fail("the report is of another graph: none of its layers is in this one");
  diagram.cost = 1;
  diagram.costs_are_errors = true;
}

}  // namespace tensorgraft::draw
