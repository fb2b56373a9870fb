#include "session.h"

#include <algorithm>
#include <atomic>
#include <optional>
#include <utility>

#include "arrays.h"
#include "bindings.h"
#include "core/fail.h"
#include "devices.h"
#include "profile.h"
#include "rules.h"
#include "session/devices.h"
#include "signals.h"

namespace tensorgraft::python {
namespace {

using nb::literals::operator""_a;

/// Lets one thread stop the runs of others.
struct StopFlag {
  std::atomic<bool> raised = false;
};

bool is_text(nb::handle object, const char* text) { return nb::str(text).equal(object); }

/// `model` is a Graph or a path.
template <class Source>
void compile_into(Session* self, const Source& model, const SessionOptions& options) {
  std::optional<Session> session;
  run_interruptibly([&] { session.emplace(model, options); });
  new (self) Session(std::move(*session));
}

void construct(Session* self, nb::handle model, nb::handle threads, nb::handle engine, nb::handle precision,
               nb::handle device, nb::handle skip) {
  SessionOptions options = session_options_from(threads, engine, precision);
  options.device = device_name_from(device);
  options.skip = pass_names_from(skip);
  if (PyUnicode_Check(model.ptr()) || nb::hasattr(model, "__fspath__")) {
    compile_into(self, path_from(model), options);
  } else {
    compile_into(self, graph_from(model), options);
  }
}

const ValueInfo* find_input(const std::vector<ValueInfo>& inputs, std::string_view name) {
  for (const ValueInfo& input : inputs) {
    if (input.name == name) return &input;
  }
  return nullptr;
}

std::vector<std::string> names_from(nb::handle outputs) {
  std::vector<std::string> names;
  if (outputs.is_none()) return names;
  if (PyUnicode_Check(outputs.ptr()) || !nb::hasattr(outputs, "__iter__")) {
    fail("outputs must be a list of names but is {}", nb::repr(outputs).c_str());
  }
  for (const nb::handle name : outputs) {
    if (!PyUnicode_Check(name.ptr()))
      fail("an output's name must be a str but is {}", nb::repr(name).c_str());
    names.push_back(text_from(name));
  }
  return names;
}

nb::dict run_with(const Session& session, nb::handle mapping, RunOptions options, const StopFlag* stop,
                  nb::handle keep_on_device) {
  Borrower borrower;
  PlacedFeeds placed;
  const Feeds feeds = feeds_from(mapping, session.inputs(), borrower, session.options().device, &placed);
  bool stays = !placed.empty();
  if (!keep_on_device.is_none() && !nb::try_cast(keep_on_device, stays))
    fail("keep_on_device must be True, False or None but is {}", nb::repr(keep_on_device).c_str());
  SignalWatch signals;
  options.interrupted = [&signals, stop] { return (stop != nullptr && stop->raised) || signals.raised(); };
  if (placed.empty() && !stays) {
    Outputs outputs;
    run_released(signals, [&] { outputs = session.run(feeds, options); });
    return to_python(outputs);
  }
  placed.insert(feeds.begin(), feeds.end());
  PlacedOutputs outputs;
  run_released(signals, [&] {
    outputs = session.run_placed(placed, stays ? Results::kOnDevice : Results::kOnHost, options);
  });
  nb::dict results;
  for (const auto& [name, value] : outputs) {
    const auto* datum = std::get_if<Datum>(&value);
    results[to_python(name)] = datum != nullptr ? to_python(*datum) : nb::cast(std::get<DeviceTensor>(value));
  }
  return results;
}

nb::object profile(const Session& session, nb::handle mapping) {
  Borrower borrower;
  PlacedFeeds on_device;
  Feeds feeds = feeds_from(mapping, session.inputs(), borrower, session.options().device, &on_device);
  SignalWatch signals;
  Profile measured;
  run_released(signals, [&] {
    for (const auto& [name, value] : on_device) feeds.emplace(name, std::get<DeviceTensor>(value).to_host());
    measured = session.profile(feeds, {.interrupted = [&] { return signals.raised(); }});
  });
  return profile_to_python(std::move(measured), profiling::subject_of(session, feeds));
}

nb::dict run(const Session& session, nb::handle feeds, nb::handle outputs, nb::handle timeout,
             nb::handle memory_limit, nb::handle keep_on_device) {
  RunOptions options = limits_from(timeout, memory_limit);
  options.outputs = names_from(outputs);
  return run_with(session, feeds, std::move(options), nullptr, keep_on_device);
}

nb::dict run_until(const Session& session, nb::handle feeds, nb::handle outputs, const StopFlag* stop,
                   nb::handle timeout, nb::handle keep_on_device) {
  RunOptions options = {.outputs = names_from(outputs)};
  if (!timeout.is_none()) options.timeout.emplace(nb::cast<double>(timeout));
  return run_with(session, feeds, std::move(options), stop, keep_on_device);
}

/// The results, and the name, operator, device, start and length of each stretch of a step's work.
nb::tuple run_and_time_steps(const Session& session, nb::handle mapping, nb::handle outputs,
                             const StopFlag* stop) {
  Borrower borrower;
  PlacedFeeds on_device;
  Feeds feeds = feeds_from(mapping, session.inputs(), borrower, session.options().device, &on_device);
  SignalWatch signals;
  RunOptions options = {.outputs = names_from(outputs)};
  options.interrupted = [&signals, stop] { return (stop != nullptr && stop->raised) || signals.raised(); };
  Profile measured;
  Outputs results;
  run_released(signals, [&] {
    for (const auto& [name, value] : on_device) feeds.emplace(name, std::get<DeviceTensor>(value).to_host());
    results = session.run_and_profile(feeds, measured, options);
  });
  nb::list events;
  for (const Profile::Event& event : measured.events) {
    const Profile::Step& step = measured.steps[event.step];
    events.append(nb::make_tuple(to_python(step.name), to_python(step.type), to_python(step.device),
                                 event.start, event.seconds));
  }
  return nb::make_tuple(to_python(results), events);
}

nb::tuple state_of(const Session& session) {
  const SessionOptions& options = session.options();
  nb::list skip;
  for (const std::string& name : options.skip) skip.append(to_python(name));
  return nb::make_tuple(session.graph(), options.threads, static_cast<int>(options.engine),
                        static_cast<int>(options.precision), to_python(options.device), skip);
}

void restore(Session* self, const nb::tuple& state) {
  const Graph graph = graph_from(state[0]);
  SessionOptions options = {.threads = nb::cast<int>(state[1]),
                            .engine = static_cast<Engine>(nb::cast<int>(state[2])),
                            .precision = static_cast<Precision>(nb::cast<int>(state[3]))};
  // A pickle of 0.1.0 ends here.
  if (state.size() > 4) {
    options.device = text_from(state[4]);
    options.skip = pass_names_from(state[5]);
  }
  compile_into(self, graph, options);
}

}  // namespace

Feeds feeds_from(nb::handle mapping, const std::vector<ValueInfo>& inputs, Borrower& borrower,
                 const std::string& device, PlacedFeeds* on_device) {
  if (!PyDict_Check(mapping.ptr()) && !nb::hasattr(mapping, "keys")) {
    fail("the feeds must be a dict of arrays by input name, not {}", kind_of(mapping));
  }
  Feeds feeds;
  const nb::handle dict_type(reinterpret_cast<PyObject*>(&PyDict_Type));
  const nb::object entries = PyDict_Check(mapping.ptr()) ? nb::borrow(mapping) : dict_type(mapping);
  for (const auto [key, value] : nb::borrow<nb::dict>(entries)) {
    if (!PyUnicode_Check(key.ptr())) fail("an input's name must be a str but is {}", nb::repr(key).c_str());
    const std::string name = text_from(key);
    try {
      if (is_array(value)) {
        feeds.emplace(name, borrower.datum(value, nullptr));
      } else if (auto tensor = device_tensor_from(value, device); !tensor) {
        feeds.emplace(name, borrower.datum(value, find_input(inputs, name)));
      } else if (on_device != nullptr) {
        on_device->emplace(name, std::move(*tensor));
      } else {
        fail("it is on {}, and must be on the host here; call numpy()", tensor->device());
      }
    } catch (const Error& error) {
      fail(error.kind(), "input '{}': {}", name, error.what());
    }
  }
  return feeds;
}

RunOptions limits_from(nb::handle timeout, nb::handle memory_limit) {
  RunOptions options;
  if (double seconds = 0; !timeout.is_none() && nb::try_cast(timeout, seconds)) {
    options.timeout.emplace(seconds);
  } else if (!timeout.is_none()) {
    fail("timeout must be a number of seconds but is {}", nb::repr(timeout).c_str());
  }
  if (double bytes = 0; !memory_limit.is_none() && nb::try_cast(memory_limit, bytes) && bytes >= 0) {
    options.memory_limit = static_cast<size_t>(std::min(bytes, 0x1p63));
  } else if (!memory_limit.is_none()) {
    fail("memory_limit must be a number of bytes but is {}", nb::repr(memory_limit).c_str());
  }
  return options;
}

nb::dict to_python(const Outputs& outputs) {
  nb::dict results;
  for (const auto& [name, datum] : outputs) results[to_python(name)] = to_python(datum);
  return results;
}

SessionOptions session_options_from(nb::handle threads, nb::handle engine, nb::handle precision) {
  SessionOptions options;
  if (!threads.is_none() && (!nb::try_cast(threads, options.threads) || options.threads < 0)) {
    fail("threads must be a count, or 0 for every CPU, but is {}", nb::repr(threads).c_str());
  }
  if (is_text(engine, "reference")) {
    options.engine = Engine::kReference;
  } else if (!is_text(engine, "tuned")) {
    fail("engine must be 'tuned' or 'reference' but is {}", nb::repr(engine).c_str());
  }
  const auto named = PyUnicode_Check(precision.ptr()) ? precision_named(text_from(precision)) : std::nullopt;
  if (!named) fail("precision must be 'f32', 'tf32', 'f16' or 'bf16' but is {}", nb::repr(precision).c_str());
  options.precision = *named;
  return options;
}

void bind_session(nb::module_& module) {
  nb::class_<StopFlag>(module, "StopFlag")
      .def(nb::init<>())
      .def_prop_rw(
          "raised", [](const StopFlag& flag) { return flag.raised.load(); },
          [](StopFlag& flag, bool raised) { flag.raised = raised; });

  nb::class_<Session>(module, "Session", nb::is_weak_referenceable(),
                      "A graph made ready to run. Any number of threads may call `run` at once.")
      .def("__init__", construct, "model"_a.none(), nb::kw_only(), "threads"_a.none() = 0,
           "engine"_a.none() = "tuned", "precision"_a.none() = "f32", "device"_a.none() = "cpu",
           "skip"_a.none() = nb::tuple(),
           "`model` is a Graph or anything that `load` takes. `threads` is the most that one run uses; 0 for "
           "every CPU. The 'reference' engine runs the graph as written, on plain kernels. The precisions "
           "'tf32', 'f16' and 'bf16' let products round their operands where the hardware multiplies those "
           "faster. `device` is one that `devices()` lists. `skip` leaves out passes by the names that "
           "`report` "
           "gives.")
      .def_prop_ro(
          "report", [](const Session& session) { return session.report(); },
          "What the engine's passes did to the graph, and what they nearly did.")
      .def_prop_ro(
          "inputs", [](const Session& session) { return to_python(session.inputs()); },
          "The inputs, as the model declares them.")
      .def_prop_ro(
          "outputs", [](const Session& session) { return to_python(session.outputs()); },
          "The outputs, as the model declares them.")
      .def_prop_ro(
          "device", [](const Session& session) { return to_python(session.options().device); },
          "Where it runs, as that was asked for.")
      .def_prop_ro("threads", &Session::threads, "The most threads that one run uses.")
      .def(
          "run", run, "feeds"_a.none(), "outputs"_a.none() = nb::none(), nb::kw_only(),
          "timeout"_a.none() = nb::none(), "memory_limit"_a.none() = nb::none(),
          "keep_on_device"_a.none() = nb::none(),
          "Returns the graph's outputs by name, or else the values of the main graph that `outputs` names. "
          "Contiguous NumPy and DLPack feeds are read in place. A sequence is a list, and an empty optional "
          "is None. A run stops with an error after `timeout` seconds, or before its intermediate values and "
          "results would hold over `memory_limit` bytes. On a GPU, `keep_on_device` gives DeviceTensors "
          "instead "
          "of arrays, and is the default if a feed lies there.")
      .def("profile", profile, "feeds"_a.none(),
           "Runs once and times each step. Print the result for a summary. The first run at a size also pays "
           "for binding.")
      .def("_graph", &Session::graph)
      .def("__getstate__", state_of)
      .def("__setstate__", restore)
      .def("_run_profiled", run_and_time_steps, "feeds"_a.none(), "outputs"_a.none(), "stop"_a.none())
      .def("_run_until", run_until, "feeds"_a.none(), "outputs"_a.none(), "stop"_a.none(),
           "timeout"_a.none() = nb::none(), "keep_on_device"_a.none() = nb::none());
}

}  // namespace tensorgraft::python
