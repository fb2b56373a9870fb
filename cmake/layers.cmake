# Builds src/NAME as tensorgraft_NAME. A layer's headers are reached through a folder that holds a link to
# that layer alone, so including a layer that is not among USES does not compile.
function(tensorgraft_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "NO_PRECOMPILED_HEADER" "" "USES;PRIVATE")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  set(headers ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${headers})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/src/${name} ${headers}/${name} SYMBOLIC)
  add_library(tensorgraft_${name} STATIC ${sources})
  target_include_directories(tensorgraft_${name} PUBLIC ${headers} ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(tensorgraft_${name} PUBLIC ${arg_USES} PRIVATE ${arg_PRIVATE})
  if(NOT arg_NO_PRECOMPILED_HEADER)
    target_precompile_headers(tensorgraft_${name} REUSE_FROM tensorgraft_precompiled)
  endif()
endfunction()

# Writes a line TENSORGRAFT_FAMILY(stem) for each source file in FOLDER, so that a new family of operators
# or steps is one new file, with no list to edit and no static initialiser.
function(tensorgraft_list_families layer folder output)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.cpp)
  set(lines "")
  foreach(source IN LISTS sources)
    get_filename_component(stem ${source} NAME_WE)
    string(APPEND lines "TENSORGRAFT_FAMILY(${stem})\n")
  endforeach()
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/${output} CONTENT "${lines}")
  target_include_directories(tensorgraft_${layer} PRIVATE ${PROJECT_BINARY_DIR}/generated)
endfunction()
