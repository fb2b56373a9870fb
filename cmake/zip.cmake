# minizip and zlib, for .npz files. They are linked statically, so what we build needs neither at run time.

find_path(TENSORGRAFT_minizip_INCLUDE minizip/unzip.h)
find_library(TENSORGRAFT_minizip_LIBRARY libminizip.a)
find_library(TENSORGRAFT_zlib_LIBRARY libz.a)
if(NOT TENSORGRAFT_minizip_INCLUDE OR NOT TENSORGRAFT_minizip_LIBRARY OR NOT TENSORGRAFT_zlib_LIBRARY)
  message(FATAL_ERROR "The static minizip and zlib libraries are not installed. "
                      "Run: sudo apt-get install libminizip-dev zlib1g-dev")
endif()

add_library(tensorgraft_zip INTERFACE)
target_include_directories(tensorgraft_zip SYSTEM INTERFACE ${TENSORGRAFT_minizip_INCLUDE})
# Hiding their symbols keeps them apart from another zlib in the process, and lets archives that were
# compiled for executables go into a shared module. One flag each: mold 1.10 loops on a list.
target_link_libraries(tensorgraft_zip INTERFACE ${TENSORGRAFT_minizip_LIBRARY} ${TENSORGRAFT_zlib_LIBRARY}
  -Wl,--exclude-libs=libminizip.a -Wl,--exclude-libs=libz.a)
