// Frees the batch size of a copy, and runs that on batches against the model as it was on their rows. Only
// then is the graph itself edited.

#include <algorithm>
#include <array>

#include "core/arrays/dtypes.h"
#include "core/fail.h"
#include "core/threads/watch.h"
#include "edit/mend_batch.h"
#include "edit/scopes.h"
#include "edit/types.h"
#include "ir/names.h"
#include "ops/infer_types.h"
#include "rewrite/inline_functions.h"
#include "tensorgraft/edit.h"
#include "verify/batch_locate.h"
#include "verify/batch_rows.h"
#include "verify/stand_ins.h"

namespace tensorgraft {
namespace {

/// A batch of these is also cut to two and to one. No size of the model's can coincide with all three.
constexpr size_t kRows = 3;

using Results = std::vector<Datum>;
using Shapes = std::map<std::string, Shape>;

/// A copy whose results all have names of their own, by which they are found in the freed graph.
Graph with_unique_names(const Graph& graph) {
  Graph named = copy(graph);
  const Block& main = named.model().main;
  const UniqueNames names(main);
  for (Node* node : main.nodes()) {
    node->name = node->label();
    for (Value* result : node->outputs()) {
      if (result != nullptr) result->name = names.of(result);
    }
  }
  return named;
}

void check_draws(const Graph& graph, int64_t batch) {
  graph.model().main.for_each_node([&](const Node& node) {
    const Attribute* shape =
        node.is("RandomNormal") || node.is("RandomUniform") ? node.attribute("shape") : nullptr;
    const Ints* sizes = shape != nullptr ? shape->get<Ints>() : nullptr;
    if (sizes == nullptr || sizes->empty() || sizes->front() != batch) return;
    fail("cannot free the batch size: {} draws its numbers for the old batch, so all rows would share them",
         node.path());
  });
}

Graph made_repeatable(const Graph& graph, int64_t batch) {
  Graph repeatable = copy(graph);
  Model& model = repeatable.model();
  inline_functions(model);
  check_draws(repeatable, batch);
  infer_types(model.main);
  stand_in_for_random(model.main);
  infer_types(model.main);
  return repeatable;
}

BatchAxes batch_axes(const Graph& freed, const std::string& name) {
  BatchAxes axes;
  for (const Value* input : freed.model().main.inputs()) {
    for (int axis = 0; !input->weight() && input->type.is_tensor() && axis < input->type.rank(); ++axis) {
      if ((*input->type.shape)[axis].symbol_name() != name || axes.emplace(input->name, axis).second)
        continue;
      fail("cannot free the batch size: input '{}' already has a dimension named '{}'", input->name, name);
    }
  }
  return axes;
}

/// A small model is tried many times, as a fault may lie behind a threshold or in a branch.
size_t trials_for(const Graph& sized) {
  constexpr double kBudget = 1 << 23;
  constexpr double kCostOfValue = 500;
  double cost = 0;
  for_each_value(sized.model().main, [&](const Value& value) {
    cost +=
        kCostOfValue + (value.type.is_static() ? static_cast<double>(product(*value.type.shape).value()) : 0);
  });
  return static_cast<size_t>(std::clamp(kBudget / cost, 1.0, 5.0 * kRowStyles));
}

/// Whether the last bit of an input may change the result by a whole step.
bool has_steps(const Node& node) {
  const auto is_real = [](const Value* value) { return value != nullptr && is_float(value->type.dtype); };
  const auto is_whole = [&](const Value* value) { return value != nullptr && !is_real(value); };
  const std::array kStepped = {"Ceil", "Floor", "Hardmax", "Mod", "Round", "Sign", "QuantizeLinear", "Cast"};
  return is_real(node.input(0)) && node.bodies().empty() &&
         (std::any_of(node.outputs().begin(), node.outputs().end(), is_whole) ||
          std::any_of(kStepped.begin(), kStepped.end(), [&](const char* type) { return node.is(type); }));
}

Results column(const std::vector<Results>& rows, size_t output, size_t count) {
  Results data;
  for (size_t row = 0; row < count; ++row) data.push_back(rows[row][output]);
  return data;
}

class BatchCheck {
 public:
  BatchCheck(const Graph& fixed, const Graph& freed, const std::string& name, int64_t batch,
             const FreeBatchOptions& options)
      : fixed_(side_on(made_repeatable(fixed, batch), Engine::kTuned, options.interrupted)),
        freed_(side_on(made_repeatable(freed, batch), Engine::kTuned, options.interrupted)),
        name_(name),
        batch_(batch),
        axes_(batch_axes(freed, name)),
        trials_(trials_for(at_batch(freed_.graph, name, batch))) {
    for (const auto& sample : options.samples) samples_.emplace_back(sample.begin(), sample.end());
    Values batched = main().inputs();
    std::erase_if(batched, [&](const Value* input) { return !axes_.contains(input->name); });
    varying_ = values_reached(main(), batched);
    for (const Value* output : main().outputs()) is_shown_.push_back(!varying_.contains(output));
    is_finite_ = is_shown_;
  }

