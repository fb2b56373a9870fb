find_package(GTest)
if(NOT GTest_FOUND)
  message(FATAL_ERROR "The C++ tests need GoogleTest. Run: sudo apt-get install libgtest-dev")
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(tensorgraft_tests ${sources})
# Test bodies do little work, and optimising them would triple their build time.
target_compile_options(tensorgraft_tests PRIVATE -O0)
target_include_directories(tensorgraft_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tensorgraft_tests PRIVATE tensorgraft_verify GTest::gtest_main)
set_target_properties(tensorgraft_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
