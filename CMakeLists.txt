cmake_minimum_required(VERSION 3.25)
project(tensorgraft VERSION 0.1.0 LANGUAGES CXX)

option(TENSORGRAFT_TESTS "Build the C++ tests" OFF)
option(TENSORGRAFT_PYTHON "Build the Python module" OFF)

include(cmake/toolchain.cmake)
include(cmake/sanitizers.cmake)
include(cmake/dependencies.cmake)
include(cmake/compiled_libraries.cmake)
if(TENSORGRAFT_PYTHON)
  find_package(Python 3.10 COMPONENTS Interpreter Development.Module)
  if(Python_Interpreter_FOUND AND NOT Python_Development.Module_FOUND)
    tensorgraft_lacks(Python python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR}-dev)
  endif()
endif()
tensorgraft_stop_if_lacking()
include(cmake/build_time.cmake)
include(cmake/unity.cmake)
include(cmake/layers.cmake)
include(cmake/embed.cmake)

# Each layer sees the headers of the layers that it names, and of theirs.
tensorgraft_layer(core USES tensorgraft_fmt Threads::Threads)
tensorgraft_layer(ir USES tensorgraft_core)
tensorgraft_layer(ops USES tensorgraft_ir PRIVATE tensorgraft_text)
tensorgraft_layer(edit USES tensorgraft_ops)
tensorgraft_layer(formats USES tensorgraft_ops PRIVATE tensorgraft_protozero tensorgraft_zip tensorgraft_json)
tensorgraft_layer(models USES tensorgraft_edit tensorgraft_formats)
tensorgraft_layer(rewrite USES tensorgraft_edit)
tensorgraft_layer(runtime USES tensorgraft_rewrite)
tensorgraft_layer(kernels NO_PRECOMPILED_HEADER USES tensorgraft_core PRIVATE tensorgraft_highway)
tensorgraft_layer(cpu USES tensorgraft_runtime tensorgraft_kernels)
tensorgraft_layer(gpu USES tensorgraft_runtime tensorgraft_formats PRIVATE ${CMAKE_DL_LIBS})
tensorgraft_layer(session USES tensorgraft_runtime tensorgraft_models PRIVATE tensorgraft_cpu tensorgraft_gpu)
tensorgraft_layer(custom USES tensorgraft_edit PRIVATE ${CMAKE_DL_LIBS})
tensorgraft_layer(generate USES tensorgraft_session)
tensorgraft_layer(verify USES tensorgraft_session PRIVATE tensorgraft_generate)
tensorgraft_layer(quantise USES tensorgraft_verify PRIVATE tensorgraft_kernels)
tensorgraft_layer(flow USES tensorgraft_session)
tensorgraft_layer(profile USES tensorgraft_session tensorgraft_cpu PRIVATE tensorgraft_generate)
tensorgraft_layer(draw USES tensorgraft_edit tensorgraft_formats)
tensorgraft_layer(cli USES tensorgraft_quantise tensorgraft_custom tensorgraft_draw tensorgraft_profile
  PRIVATE tensorgraft_cli11 tensorgraft_json)

set_source_files_properties(src/core/version.cpp PROPERTIES
  COMPILE_DEFINITIONS TENSORGRAFT_VERSION="${PROJECT_VERSION}")
tensorgraft_precompile_intrinsics(tensorgraft_kernels)
tensorgraft_list_families()
tensorgraft_embed(draw src/draw/page/page.html src/draw/page/page.css src/draw/page/page.js)
tensorgraft_embed_all(gpu src/gpu/kernels/*.cl)

add_library(tensorgraft INTERFACE)
add_library(tensorgraft::tensorgraft ALIAS tensorgraft)
target_include_directories(tensorgraft INTERFACE include)
target_compile_features(tensorgraft INTERFACE cxx_std_20)
target_link_libraries(tensorgraft INTERFACE $<LINK_ONLY:tensorgraft_quantise> $<LINK_ONLY:tensorgraft_generate>
  $<LINK_ONLY:tensorgraft_custom> $<LINK_ONLY:tensorgraft_flow>)

tensorgraft_optimise_lightly(src/cli/*.cpp src/draw/*.cpp src/edit/*.cpp src/formats/tensorflow/*.cpp
  src/formats/json_value.cpp src/gpu/*.cpp src/models/*.cpp src/profile/*.cpp src/verify/*.cpp)
# Parsing flags and printing JSON take no time, and optimising these libraries would take long.
set_source_files_properties(src/cli/parse.cpp src/cli/json.cpp PROPERTIES
  COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(src/core/fmt_library.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
get_property(layers GLOBAL PROPERTY TENSORGRAFT_LAYERS)
foreach(layer IN LISTS layers)
  tensorgraft_compile_in_batches(${layer})
endforeach()

add_executable(tensorgraft_command src/cli/main.cpp)
target_link_libraries(tensorgraft_command PRIVATE tensorgraft_cli)
set_target_properties(tensorgraft_command PROPERTIES OUTPUT_NAME tensorgraft)

foreach(example run_model expert_gate)
  add_executable(${example} examples/${example}.cpp)
  target_link_libraries(${example} PRIVATE tensorgraft::tensorgraft)
endforeach()

include(cmake/install.cmake)

add_executable(flow_hops EXCLUDE_FROM_ALL bench/flow_hops.cpp)
target_link_libraries(flow_hops PRIVATE tensorgraft::tensorgraft)

if(TENSORGRAFT_TESTS)
  add_subdirectory(tests)
endif()
if(TENSORGRAFT_PYTHON)
  add_subdirectory(python)
endif()
