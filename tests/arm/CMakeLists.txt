# The kernels and their tests alone, cross-compiled for 64-bit Arm. `make test-arm` runs them under QEMU.
cmake_minimum_required(VERSION 3.25)
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(TENSORGRAFT_HAS_MOLD OFF)
project(tensorgraft_arm LANGUAGES CXX)

get_filename_component(PROJECT_SOURCE_DIR ../.. ABSOLUTE)
include(${PROJECT_SOURCE_DIR}/cmake/toolchain.cmake)
include(${PROJECT_SOURCE_DIR}/cmake/dependencies.cmake)
include(${PROJECT_SOURCE_DIR}/cmake/layers.cmake)

tensorgraft_layer(core NO_PRECOMPILED_HEADER USES tensorgraft_fmt Threads::Threads)
tensorgraft_layer(kernels NO_PRECOMPILED_HEADER USES tensorgraft_core PRIVATE tensorgraft_highway)
target_compile_definitions(tensorgraft_core PRIVATE TENSORGRAFT_VERSION="")

# Debian's compiled GoogleTest is for the host, so this builds from its sources.
set(googletest /usr/src/googletest/googletest)
file(GLOB sources CONFIGURE_DEPENDS ../core/*_test.cpp ../kernels/*_test.cpp)
add_executable(kernel_tests ${sources} ${googletest}/src/gtest-all.cc ${googletest}/src/gtest_main.cc)
target_compile_options(kernel_tests PRIVATE -O0)
target_include_directories(kernel_tests PRIVATE .. ${googletest})
target_link_libraries(kernel_tests PRIVATE tensorgraft_kernels -static)