  void run() {
    try {
      run_fixed_ = fixed_.compile(fixed_.graph);
      run_freed_ = freed_.compile(freed_.graph);
    } catch (const Error& error) {
      fail(error.kind(), "cannot free the batch size, as the result cannot be run to check it: {}",
           error.what());
    }
    for (const Shapes& shapes : guessed_shapes()) {
      size_t passed = 0;
      for (size_t trial = 0; trial < std::max(trials_, kRowStyles); ++trial) {
        if (passed >= trials_ && std::count(is_shown_.begin(), is_shown_.end(), false) == 0) break;
        if (trial >= kRowStyles && passed == 0) break;
        passed += try_rows(shapes, trial) ? 1 : 0;
      }
      if (passed > 0) return look_inside();
    }
    fail(
        "cannot free the batch size: the model fails on made-up inputs, so give samples to check it with: {}",
        failure_);
  }

 private:
  const Block& main() const { return freed_.graph.model().main; }

  bool is_given(const Value& input) const { return !samples_.empty() && samples_[0].contains(input.name); }

  /// Sizes for the other dynamic dimensions, until the model takes some: small ones that differ from one
  /// another, then ones that suit strided convolutions, and last ones, which hide most faults.
  std::vector<Shapes> guessed_shapes() const {
    std::vector<Shapes> guesses;
    for (const int64_t common : {0, 32, 224, 1}) {
      std::map<std::string, int64_t> sizes = {{name_, batch_}};
      Shapes shapes;
      for (const Value* input : fixed_.graph.model().main.inputs()) {
        if (is_given(*input)) learn_sizes(*input, samples_[0].at(input->name), sizes);
      }
      for (const Value* input : fixed_.graph.model().main.inputs()) {
        if (input->weight() || !input->type.shape || is_given(*input)) continue;
        Shape& shape = shapes[input->name];
        for (const Dim& dim : *input->type.shape) {
          const int64_t guess = common > 0 ? common : 3 + 2 * std::min<int64_t>(std::ssize(sizes), 5);
          const std::string key = dim.symbol_name().value_or(fmt::format("[{}]", shape.size()));
          shape.push_back(dim.is_constant() ? dim.value() : sizes.try_emplace(key, guess).first->second);
        }
      }
      if (guesses.empty() || guesses.back() != shapes) guesses.push_back(std::move(shapes));
    }
    return guesses;
  }

  static void learn_sizes(const Value& input, const Datum& given, std::map<std::string, int64_t>& sizes) {
    if (!given.is_tensor() || given.tensor().rank() != input.type.rank()) return;
    for (int axis = 0; axis < input.type.rank(); ++axis) {
      if (const auto name = (*input.type.shape)[axis].symbol_name())
        sizes.emplace(*name, given.tensor().shape()[axis]);
    }
  }

  /// False if the model as it was does not take these rows.
  bool try_rows(const Shapes& shapes, size_t trial) {
    std::vector<Feeds> rows;
    std::vector<Results> wanted;
    try {
      rows = make_rows(fixed_.graph, axes_, samples_, shapes, kRows, trial % kRowStyles, trial);
      for (const Feeds& row : rows) wanted.push_back(run_fixed_(row));
    } catch (const Error& error) {
      failure_ = failure_text(error);
      return false;
    }
    for (size_t count = kRows; count > 0; --count) {
      if (count == kRows || best_rows_.empty()) check_batch(std::span(rows).first(count), wanted);
    }
    size_t finite = 0;
    for (size_t i = 0; i < is_shown_.size(); ++i) {
      const Results data = column(wanted, i, kRows);
      is_shown_[i] = is_shown_[i] || are_distinct(data);
      if (std::any_of(data.begin(), data.end(), is_all_lost)) continue;
      is_finite_[i] = true;
      ++finite;
    }
    if (best_rows_.empty() || finite > most_finite_) {
      best_rows_ = std::move(rows);
      most_finite_ = finite;
    }
    return true;
  }

