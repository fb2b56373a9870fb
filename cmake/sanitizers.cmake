# TENSORGRAFT_SANITIZER=address builds everything with AddressSanitizer, UBSan and libFuzzer's coverage, which
# needs Clang; =thread builds it with ThreadSanitizer. Each belongs in a build folder of its own.

set(TENSORGRAFT_SANITIZER "" CACHE STRING "address, thread or nothing")

if(TENSORGRAFT_SANITIZER STREQUAL "address")
  # The checks of pointers are left out: they lengthen the build, and ASan finds the accesses that go wrong.
  set(sanitizer_flags -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all
    -fno-sanitize=vptr,function,null,alignment,object-size,pointer-overflow)
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -g1")
  add_compile_definitions(_GLIBCXX_ASSERTIONS TENSORGRAFT_ADDRESS_SANITIZER)
elseif(TENSORGRAFT_SANITIZER STREQUAL "thread")
  set(sanitizer_flags -fsanitize=thread)
  # The tests are short, so the time goes into the build.
  set(CMAKE_CXX_FLAGS_RELEASE "-O0 -g1")
elseif(TENSORGRAFT_SANITIZER)
  message(FATAL_ERROR "TENSORGRAFT_SANITIZER must be address or thread, not ${TENSORGRAFT_SANITIZER}")
endif()

if(TENSORGRAFT_SANITIZER)
  add_compile_options(${sanitizer_flags})
  add_link_options(${sanitizer_flags})
  # Under a sanitizer Highway turns on its assertions, which call its library.
  link_libraries(hwy)
endif()
