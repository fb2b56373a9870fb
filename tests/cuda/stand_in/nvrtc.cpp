#include <algorithm>
#include <cstring>
#include <string_view>

#include "stand_in.h"

namespace stand_in {
namespace {

constexpr int kArchitectures[] = {75, 80, 86, 89, 90, 100, 120};
constexpr std::string_view kLog = "the stand-in's log";

struct Program {
  std::string source;
  std::string binary;
  bool is_machine_code = false;
};

std::string macro(const std::string& source, const std::string& name) {
  const size_t start = source.find("#define " + name + " ") + name.size() + 9;
  return source.substr(start, source.find('\n', start) - start);
}

}  // namespace

extern "C" {

int nvrtcVersion(int* major, int* minor) {
  ENTER;
  *major = 13;
  *minor = 0;
  return 0;
}

int nvrtcGetNumSupportedArchs(int* count) {
  ENTER;
  *count = std::size(kArchitectures);
  return 0;
}

int nvrtcGetSupportedArchs(int* architectures) {
  ENTER;
  std::ranges::copy(kArchitectures, architectures);
  return 0;
}

int nvrtcCreateProgram(void** program, const char* source, const char* /*name*/, int headers,
                       const char* const* /*contents*/, const char* const* /*names*/) {
  ENTER;
  REQUIRE(headers == 0);
  *program = make_handle("program", new Program{source});
  return 0;
}

int nvrtcDestroyProgram(Program** program) {
  ENTER;
  REQUIRE(end_handle("program", *program));
  delete *program;
  return 0;
}

/// The binary tells the driver the kernel's name, and how many of its parameters are pointers.
int nvrtcCompileProgram(Program* program, int count, const char* const* options) {
  ENTER;
  REQUIRE(is_handle("program", program));
  for (int i = 0; i < count; ++i) {
    note(options[i]);
    program->is_machine_code |= std::string_view(options[i]).starts_with("--gpu-architecture=sm_");
  }
  program->binary = "stand-in " + macro(program->source, "NAME") + " " +
                    std::to_string(std::ranges::count(macro(program->source, "PARAMETERS"), '('));
  return 0;
}

int nvrtcGetProgramLogSize(Program* /*program*/, size_t* size) {
  ENTER;
  *size = kLog.size() + 1;
  return 0;
}

int nvrtcGetProgramLog(Program* /*program*/, char* log) {
  ENTER;
  std::memcpy(log, kLog.data(), kLog.size() + 1);
  return 0;
}

int nvrtcGetPTXSize(Program* program, size_t* size) {
  ENTER;
  *size = program->binary.size() + 1;
  return 0;
}

int nvrtcGetPTX(Program* program, char* ptx) {
  ENTER;
  std::memcpy(ptx, program->binary.c_str(), program->binary.size() + 1);
  return 0;
}

int nvrtcGetCUBINSize(Program* program, size_t* size) {
  ENTER;
  REQUIRE(program->is_machine_code);
  *size = program->binary.size();
  return 0;
}

int nvrtcGetCUBIN(Program* program, char* cubin) {
  ENTER;
  std::ranges::copy(program->binary, cubin);
  return 0;
}

}  // extern "C"

}  // namespace stand_in
