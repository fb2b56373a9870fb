# Libraries with the names of NVIDIA's. They use none of our declarations, so that they can disagree with them.
function(stand_in name version source)
  add_library(stand_in_${name} SHARED ${source})
  target_compile_options(stand_in_${name} PRIVATE -fvisibility=default)
  set_target_properties(stand_in_${name} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${version}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/stand_in)
endfunction()

stand_in(cuda 1 driver.cpp)
stand_in(nvrtc 13 nvrtc.cpp)
stand_in(cublasLt 13 cublas_lt.cpp)
target_compile_options(stand_in_cublasLt PRIVATE -O3)
target_link_libraries(stand_in_nvrtc PRIVATE stand_in_cuda)
target_link_libraries(stand_in_cublasLt PRIVATE stand_in_cuda)
add_custom_target(cuda_stand_in DEPENDS stand_in_nvrtc stand_in_cublasLt)
