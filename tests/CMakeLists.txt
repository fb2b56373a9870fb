find_package(GTest)
if(NOT GTest_FOUND)
  message(FATAL_ERROR "The C++ tests need GoogleTest. Run: sudo apt-get install libgtest-dev")
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(tensorgraft_tests ${sources} backend/test_device.cpp)
# Test bodies do little work, and optimising them would triple their build time.
target_compile_options(tensorgraft_tests PRIVATE -O0)
target_include_directories(tensorgraft_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tensorgraft_tests PRIVATE tensorgraft_verify tensorgraft_generate tensorgraft_flow tensorgraft_profile GTest::gtest_main)
set_target_properties(tensorgraft_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
tensorgraft_compile_in_batches(tensorgraft_tests)

add_subdirectory(cuda/stand_in)
add_subdirectory(fuzz)

# The scheduler needs almost nothing else, so it is quick to compile again for ThreadSanitizer.
file(GLOB scheduler CONFIGURE_DEPENDS ../src/flow/*.cpp)
list(FILTER scheduler EXCLUDE REGEX "/model_stage\\.cpp$")
add_executable(flow_tsan_tests EXCLUDE_FROM_ALL flow/pipeline_test.cpp ${scheduler})
target_compile_options(flow_tsan_tests PRIVATE -O1 -g1 -fsanitize=thread)
target_link_options(flow_tsan_tests PRIVATE -fsanitize=thread)
target_include_directories(flow_tsan_tests PRIVATE ${PROJECT_BINARY_DIR}/layers/flow)
target_link_libraries(flow_tsan_tests PRIVATE tensorgraft_core GTest::gtest_main)
set_target_properties(flow_tsan_tests PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} EXPORT_COMPILE_COMMANDS OFF)
