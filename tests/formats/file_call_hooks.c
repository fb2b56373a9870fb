// Preloaded into a process, this calls a hook before each call that opens or changes a file.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <sys/types.h>

// Set from Python.
void (*hook)(void) = 0;

#define HOOKED(result, name, parameters, arguments)                  \
  result name parameters {                                           \
    if (hook) hook();                                                \
    return ((result(*) parameters)dlsym(RTLD_NEXT, #name))arguments; \
  }

HOOKED(int, open, (const char* path, int flags, int mode), (path, flags, mode))
HOOKED(ssize_t, pwrite, (int file, const void* data, size_t size, off_t offset), (file, data, size, offset))
HOOKED(int, link, (const char* from, const char* to), (from, to))
HOOKED(int, rename, (const char* from, const char* to), (from, to))
HOOKED(int, remove, (const char* path), (path))
