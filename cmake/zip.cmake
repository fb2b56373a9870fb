# minizip and zlib, for .npz files. They are linked statically, so that what we build needs neither at run time,
# unless they come only as shared libraries, as conda-forge's minizip does.

find_path(TENSORGRAFT_minizip_INCLUDE minizip/unzip.h)
find_library(TENSORGRAFT_minizip_LIBRARY NAMES libminizip.a minizip NAMES_PER_DIR)
find_library(TENSORGRAFT_zlib_LIBRARY NAMES libz.a z NAMES_PER_DIR)
if(NOT TENSORGRAFT_minizip_INCLUDE OR NOT TENSORGRAFT_minizip_LIBRARY OR NOT TENSORGRAFT_zlib_LIBRARY)
  message(FATAL_ERROR "minizip and zlib are not installed. Run: sudo apt-get install libminizip-dev zlib1g-dev")
endif()
set(TENSORGRAFT_THIRD_PARTY ${TENSORGRAFT_minizip_LIBRARY} ${TENSORGRAFT_zlib_LIBRARY})

add_library(tensorgraft_zip INTERFACE)
target_include_directories(tensorgraft_zip SYSTEM INTERFACE ${TENSORGRAFT_minizip_INCLUDE})
# Hiding their symbols keeps them apart from another zlib in the process, and lets archives that were
# compiled for executables go into a shared module. One flag each: mold 1.10 loops on a list.
target_link_libraries(tensorgraft_zip INTERFACE ${TENSORGRAFT_THIRD_PARTY}
  -Wl,--exclude-libs=libminizip.a -Wl,--exclude-libs=libz.a)
