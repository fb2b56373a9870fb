#include "draw/pipeline_diagram.h"

#include "core/fail.h"

namespace tensorgraft::draw {

Diagram diagram_of(int inputs, const std::vector<Stage>& stages, const std::vector<Source>& outputs) {
  Diagram diagram;
  diagram.add(Group{"pipeline"});
  const auto add_port = [&](Role role, const char* word, int index, int64_t count) {
    const std::string name = count == 1 ? word : fmt::format("{} {}", word, index);
    return diagram.add(Box{role, name, name, name});
  };
  const auto connect = [&](const Source& source, int reader, int operand) {
    const bool is_fed = source.stage == kNone;
    const bool is_one_of_several = !is_fed && stages.at(source.stage).outputs > 1;
    diagram.wires.push_back({is_fed ? source.output : inputs + source.stage, reader,
                             is_fed ? 0 : source.output, operand, "",
                             is_one_of_several ? fmt::format("output {}", source.output) : ""});
  };
  for (int i = 0; i < inputs; ++i) add_port(Role::kInput, "input", i, inputs);
  for (const Stage& stage : stages) {
    Box box = {Role::kProduct, stage.name, stage.name, stage.name, stage.name, {}, stage.notes};
    for (const std::string& note : stage.notes) box.details.emplace_back("runs", note);
    box.cost = stage.busy_seconds;
    diagram.cost += stage.busy_seconds;
    const int index = diagram.add(std::move(box));
    for (int i = 0; i < std::ssize(stage.inputs); ++i) connect(stage.inputs[i], index, i);
  }
  for (int i = 0; i < std::ssize(outputs); ++i)
    connect(outputs[i], add_port(Role::kOutput, "output", i, std::ssize(outputs)), 0);
  return diagram;
}

}  // namespace tensorgraft::draw
