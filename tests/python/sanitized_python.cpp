// Python's own `main`. Linking it here puts a sanitizer first in the process, and in no other program that a
// test starts.

#include <Python.h>

int main(int count, char** arguments) { return Py_BytesMain(count, arguments); }
