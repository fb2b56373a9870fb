# minizip and zlib, for .npz files. They are linked statically, so that what we build needs neither at run time,
# unless they come only as shared libraries, as conda-forge's minizip does.

find_path(TENSORGRAFT_minizip_INCLUDE minizip/unzip.h)
find_library(TENSORGRAFT_minizip_LIBRARY NAMES libminizip.a minizip NAMES_PER_DIR)
find_library(TENSORGRAFT_zlib_LIBRARY NAMES libz.a z NAMES_PER_DIR)
if(NOT TENSORGRAFT_minizip_INCLUDE OR NOT TENSORGRAFT_minizip_LIBRARY)
  tensorgraft_lacks(MiniZip libminizip-dev)
endif()
if(NOT TENSORGRAFT_zlib_LIBRARY)
  tensorgraft_lacks(zlib zlib1g-dev)
endif()
set(TENSORGRAFT_THIRD_PARTY ${TENSORGRAFT_minizip_LIBRARY} ${TENSORGRAFT_zlib_LIBRARY})

add_library(tensorgraft_zip INTERFACE)
target_include_directories(tensorgraft_zip SYSTEM INTERFACE ${TENSORGRAFT_minizip_INCLUDE})
# Hiding their symbols keeps them apart from another zlib in the process, and lets archives that were
# compiled for executables go into a shared module. One flag each: mold 1.10 loops on a list.
target_link_libraries(tensorgraft_zip INTERFACE ${TENSORGRAFT_THIRD_PARTY}
  -Wl,--exclude-libs=libminizip.a -Wl,--exclude-libs=libz.a)

# RE2 and utf8proc, for the operators on text. They are shared, as Debian's archive of RE2 cannot go into a module.
find_path(TENSORGRAFT_re2_INCLUDE re2/re2.h)
find_library(TENSORGRAFT_re2_LIBRARY re2)
find_path(TENSORGRAFT_utf8proc_INCLUDE utf8proc.h)
find_library(TENSORGRAFT_utf8proc_LIBRARY utf8proc)
if(NOT TENSORGRAFT_re2_INCLUDE OR NOT TENSORGRAFT_re2_LIBRARY)
  tensorgraft_lacks(RE2 libre2-dev)
endif()
if(NOT TENSORGRAFT_utf8proc_INCLUDE OR NOT TENSORGRAFT_utf8proc_LIBRARY)
  tensorgraft_lacks(utf8proc libutf8proc-dev)
endif()
list(APPEND TENSORGRAFT_THIRD_PARTY ${TENSORGRAFT_re2_LIBRARY} ${TENSORGRAFT_utf8proc_LIBRARY})

add_library(tensorgraft_text INTERFACE)
target_include_directories(tensorgraft_text SYSTEM INTERFACE ${TENSORGRAFT_re2_INCLUDE} ${TENSORGRAFT_utf8proc_INCLUDE})
target_link_libraries(tensorgraft_text INTERFACE ${TENSORGRAFT_re2_LIBRARY} ${TENSORGRAFT_utf8proc_LIBRARY})
