#include "arrays.h"
#include "bindings.h"
#include "devices.h"
#include "profile.h"
#include "tensorgraft/tensorgraft.h"

#ifdef TENSORGRAFT_TESTS
#include "backend/test_device.h"
#endif

NB_MODULE(_native, module) {
  namespace python = tensorgraft::python;
  // Sessions that daemon threads still hold at exit are not worth a warning to the user.
  nanobind::set_leak_warnings(false);
  python::import_numpy();
  module.attr("__version__") = python::to_python(tensorgraft::version());
  python::bind_errors(module);
  python::bind_graph(module);
  python::bind_handles(module);
  python::bind_edit(module);
  python::bind_builder(module);
  python::bind_rewrite(module);
  python::bind_compare(module);
  python::bind_quantize(module);
  python::bind_draw(module);
  python::bind_devices(module);
  python::bind_session(module);
  python::bind_profile(module);
  python::bind_custom(module);
  python::bind_python_operator(module);
  python::bind_generate(module);
  python::bind_flow(module);
  python::bind_batching(module);
  python::bind_internals(module);
#ifdef TENSORGRAFT_TESTS
  tensorgraft::add_test_device();
#endif
}
