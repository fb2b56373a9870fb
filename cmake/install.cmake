# `cmake --install` gives the command, the headers, one static library and a package for find_package.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

get_property(layers GLOBAL PROPERTY TENSORGRAFT_LAYERS)
list(REMOVE_ITEM layers tensorgraft_cli)
list(TRANSFORM layers REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archives)
set(library ${PROJECT_BINARY_DIR}/libtensorgraft.a)
set(script ${CMAKE_CURRENT_LIST_DIR}/bundle.cmake)
# The archive takes in the static libraries, and the package names the shared ones.
set(static_libraries ${TENSORGRAFT_THIRD_PARTY})
set(shared_libraries ${TENSORGRAFT_THIRD_PARTY})
list(FILTER static_libraries INCLUDE REGEX "\\.a$")
list(FILTER shared_libraries EXCLUDE REGEX "\\.a$")
add_custom_command(OUTPUT ${library} DEPENDS ${layers} ${script} VERBATIM
  COMMAND ${CMAKE_COMMAND} -DLIBRARY=${library} "-DLAYERS=${archives}"
    "-DTHIRD_PARTY=${static_libraries}"
    -DLINKER=${CMAKE_LINKER} -DNM=${CMAKE_NM} -DOBJCOPY=${CMAKE_OBJCOPY} -DAR=${CMAKE_AR} -P ${script})
add_custom_target(tensorgraft_library ALL DEPENDS ${library})

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tensorgraft)
configure_package_config_file(${CMAKE_CURRENT_LIST_DIR}/tensorgraft-config.cmake.in tensorgraft-config.cmake
  INSTALL_DESTINATION ${package_folder} PATH_VARS CMAKE_INSTALL_LIBDIR CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(tensorgraft-config-version.cmake COMPATIBILITY SameMinorVersion)

# All that a plug-in needs.
install(DIRECTORY include/tensorgraft TYPE INCLUDE COMPONENT headers)
install(TARGETS tensorgraft_command)
install(FILES ${library} TYPE LIB)
install(FILES ${PROJECT_BINARY_DIR}/tensorgraft-config.cmake
  ${PROJECT_BINARY_DIR}/tensorgraft-config-version.cmake DESTINATION ${package_folder})
install(FILES LICENSE NOTICE TYPE DOC)
