# A unity build compiles a target's sources in batches, so that the templates and inline functions which they share
# are instantiated and optimised once for each batch. That halves a clean build, but an edit recompiles its whole batch.
#
# CMake's own unity build would fail wherever two files give their local helpers the same name. Here such files go into
# different batches. Names are read off the lines that start in the first column, which is where clang-format puts all
# that a namespace declares. A source with the property SKIP_UNITY_BUILD_INCLUSION is compiled alone.

# Whoever builds the tests is likely to edit.
if(TENSORGRAFT_TESTS)
  set(unity_default OFF)
else()
  set(unity_default ON)
endif()
option(TENSORGRAFT_UNITY "Compile the sources in batches" ${unity_default})

# About 4,000 lines, for which GCC needs 700 MB. Larger batches save little more.
set(TENSORGRAFT_BATCH_BYTES 160000)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC takes all but the outermost file for a header, whose classes should not hold local types. And it would spend
  # a tenth of its time collecting garbage.
  set(TENSORGRAFT_BATCH_OPTIONS -Wno-subobject-linkage --param=ggc-min-heapsize=500000)
endif()

# The names that `text` declares outside classes and functions.
function(tensorgraft_names_in text result)
  # Lists cannot hold semicolons or brackets, and each of these ends a name as an equals sign does.
  string(REGEX REPLACE "\\[\\[[a-z_:]+\\]\\] |alignas\\([^)]*\\) |decltype\\([^)]*\\)|//[^\n]*" "" text "${text}")
  string(REGEX REPLACE "[][;]" "=" text "${text}")
  string(REGEX MATCHALL "\n(enum( [A-Z:][^{\n]*)? {[^}]*|(inline )?constexpr [^(\n]*)" constants "${text}")
  string(REGEX MATCHALL "[ {]k[A-Z][A-Za-z0-9]*" constants "${constants}")
  string(REGEX REPLACE "\n(namespace|template|using namespace|using [a-z_]+::|requires)[^\n]*" "" text "${text}")
  string(REGEX REPLACE "<[^<>\n]*\\([^<>\n]*>| final" "" text "${text}")
  string(REGEX REPLACE " : " "=" text "${text}")
  string(REGEX MATCHALL "\n[A-Za-z][^\n(={]*" starts "${text}")
  # The last word of each start. That leaves out members, which follow a colon, and macros, which follow nothing.
  string(REGEX MATCHALL "[ *&][A-Za-z_][A-Za-z0-9_]* ?;" names "${starts};")
  string(REGEX MATCHALL "[A-Za-z0-9_]+" names "${names};${constants}")
  list(REMOVE_ITEM names enum operator)
  set(${result} "${names}" PARENT_SCOPE)
endfunction()

# The names that `file` declares, with those of the project's headers that it includes, directly or not.
function(tensorgraft_visible_names file result)
  get_property(is_known GLOBAL PROPERTY TENSORGRAFT_NAMES_${file} SET)
  if(NOT is_known)
    set_property(GLOBAL PROPERTY TENSORGRAFT_NAMES_${file} "")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
    file(READ ${file} text)
    tensorgraft_names_in("${text}" names)
    cmake_path(GET file PARENT_PATH beside)
    string(REGEX MATCHALL "#include \"[^\"]+" headers "${text}")
    list(TRANSFORM headers REPLACE "#include \"" "")
    foreach(header IN LISTS headers)
      foreach(folder ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/tests ${beside})
        if(EXISTS ${folder}/${header})
          tensorgraft_visible_names(${folder}/${header} included)
          list(APPEND names ${included})
        endif()
      endforeach()
    endforeach()
    list(REMOVE_DUPLICATES names)
    set_property(GLOBAL PROPERTY TENSORGRAFT_NAMES_${file} "${names}")
  endif()
  get_property(names GLOBAL PROPERTY TENSORGRAFT_NAMES_${file})
  set(${result} "${names}" PARENT_SCOPE)
endfunction()

# The names that `file` declares in unnamed namespaces.
function(tensorgraft_local_names file result)
  file(READ ${file} text)
  string(ASCII 1 end)
  string(REPLACE "\n}  // namespace\n" "\n${end}\n" text "${text}")
  string(REGEX REPLACE "[][;]" "=" text "${text}")
  string(REGEX MATCHALL "\nnamespace {[^${end}]*" parts "${text}")
  tensorgraft_names_in("${parts}" names)
  set(${result} "${names}" PARENT_SCOPE)
endfunction()

# Whether the lists in the two variables have a name in common.
function(tensorgraft_share_a_name first second result)
  set(rest ${${first}})
  list(REMOVE_ITEM rest "" ${${second}})
  string(COMPARE NOTEQUAL "${rest}" "${${first}}" differs)
  set(${result} ${differs} PARENT_SCOPE)
endfunction()

# Replaces the sources of `target` with batches. Call it once they have their own options, from the same folder.
function(tensorgraft_compile_in_batches target)
  if(NOT TENSORGRAFT_UNITY)
    return()
  endif()
  get_target_property(sources ${target} SOURCES)
  set(compiled "")
  set(batches "")
  foreach(source IN LISTS sources)
    get_filename_component(source ${source} ABSOLUTE)
    get_property(skips SOURCE ${source} PROPERTY SKIP_UNITY_BUILD_INCLUSION)
    get_property(definitions SOURCE ${source} PROPERTY COMPILE_DEFINITIONS)
    get_property(options SOURCE ${source} PROPERTY COMPILE_OPTIONS)
    # Highway compiles a leaf loop's file once for each SIMD target, by including it again.
    file(STRINGS ${source} repeats REGEX "^#define HWY_TARGET_INCLUDE")
    if(skips OR definitions OR repeats)
      list(APPEND compiled ${source})
      continue()
    endif()
    tensorgraft_visible_names(${source} visible)
    tensorgraft_local_names(${source} local)
    file(SIZE ${source} bytes)

    list(LENGTH batches chosen)
    foreach(batch IN LISTS batches)
      math(EXPR total "${bytes_${batch}} + ${bytes}")
      if(total LESS_EQUAL TENSORGRAFT_BATCH_BYTES AND "${options}" STREQUAL "${options_${batch}}")
        tensorgraft_share_a_name(local visible_${batch} hides)
        tensorgraft_share_a_name(local_${batch} visible is_hidden)
        if(NOT hides AND NOT is_hidden)
          set(chosen ${batch})
          break()
        endif()
      endif()
    endforeach()
    if(NOT chosen IN_LIST batches)
      list(APPEND batches ${chosen})
      set(options_${chosen} "${options}")
      set(bytes_${chosen} 0)
    endif()
    math(EXPR bytes_${chosen} "${bytes_${chosen}} + ${bytes}")
    list(APPEND local_${chosen} ${local})
    list(APPEND visible_${chosen} ${visible})
    list(REMOVE_DUPLICATES visible_${chosen})
    # A relative path lets ccache share the result between checkouts.
    file(RELATIVE_PATH path ${PROJECT_BINARY_DIR}/batches ${source})
    string(APPEND text_${chosen} "#include \"${path}\"\n")
  endforeach()

  foreach(batch IN LISTS batches)
    set(file ${PROJECT_BINARY_DIR}/batches/${target}_${batch}.cpp)
    file(CONFIGURE OUTPUT ${file} CONTENT "${text_${batch}}")
    set_property(SOURCE ${file} PROPERTY COMPILE_OPTIONS ${options_${batch}} ${TENSORGRAFT_BATCH_OPTIONS})
    list(APPEND compiled ${file})
  endforeach()
  set_property(TARGET ${target} PROPERTY SOURCES ${compiled})
endfunction()
