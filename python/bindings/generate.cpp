#include "tensorgraft/generate.h"

#include <array>
#include <mutex>

#include "core/fail.h"
#include "handles.h"
#include "session.h"
#include "signals.h"

namespace tensorgraft::python {
namespace {

template <class T>
T number_from(const char* name, nb::handle value) {
  T number{};
  if (PyBool_Check(value.ptr()) || !nb::try_cast(value, number)) {
    fail("{} must be {} but is {}", name,
         !std::is_integral_v<T> ? "a number"
         : std::is_signed_v<T>  ? "an integer"
                                : "an integer from 0 to 2**64 - 1",
         nb::repr(value).c_str());
  }
  return number;
}

void expect_list(const char* name, const char* of, nb::handle value) {
  if (PyUnicode_Check(value.ptr()) || !nb::hasattr(value, "__iter__"))
    fail("{} must be a list of {}, not {}", name, of, kind_of(value));
}

Tokens tokens_from(const char* name, nb::handle list) {
  expect_list(name, "tokens", list);
  Tokens tokens;
  for (const nb::handle token : list) tokens.push_back(number_from<int64_t>("a token", token));
  return tokens;
}

std::vector<Tokens> rows_from(const char* name, const char* row_name, nb::handle lists) {
  expect_list(name, "lists of tokens", lists);
  std::vector<Tokens> rows;
  for (const nb::handle list : lists) rows.push_back(tokens_from(row_name, list));
  return rows;
}

nb::list rows_to_python(const std::vector<Tokens>& rows) {
  nb::list lists;
  for (const Tokens& row : rows) {
    nb::list tokens;
    for (const int64_t token : row) tokens.append(token);
    lists.append(tokens);
  }
  return lists;
}

Drafts drafts_from(nb::handle name) {
  if (name.is_none()) return Drafts::kNone;
  if (nb::str("model").equal(name)) return Drafts::kModel;
  if (nb::str("ngram").equal(name)) return Drafts::kNgram;
  fail("drafts must be 'model', 'ngram' or None but is {}", nb::repr(name).c_str());
}

/// The GIL is released during a step, so it cannot keep two threads apart. A signal's handler runs within the
/// step, on its thread.
struct SharedGeneration {
  Generation generation;
  std::shared_ptr<std::recursive_mutex> mutex = std::make_shared<std::recursive_mutex>();
  bool is_stepping = false;

  std::vector<Tokens> step() {
    const std::lock_guard lock(*mutex);
    if (is_stepping) fail("a signal's handler cannot advance the generation that it has interrupted");
    if (generation.is_done()) return {};
    is_stepping = true;
    const std::unique_ptr<bool, void (*)(bool*)> ending(&is_stepping, [](bool* flag) { *flag = false; });
    return generation.step();
  }

  GenerationProgress progress() const {
    const ReleasedGil released;
    const std::lock_guard lock(*mutex);
    return generation.progress();
  }
};

void construct(Generator* self, nb::handle target, nb::handle draft, nb::handle threads, nb::handle engine,
               nb::handle positions) {
  const GeneratorOptions options = {session_options_from(threads, engine, nb::str("f32")),
                                    positions.is_none() ? 0 : number_from<int64_t>("positions", positions)};
  const Graph target_graph = graph_from(target);
  const std::optional<Graph> draft_graph = draft.is_none() ? std::nullopt : std::optional(graph_from(draft));
  std::optional<Generator> generator;
  run_interruptibly([&] { generator.emplace(target_graph, draft_graph, options); });
  new (self) Generator(std::move(*generator));
}

SharedGeneration start(const Generator& generator, nb::handle prompts, const nb::kwargs& given) {
  const GenerateOptions options = {
      .max_new_tokens = number_from<int64_t>("max_new_tokens", given["max_new_tokens"]),
      .end_tokens = tokens_from("end_tokens", given["end_tokens"]),
      .stop_sequences = rows_from("stop_sequences", "each stop sequence", given["stop_sequences"]),
      .temperature = number_from<double>("temperature", given["temperature"]),
      .top_p = number_from<double>("top_p", given["top_p"]),
      .seed = number_from<uint64_t>("seed", given["seed"]),
      .drafts = drafts_from(given["drafts"]),
      .draft_tokens = number_from<int64_t>("draft_tokens", given["draft_tokens"]),
      .ngram_size = number_from<int64_t>("ngram_size", given["ngram_size"]),
      .back_off = nb::cast<bool>(given["back_off"]),
  };
  return {generator.start(rows_from("prompts", "each prompt", prompts), options)};
}

nb::object step(SharedGeneration& self) {
  std::vector<Tokens> gained;
  run_interruptibly([&] { gained = self.step(); });
  return gained.empty() ? nb::none() : nb::object(rows_to_python(gained));
}

nb::tuple progress(SharedGeneration& self) {
  static constexpr std::array<const char*, 4> kEndings = {nullptr, "end_token", "stop_sequence", "length"};
  const GenerationProgress now = self.progress();
  nb::list endings;
  for (const Ending ending : now.endings) {
    endings.append(ending == Ending::kNotYet ? nb::none() : to_python(kEndings[static_cast<size_t>(ending)]));
  }
  return nb::make_tuple(rows_to_python(now.tokens), endings, now.steps, now.proposed, now.accepted);
}

}  // namespace

void bind_generate(nb::module_& module) {
  nb::class_<SharedGeneration>(module, "Generation").def("step", step).def("progress", progress);
  nb::class_<Generator>(module, "Generator")
      .def("__init__", construct, nb::arg().none(), nb::arg().none(), nb::arg().none(), nb::arg().none(),
           nb::arg().none())
      .def_prop_ro("vocabulary_size", &Generator::vocabulary_size)
      .def_prop_ro("positions", [](const Generator& self) { return handle_or_none(self.positions()); })
      .def("start", start, nb::arg("prompts").none(), nb::arg("options"));
}

}  // namespace tensorgraft::python
