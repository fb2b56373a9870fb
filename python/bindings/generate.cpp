#include <array>
#include <mutex>

#include "generate_options.h"
#include "handles.h"
#include "session.h"
#include "signals.h"

namespace tensorgraft::python {
namespace {

nb::object value_of(int64_t token) { return nb::int_(token); }
nb::object value_of(float logprob) { return nb::float_(logprob); }
nb::object value_of(const std::pair<int64_t, float>& entry) {
  return nb::make_tuple(entry.first, entry.second);
}
nb::object value_of(const TokenLogprobs& logprobs);

nb::object value_of(Ending ending) {
  static constexpr std::array<const char*, 5> kNames = {nullptr, "end_token", "stop_sequence", "length",
                                                        "cancelled"};
  return ending == Ending::kNotYet ? nb::none() : to_python(kNames[static_cast<size_t>(ending)]);
}

template <class T>
nb::object value_of(const std::vector<T>& items) {
  nb::list list;
  for (const T& item : items) list.append(value_of(item));
  return list;
}

nb::object value_of(const TokenLogprobs& logprobs) {
  const nb::object type = nb::module_::import_("tensorgraft._generate_types").attr("TokenLogprobs");
  return type(logprobs.logprob, value_of(logprobs.top), value_of(logprobs.watched));
}

nb::object value_of(const Update& update) {
  return nb::make_tuple(value_of(update.tokens), value_of(update.logprobs), value_of(update.ending));
}

nb::object value_of(const GenerationProgress& now) {
  return nb::make_tuple(value_of(now.tokens), value_of(now.endings), now.steps, now.proposed, now.accepted,
                        value_of(now.logprobs), value_of(now.cached_tokens));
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

/// A callable that the Generator's own thread calls, and lets go of.
std::function<void()> callback_from(nb::handle callable) {
  if (callable.is_none()) return nullptr;
  if (PyCallable_Check(callable.ptr()) == 0) fail("on_update must be callable, not {}", kind_of(callable));
  const std::shared_ptr<PyObject> held(callable.inc_ref().ptr(), [](PyObject* object) {
    try {
      const HeldGil gil;
      outliving_exit([&] { return nb::handle(object).dec_ref().ptr(); });
    } catch (const Error&) {  // Python is exiting, and the object goes with it.
    }
  });
  return [held] {
    const HeldGil gil;
    try {
      checked(outliving_exit([&] { return PyObject_CallObject(held.get(), nullptr); }));
    } catch (const nb::python_error& error) {
      fail("on_update raised {}: {}", kind_of(error.value()), text_from(nb::str(error.value())));
    }
  };
}

void construct(Generator* self, const nb::kwargs& given) {
  const auto graph = [&](const char* name) {
    return given[name].is_none() ? std::nullopt : std::optional(graph_from(given[name]));
  };
  const auto count = [&](const char* name) {
    return given[name].is_none() ? std::nullopt : std::optional(number_from<int64_t>(name, given[name]));
  };
  GeneratorOptions options = {
      .session = session_options_from(given["threads"], given["engine"], nb::str("f32")),
      .positions = count("positions").value_or(0),
      .encoder = graph("encoder"),
      .first_decoder = graph("first_decoder"),
      .cache_bytes = count("cache_bytes"),
      .max_batch = number_from<int64_t>("max_batch", given["max_batch"]),
      .chunk_tokens = count("chunk_tokens").value_or(0)};
  options.session.device = text_from(given["device"]);
  const Graph target = graph_from(given["target"]);
  const std::optional<Graph> draft = graph("draft");
  std::optional<Generator> generator;
  run_interruptibly([&] { generator.emplace(target, draft, options); });
  new (self) Generator(std::move(*generator));
}

Request submit(const Generator& generator, nb::handle tokens, nb::handle inputs, nb::handle on_update,
               const nb::dict& options) {
  Borrower borrower;
  const Prompt prompt = {
      tokens_from("the prompt", tokens),
      inputs.is_none() ? Feeds() : feeds_from(inputs, generator.encoder_inputs(), borrower)};
  return generator.submit(prompt, options_from(options), callback_from(on_update));
}

/// The arguments for a batch.
struct Batch {
  Batch(const Generator& generator, nb::handle lists, nb::handle dicts, const nb::dict& given)
      : options(options_from(given)), prompts(rows_from("prompts", "each prompt", lists)) {
    if (dicts.is_none()) return;
    if (PyDict_Check(dicts.ptr())) fail("inputs must be a list with a dict for each prompt, not one dict");
    expect_list("inputs", "dicts", dicts);
    for (const nb::handle dict : dicts)
      inputs.push_back(feeds_from(dict, generator.encoder_inputs(), borrower));
  }

  Borrower borrower;
  GenerateOptions options;
  std::vector<Tokens> prompts;
  std::vector<Feeds> inputs;
};

SharedGeneration start(const Generator& generator, nb::handle prompts, nb::handle inputs,
                       const nb::dict& options) {
  const Batch batch(generator, prompts, inputs, options);
  return {generator.start(batch.prompts, batch.options, batch.inputs)};
}

nb::object generate(const Generator& generator, nb::handle prompts, nb::handle inputs,
                    const nb::dict& options) {
  const Batch batch(generator, prompts, inputs, options);
  GenerationProgress progress;
  run_interruptibly([&] { progress = generator.generate(batch.prompts, batch.options, batch.inputs); });
  return value_of(progress);
}

nb::object step(SharedGeneration& self) {
  std::vector<Tokens> gained;
  run_interruptibly([&] { gained = self.step(); });
  return gained.empty() ? nb::none() : value_of(gained);
}

nb::object next(const Request& request, nb::handle timeout) {
  std::optional<std::chrono::duration<double>> seconds;
  if (!timeout.is_none()) seconds.emplace(number_from<double>("timeout", timeout));
  std::optional<Update> update;
  run_interruptibly([&] { update = request.next(seconds); });
  return update ? value_of(*update) : nb::none();
}

nb::object result(const Request& request) {
  Update update;
  run_interruptibly([&] { update = request.result(); });
  return value_of(update);
}

nb::tuple counts(const Request& request) {
  const RequestCounts now = request.counts();
  return nb::make_tuple(now.cached_tokens, now.proposed, now.accepted);
}

nb::tuple statistics(const Generator& generator) {
  const GeneratorStatistics now = generator.statistics();
  return nb::make_tuple(now.running, now.waiting, now.cache_bytes, now.prompt_tokens, now.cached_tokens,
                        now.new_tokens, now.runs);
}

}  // namespace

void bind_generate(nb::module_& module) {
  nb::class_<SharedGeneration>(module, "Generation")
      .def("step", step)
      .def("progress", [](const SharedGeneration& self) { return value_of(self.progress()); });
  nb::class_<Request>(module, "Request")
      .def("next", next, nb::arg().none())
      .def("result", result)
      .def("cancel", &Request::cancel)
      .def("counts", counts);
  nb::class_<Generator>(module, "Generator")
      .def("__init__", construct)
      .def_prop_ro("vocabulary_size", &Generator::vocabulary_size)
      .def_prop_ro("positions", [](const Generator& self) { return handle_or_none(self.positions()); })
      .def_prop_ro("encoder_inputs", [](const Generator& self) { return to_python(self.encoder_inputs()); })
      .def("statistics", statistics)
      .def("submit", submit, nb::arg().none(), nb::arg().none(), nb::arg().none(), nb::arg())
      .def("start", start, nb::arg().none(), nb::arg().none(), nb::arg())
      .def("generate", generate, nb::arg().none(), nb::arg().none(), nb::arg());
}

}  // namespace tensorgraft::python
