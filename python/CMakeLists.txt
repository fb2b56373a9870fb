find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT} NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE failed)
if(failed)
  message(FATAL_ERROR "The Python package needs nanobind. Run: ${Python_EXECUTABLE} -m pip install nanobind")
endif()
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS bindings/*.cpp)
# A wheel for Python 3.12 or later keeps to the stable ABI, and so serves every later version.
nanobind_add_module(_native STABLE_ABI NB_SUPPRESS_WARNINGS NOMINSIZE NOSTRIP ${sources})
target_link_libraries(_native PRIVATE tensorgraft_cli tensorgraft_flow tensorgraft_generate
  tensorgraft_protozero Python::NumPy)
target_link_options(_native PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_precompile_headers(_native REUSE_FROM tensorgraft_precompiled)
tensorgraft_optimise_lightly(bindings/builder.cpp bindings/compare.cpp bindings/draw.cpp bindings/edit.cpp
  bindings/graph.cpp bindings/handles.cpp bindings/profile.cpp bindings/quantize.cpp
  bindings/rewrite.cpp bindings/rules.cpp bindings/value_operators.cpp)

if(TENSORGRAFT_TESTS)
  target_sources(_native PRIVATE ../tests/backend/test_device.cpp)
  target_include_directories(_native PRIVATE ../tests)
  set_property(SOURCE bindings/module.cpp APPEND PROPERTY COMPILE_DEFINITIONS TENSORGRAFT_TESTS)
endif()
tensorgraft_compile_in_batches(_native)

if(TENSORGRAFT_SANITIZER)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Embed)
  add_executable(sanitized_python ../tests/python/sanitized_python.cpp)
  # The sanitizer must find the C++ library when it starts, or it cannot follow the module's exceptions.
  target_link_libraries(sanitized_python PRIVATE Python::Python -Wl,--no-as-needed stdc++)
endif()

if(SKBUILD)
  install(TARGETS _native LIBRARY DESTINATION tensorgraft COMPONENT python)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/include DESTINATION tensorgraft COMPONENT python)
elseif(NOT CMAKE_LIBRARY_OUTPUT_DIRECTORY)
  # Beside the package's sources, so that PYTHONPATH=python imports it.
  set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/tensorgraft)
endif()
