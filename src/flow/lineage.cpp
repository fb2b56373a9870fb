#include "flow/lineage.h"

#include <algorithm>
#include <iterator>
#include <numeric>
#include <set>

namespace tensorgraft::flow {
namespace {

/// Stages, in order.
using Stages = std::vector<int>;

Stages both(const Stages& a, const Stages& b) {
  Stages stages;
  std::ranges::set_intersection(a, b, std::back_inserter(stages));
  return stages;
}

Stages either(const Stages& a, const Stages& b) {
  Stages stages;
  std::ranges::set_union(a, b, std::back_inserter(stages));
  return stages;
}

class Tracer {
 public:
  explicit Tracer(const Topology& topology) {
    for (const StageSpec& stage : topology.stages) add(stage);
    add(outputs_of(topology));
  }

  std::vector<Lineage> result() && {
    for (int stage = 0; stage < all_.size(); ++stage) {
      Lineage& lineage = all_[stage];
      for (Stages& stages : lineage.inherited) stages = both(stages, traced_);
      lineage.bequeathed = both(lineage.bequeathed, traced_);
      lineage.is_traced = std::ranges::binary_search(traced_, stage);
      lineage.origin_size = traced_.empty() ? 0 : traced_.back() + 1;
    }
    return std::move(all_);
  }

 private:
  /// Ports, as a stage and an output.
  using Ports = std::set<std::pair<int, int>>;

  void add(const StageSpec& stage) {
    Lineage lineage;
    std::vector<Ports> ports;
    const bool traces = stage.intake.pairs_by_origin && stage.options.join != Join::kInOrder;
    for (const Source source : stage.inputs) {
      const bool kept = source.stage != kFeed && (traces || stage.inputs.size() == 1);
      lineage.inherited.push_back(kept ? all_[source.stage].bequeathed : Stages());
      ports.push_back(kept ? upstream_[source.stage] : Ports());
      if (kept) ports.back().emplace(source.stage, source.output);
    }
    std::vector<int> loose(stage.inputs.size());
    std::iota(loose.begin(), loose.end(), 0);
    do {
      group_closest(loose, stage.options.join, lineage, ports);
    } while (loose.size() > 1);
    if (!stage.options.batch.merge) lineage.bequeathed = lineage.inherited.back();
    if (stage.options.join == Join::kPartial) {
      // A row may lack any input.
      for (const Stages& stages : lineage.inherited) lineage.bequeathed = both(lineage.bequeathed, stages);
    }
    lineage.bequeathed.push_back(static_cast<int>(all_.size()));
    upstream_.push_back(std::move(ports.back()));
    all_.push_back(std::move(lineage));
  }

  /// Replaces those of the `loose` members that have the most ancestors in common with a group of them.
  void group_closest(std::vector<int>& loose, Join join, Lineage& lineage, std::vector<Ports>& ports) {
    const size_t inputs = lineage.inherited.size() - lineage.groups.size();
    Stages shared;
    for (size_t a = 0; a < loose.size(); ++a) {
      for (size_t b = 0; b < a; ++b) {
        Stages common = both(lineage.inherited[loose[a]], lineage.inherited[loose[b]]);
        if (common.size() > shared.size()) shared = std::move(common);
      }
    }
    Group group;
    std::erase_if(loose, [&](int member) {
      const bool belongs = std::ranges::includes(lineage.inherited[member], shared);
      if (belongs) group.members.push_back(member);
      return belongs;
    });
    // A partial row may lack the latest of them, and then the earlier ones still tell its partners apart.
    const bool may_lack = join == Join::kPartial && group.members.back() >= inputs;
    group.keys = may_lack ? shared : latest(shared);
    Stages ancestors = lineage.inherited[group.members.front()];
    Ports read;
    for (const int member : group.members) {
      ancestors = either(ancestors, lineage.inherited[member]);
      read.insert(ports[member].begin(), ports[member].end());
    }
    for (const int key : group.keys) {
      std::vector<int> outputs;
      for (const auto& [stage, output] : read) {
        if (stage == key) outputs.push_back(output);
      }
      if (join == Join::kByRequest && outputs.size() > 1)
        all_[key].in_step = either(all_[key].in_step, outputs);
    }
    traced_ = either(traced_, group.keys);
    loose.push_back(static_cast<int>(lineage.inherited.size()));
    lineage.inherited.push_back(std::move(ancestors));
    lineage.groups.push_back(std::move(group));
    ports.push_back(std::move(read));
  }

  /// Those that no other among them descends from. Their steps decide those of the rest.
  Stages latest(const Stages& stages) const {
    Stages last = stages;
    for (const int stage : stages) {
      std::erase_if(last, [&](int earlier) {
        return earlier != stage && std::ranges::binary_search(all_[stage].bequeathed, earlier);
      });
    }
    return last;
  }

  std::vector<Lineage> all_;
  std::vector<Ports> upstream_;
  Stages traced_;
};

}  // namespace

std::vector<Lineage> trace(const Topology& topology) { return Tracer(topology).result(); }

}  // namespace tensorgraft::flow
