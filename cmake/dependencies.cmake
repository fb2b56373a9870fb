# Third-party libraries. Only their headers are used, so what we build needs none of them at run time.

find_package(Threads REQUIRED)

# What is missing is collected, so that one message can name it all.
function(tensorgraft_lacks library package)
  set_property(GLOBAL APPEND_STRING PROPERTY TENSORGRAFT_LACKING "  ${library}\n")
  set_property(GLOBAL APPEND_STRING PROPERTY TENSORGRAFT_LACKING_PACKAGES " ${package}")
endfunction()

function(tensorgraft_stop_if_lacking)
  get_property(libraries GLOBAL PROPERTY TENSORGRAFT_LACKING)
  get_property(packages GLOBAL PROPERTY TENSORGRAFT_LACKING_PACKAGES)
  if(libraries)
    message(FATAL_ERROR "Building TensorGraft needs the development files of:\n${libraries}"
                        "On Debian or Ubuntu, run:\n  sudo apt-get install${packages}\n")
  endif()
endfunction()

# Defines tensorgraft_NAME from the system's copy of HEADER, or else from a release that is pinned by its hash.
function(tensorgraft_headers name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "HEADER;PACKAGE;URL;SHA256;FOLDER" "")
  add_library(tensorgraft_${name} INTERFACE)
  find_path(TENSORGRAFT_${name}_INCLUDE ${arg_HEADER})
  set(folder ${TENSORGRAFT_${name}_INCLUDE})
  if(NOT folder)
    set(root ${PROJECT_BINARY_DIR}/downloads/${name})
    if(NOT EXISTS ${root})
      file(DOWNLOAD ${arg_URL} ${root}.tar.gz STATUS status INACTIVITY_TIMEOUT 30 TLS_VERIFY ON)
      list(GET status 0 code)
      if(NOT code EQUAL 0)
        tensorgraft_lacks("${name} (${arg_URL} could not be fetched)" ${arg_PACKAGE})
        return()
      endif()
      file(SHA256 ${root}.tar.gz found)
      if(NOT found STREQUAL arg_SHA256)
        message(FATAL_ERROR "${arg_URL} has the SHA-256 ${found}, not ${arg_SHA256}, so it was not unpacked. "
                            "Run: sudo apt-get install ${arg_PACKAGE}")
      endif()
      file(ARCHIVE_EXTRACT INPUT ${root}.tar.gz DESTINATION ${root})
    endif()
    file(GLOB folder ${root}/*)
    string(APPEND folder /${arg_FOLDER})
  endif()
  target_include_directories(tensorgraft_${name} SYSTEM INTERFACE ${folder})
endfunction()

tensorgraft_headers(fmt HEADER fmt/format.h PACKAGE libfmt-dev FOLDER include
  URL https://github.com/fmtlib/fmt/archive/refs/tags/9.1.0.tar.gz
  SHA256 5dea48d1fcddc3ec571ce2058e13910a0d4a6bab4cc09a809d8b1dd1c88ae6f2)
tensorgraft_headers(highway HEADER hwy/highway.h PACKAGE libhwy-dev FOLDER .
  URL https://github.com/google/highway/archive/refs/tags/1.0.3.tar.gz
  SHA256 566fc77315878473d9a6bd815f7de78c73734acdcb745c3dde8579560ac5440e)
tensorgraft_headers(protozero HEADER protozero/pbf_reader.hpp PACKAGE libprotozero-dev FOLDER include
  URL https://github.com/mapbox/protozero/archive/refs/tags/v1.7.1.tar.gz
  SHA256 27e0017d5b3ba06d646a3ec6391d5ccc8500db821be480aefd2e4ddc3de5ff99)
tensorgraft_headers(json HEADER nlohmann/json.hpp PACKAGE nlohmann-json3-dev FOLDER include
  URL https://github.com/nlohmann/json/archive/refs/tags/v3.11.2.tar.gz
  SHA256 d69f9deb6a75e2580465c6c4c5111b89c4dc2fa94e3a85fcd2ffcd9a143d9273)
tensorgraft_headers(cli11 HEADER CLI/CLI.hpp PACKAGE libcli11-dev FOLDER include
  URL https://github.com/CLIUtils/CLI11/archive/refs/tags/v2.1.2.tar.gz
  SHA256 26291377e892ba0e5b4972cdfd4a2ab3bf53af8dac1f4ea8fe0d1376b625c8cb)

# Leaf loops are compiled for the baseline, AVX2 and AVX-512 only: the targets that src/kernels/simd/simd.h picks from.
# The bits below HWY_AVX3's are those of its extensions, of which each release of Highway has more.
target_compile_definitions(tensorgraft_highway INTERFACE HWY_DISABLE_PCLMUL_AES
  "HWY_DISABLED_TARGETS=((HWY_AVX3-1)|HWY_SSSE3|HWY_SSE4|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
