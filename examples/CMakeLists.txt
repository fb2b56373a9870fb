# Builds the C++ examples against an installed TensorGraft. This folder may be copied anywhere.
#
#     cmake -S examples -B /tmp/examples -DCMAKE_PREFIX_PATH=PREFIX && cmake --build /tmp/examples

cmake_minimum_required(VERSION 3.20)
project(tensorgraft_examples LANGUAGES CXX)

find_package(tensorgraft 0.1 REQUIRED)

foreach(example run_model expert_gate)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE tensorgraft::tensorgraft)
endforeach()