  Results run_batch(std::span<const Feeds> rows) const {
    const Feeds batch = batch_of(rows, axes_);
    try {
      return run_freed_(batch);
    } catch (const Error& error) {
      fail("cannot free the batch size: at a batch of {}, {}", batch_ * std::ssize(rows),
           failure_text(error));
    }
  }

  void check_batch(std::span<const Feeds> rows, const std::vector<Results>& wanted) const {
    const Results found = run_batch(rows);
    std::vector<Results> repeated;
    for (size_t i = 0; i < found.size(); ++i) {
      const Results data = column(wanted, i, rows.size());
      const bool is_common =
          !varying_.contains(main().outputs()[i]) && joins(found[i], std::span(data).first(1));
      if (is_common || joins(found[i], data)) continue;
      const Node* node = culprit(rows, i);
      if (node != nullptr && has_steps(*node) && agrees_at_one_size(rows, found[i], data, i, repeated))
        continue;
      refuse(node != nullptr ? node : main().outputs()[i]->producer(), i, rows.size());
    }
  }

  /// An ArgMax or a quantiser may fall the other way because a batch rounds otherwise than a row. Batches of
  /// one size round alike, so each row is then compared with the first of a batch that repeats it.
  bool agrees_at_one_size(std::span<const Feeds> rows, const Datum& found, Results data, size_t output,
                          std::vector<Results>& repeated) const {
    for (size_t row = 0; row < rows.size(); ++row) {
      if (row == repeated.size()) repeated.push_back(run_batch(std::vector(rows.size(), rows[row])));
      const std::optional<Datum> first = first_row(repeated[row][output], data[row], rows.size());
      if (!first) return false;
      data[row] = *first;
    }
    return joins(found, data);
  }

  const Node* culprit(std::span<const Feeds> rows, size_t output) const {
    try {
      return first_node_that_differs(fixed_, rows, freed_, batch_of(rows, axes_), varying_, output);
    } catch (const Error& error) {
      failure_text(error);
      return nullptr;
    }
  }

  /// An output that was the same for all rows, such as a class, shows nothing, but the values behind it may.
  void look_inside() const {
    for (size_t i = 0; i < is_shown_.size(); ++i) {
      if (is_shown_[i]) continue;
      const Node* node = culprit(best_rows_, i);
      if (node != nullptr && !has_steps(*node)) refuse(node, i, kRows);
      if (is_finite_[i]) continue;
      fail(
          "cannot free the batch size: output '{}' has no finite number for made-up inputs, so give samples "
          "to check it with",
          main().ports()[i].name);
    }
  }

  [[noreturn]] void refuse(const Node* node, size_t output, size_t count) const {
    fail(
        "cannot free the batch size: at a batch of {}, {} does not give what it gives for the rows one at a "
        "time, and output '{}' depends on it",
        batch_ * static_cast<int64_t>(count), node != nullptr ? node->path() : "the model",
        main().ports()[output].name);
  }

  Side fixed_;
  Side freed_;
  std::string name_;
  int64_t batch_;
  BatchAxes axes_;
  size_t trials_;
  std::vector<Feeds> samples_;
  Runner run_fixed_;
  Runner run_freed_;
  std::unordered_set<const Value*> varying_;  ///< What depends on the elements of the batch.
  std::vector<bool> is_shown_;    ///< For each output, whether some trial would have shown a mix-up.
  std::vector<bool> is_finite_;   ///< And whether some trial gave it a finite number.
  std::vector<Feeds> best_rows_;  ///< The trial that left the most outputs finite.
  size_t most_finite_ = 0;
  std::string failure_;
};

}  // namespace

void free_batch(const Graph& graph, const std::string& name, const FreeBatchOptions& options) {
  if (name.empty()) fail("the batch dimension needs a name");
  const ModelLock checking(graph.model(), ModelLock::kRead);
  const Graph fixed = with_unique_names(graph);
  const Graph freed = copy(fixed);
  const int64_t batch = mend_batch(freed, name);
  check_batch_shapes(freed, name, batch);
  {
    const Watch watch(options.interrupted);
    BatchCheck(fixed, freed, name, batch, options).run();
  }
  // An edit that stopped half way would leave a wrong graph.
  const WatchScope unwatched(nullptr);
  const ModelLock editing(graph.model());
  mend_batch(graph, name);
}

}  // namespace tensorgraft
