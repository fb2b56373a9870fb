#include "gpu/cuda/compiler.h"

#include <algorithm>
#include <memory>

#include "core/fail.h"

namespace tensorgraft::gpu::cuda {
namespace {

/// Text ends in a zero, which is kept.
std::string read(ProgramObject* program, const decltype(NvrtcApi::log_size)& size_of,
                 const decltype(NvrtcApi::log)& contents_of) {
  size_t size = 0;
  size_of(program, &size);
  std::string contents(size, '\0');
  contents_of(program, contents.data());
  return contents;
}

}  // namespace

Compiler::Compiler(const Toolkit& toolkit, int architecture) : toolkit_(&toolkit) {
  int target = 0;
  for (const int known : toolkit.architectures) {
    if (known <= architecture) target = std::max(target, known);
  }
  if (target == 0) {
    fail(ErrorKind::kUnsupported, "the GPU has compute capability {}.{}, which is too old for NVRTC {}",
         architecture / 10, architecture % 10, toolkit.nvrtc_version());
  }
  gives_ptx_ = target != architecture;
  options_ = {fmt::format("--gpu-architecture={}_{}", gives_ptx_ ? "compute" : "sm", target), "--std=c++17",
              "--ftz=false", "--prec-div=true", "--prec-sqrt=true"};
  // From this version on it would keep a second copy of each kernel, in a cache that the driver manages.
  if (toolkit.nvrtc_release >= std::pair(12, 9)) options_.emplace_back("--no-cache");
}

std::string Compiler::description() const {
  std::string text = "NVRTC " + toolkit_->nvrtc_version();
  for (const std::string& option : options_) text += " " + option;
  return text;
}

std::string Compiler::compile(const KernelSource& source) const {
  const NvrtcApi& nvrtc = toolkit_->nvrtc;
  ProgramObject* program = nullptr;
  nvrtc.create(&program, source.text.c_str(), (source.name + ".cu").c_str(), 0, nullptr, nullptr);
  const auto destroy = [&nvrtc](ProgramObject* made) { nvrtc.destroy.unchecked(&made); };
  const std::unique_ptr<ProgramObject, decltype(destroy)> owner(program, destroy);

  std::vector<const char*> options;
  for (const std::string& option : options_) options.push_back(option.c_str());
  const Status status = nvrtc.compile.unchecked(program, static_cast<int>(options.size()), options.data());
  if (status != 0) {
    fail(ErrorKind::kUnsupported, "NVRTC {} cannot compile the kernel '{}' ({} gave status {}): {}",
         toolkit_->nvrtc_version(), source.name, nvrtc.compile.symbol, status,
         read(program, nvrtc.log_size, nvrtc.log).c_str());
  }
  return gives_ptx_ ? read(program, nvrtc.ptx_size, nvrtc.ptx) : read(program, nvrtc.cubin_size, nvrtc.cubin);
}

}  // namespace tensorgraft::gpu::cuda
