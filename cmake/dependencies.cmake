# Third-party libraries. Only their headers are used, so what we build needs none of them at run time.

find_package(Threads REQUIRED)

# Defines tensorgraft_NAME from the system's copy of HEADER, or else from a pinned release.
function(tensorgraft_headers name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "HEADER;PACKAGE;URL;FOLDER" "")
  find_path(TENSORGRAFT_${name}_INCLUDE ${arg_HEADER})
  set(folder ${TENSORGRAFT_${name}_INCLUDE})
  if(NOT folder)
    set(root ${PROJECT_BINARY_DIR}/downloads/${name})
    if(NOT EXISTS ${root})
      file(DOWNLOAD ${arg_URL} ${root}.tar.gz STATUS status INACTIVITY_TIMEOUT 30 TLS_VERIFY ON)
      list(GET status 0 code)
      if(NOT code EQUAL 0)
        message(FATAL_ERROR "${arg_HEADER} is not installed, and ${arg_URL} could not be fetched. "
                            "Run: sudo apt-get install ${arg_PACKAGE}")
      endif()
      file(ARCHIVE_EXTRACT INPUT ${root}.tar.gz DESTINATION ${root})
    endif()
    file(GLOB folder ${root}/*)
    string(APPEND folder /${arg_FOLDER})
  endif()
  add_library(tensorgraft_${name} INTERFACE)
  target_include_directories(tensorgraft_${name} SYSTEM INTERFACE ${folder})
endfunction()

tensorgraft_headers(fmt HEADER fmt/core.h PACKAGE libfmt-dev FOLDER include
  URL https://github.com/fmtlib/fmt/archive/refs/tags/9.1.0.tar.gz)
tensorgraft_headers(highway HEADER hwy/highway.h PACKAGE libhwy-dev FOLDER .
  URL https://github.com/google/highway/archive/refs/tags/1.0.3.tar.gz)
tensorgraft_headers(protozero HEADER protozero/pbf_reader.hpp PACKAGE libprotozero-dev FOLDER include
  URL https://github.com/mapbox/protozero/archive/refs/tags/v1.7.1.tar.gz)
tensorgraft_headers(json HEADER nlohmann/json.hpp PACKAGE nlohmann-json3-dev FOLDER include
  URL https://github.com/nlohmann/json/archive/refs/tags/v3.11.2.tar.gz)
tensorgraft_headers(cli11 HEADER CLI/CLI.hpp PACKAGE libcli11-dev FOLDER include
  URL https://github.com/CLIUtils/CLI11/archive/refs/tags/v2.1.2.tar.gz)

# Leaf loops are compiled for the baseline, AVX2 and AVX-512 only: the targets that src/kernels/simd.h picks from.
target_compile_definitions(tensorgraft_highway INTERFACE HWY_DISABLE_PCLMUL_AES
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
