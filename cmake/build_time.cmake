# What keeps a clean build short: one precompiled header, and less optimisation of code that is not hot.

# The headers are named one by one, since a path of the checkout would keep ccache from sharing the result.
set(header_list ${CMAKE_CURRENT_LIST_DIR}/standard_headers.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header_list})
file(STRINGS ${header_list} standard_headers REGEX "^#include ")
list(TRANSFORM standard_headers REPLACE "^#include " "")
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/empty.cpp CONTENT "")
add_library(tensorgraft_precompiled OBJECT ${PROJECT_BINARY_DIR}/empty.cpp)
target_link_libraries(tensorgraft_precompiled PRIVATE tensorgraft_fmt)
target_precompile_headers(tensorgraft_precompiled PRIVATE ${standard_headers})

# A leaf loop's file would otherwise spend a third of its time on the header of the intrinsics.
function(tensorgraft_precompile_intrinsics target)
  set(headers <algorithm> <array> <atomic> <cmath> <cstring> <functional> <memory> <span> <string> <vector>)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    list(APPEND headers <immintrin.h>)
  endif()
  target_precompile_headers(${target} PRIVATE ${headers})
  # GCC 12 warns of the registers that the intrinsics leave undefined on purpose, and a precompiled header loses the
  # pragma against that. clang-tidy still looks for uninitialised variables here.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized>)
endfunction()

# Compiles the sources that match the patterns with -O1, which saves about a fifth of their build time.
function(tensorgraft_optimise_lightly)
  if(TENSORGRAFT_SANITIZER)
    return()
  endif()
  file(GLOB_RECURSE sources ${ARGN})
  set_property(SOURCE ${sources} APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
  # Later versions of GCC leave this out at -O1, and would then refuse the precompiled header.
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 12.3
     AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    set_property(SOURCE ${sources} APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-mvzeroupper>)
  endif()
endfunction()
