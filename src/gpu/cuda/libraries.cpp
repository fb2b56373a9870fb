#include "gpu/cuda/libraries.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <mutex>
#include <optional>

#include "core/fail.h"

namespace tensorgraft::gpu::cuda {
namespace {

constexpr int kOldestMajor = 12;
constexpr int kNewestMajor = 13;
/// CUDA 13 dropped all that is older.
constexpr int kOldestArchitectureOf13 = 75;

constexpr std::string_view kAfterFork =
    "CUDA cannot be used in a process that was forked after CUDA had started, here or in another library; "
    "start the process with multiprocessing's 'spawn' or 'forkserver' method, or fork before the first use "
    "of a GPU";

struct Libraries {
  std::atomic<int> process = 0;  ///< The one that initialised the driver.
  std::mutex mutex;
  std::vector<std::string> package_folders;
  DriverApi driver;
  bool has_driver = false;
  int driver_major = 0;
  std::map<int, Toolkit> toolkits;
};

Libraries& libraries() {
  // Never destroyed, as a device's memory may be freed while the process exits.
  static auto* const all = new Libraries;
  return *all;
}

std::string_view advice_on(Status status) {
  switch (status) {
    case kOutOfMemory:
      return "the GPU is out of memory; use a smaller batch, or free what other Sessions and programs hold";
    case kNotInitialized:
      return kAfterFork;
    case kStubLibrary:
      return "libcuda.so.1 is the toolkit's stub and not NVIDIA's driver; take the folder 'stubs' out of "
             "LD_LIBRARY_PATH";
    case kDeviceUnavailable:
      return "the GPU is reserved for another process; see its compute mode in `nvidia-smi`";
    case kNoDevice:
      return "NVIDIA's driver finds no GPU; see what `nvidia-smi` lists, and whether CUDA_VISIBLE_DEVICES "
             "hides it";
    case kUnsupportedPtx:
      return "NVIDIA's driver is older than NVRTC; update the driver";
    case kDriverMismatch:
    case kCompatibilityRefused:
      return "libcuda.so.1 and the kernel's NVIDIA module are of different versions; restart the machine if "
             "the driver was updated, or else install it again";
    case kIllegalAddress:
    case kLaunchTimeout:
    case kIllegalInstruction:
    case kMisalignedAddress:
    case kLaunchFailed:
      return "a kernel failed, after which CUDA cannot be used until the process restarts; `tensorgraft "
             "devices --check` shows whether it was one of ours";
    default:
      return "NVIDIA's driver reported an error";
  }
}

void complain_of_driver(const char* function, Status status) {
  const char* name = nullptr;
  if (driver().error_name.unchecked(status, &name) != 0 || name == nullptr) name = "error";
  fail(ErrorKind::kUnsupported, "{} ({} gave {} {})", advice_on(status), function, name, status);
}

void complain_of_nvrtc(const char* function, Status status) {
  fail(ErrorKind::kUnsupported, "NVRTC reported an error ({} gave status {})", function, status);
}

void complain_of_lt(const char* function, Status status) {
  fail(ErrorKind::kUnsupported, "{} ({} gave status {})",
       status == kLtAllocationFailed ? advice_on(kOutOfMemory) : "cuBLASLt reported an error", function,
       status);
}

void* open_file(const std::string& path, int flags = 0) {
  return dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | flags);
}

template <class Signature>
void resolve(Function<Signature>& function, void* library, const char* symbol, Complain complain) {
  function = {reinterpret_cast<Signature*>(dlsym(library, symbol)), symbol, complain};
  if (function.unchecked == nullptr) {
    fail(ErrorKind::kUnsupported, "NVIDIA's libraries lack {}; update them to CUDA {}.0 or later", symbol,
         kOldestMajor);
  }
}

#define TENSORGRAFT_RESOLVE(ours, symbol, ...) resolve(api.ours, library, #symbol, complain);

/// One that the process has already loaded, as PyTorch may have, or else a wheel's or the system's.
void* find_library(const std::string& name, int major, std::string_view wheel) {
  const std::string file = fmt::format("lib{}.so.{}", name, major);
  if (void* loaded = open_file(file, RTLD_NOLOAD)) return loaded;
  std::vector<std::string> paths;
  // The wheels of CUDA 12 have a folder each, and those of 13 share one.
  const std::string package = major == kOldestMajor ? std::string(wheel) : fmt::format("cu{}", major);
  for (const std::string& folder : libraries().package_folders)
    paths.push_back(fmt::format("{}/nvidia/{}/lib/{}", folder, package, file));
  paths.push_back(file);
  const char* const home = std::getenv("CUDA_HOME");
  paths.push_back(fmt::format("{}/lib64/{}", home != nullptr && *home != 0 ? home : "/usr/local/cuda", file));
  for (const std::string& path : paths) {
    if (void* library = open_file(path)) return library;
    if (path.starts_with('/') && access(path.c_str(), F_OK) == 0)
      fail(ErrorKind::kUnsupported, "{} cannot be loaded ({}); install it again", path, dlerror());
  }
  return nullptr;
}

void open_nvrtc(void* library, Toolkit& toolkit) {
  NvrtcApi& api = toolkit.nvrtc;
  const Complain complain = complain_of_nvrtc;
  TENSORGRAFT_NVRTC_FUNCTIONS(TENSORGRAFT_RESOLVE)
  api.version(&toolkit.nvrtc_release.first, &toolkit.nvrtc_release.second);
  int count = 0;
  api.architecture_count(&count);
  toolkit.architectures.resize(count);
  api.architectures(toolkit.architectures.data());
  // NVRTC opens its built-in functions by name, and so finds those in a wheel only if they are loaded.
  if (Dl_info self; dladdr(reinterpret_cast<void*>(api.version.unchecked), &self) != 0) {
    open_file(std::filesystem::path(self.dli_fname)
                  .replace_filename("libnvrtc-builtins.so." + toolkit.nvrtc_version()));
  }
}

void open_lt(void* library, LtApi& api) {
  const Complain complain = complain_of_lt;
  TENSORGRAFT_LT_FUNCTIONS(TENSORGRAFT_RESOLVE)
}

/// Comes before the lock, which a thread that the child lacks may hold.
void refuse_forked_child() {
  const int process = libraries().process;
  if (process != 0 && process != getpid()) fail(ErrorKind::kUnsupported, "{}", kAfterFork);
}

}  // namespace

std::string Toolkit::nvrtc_version() const {
  return fmt::format("{}.{}", nvrtc_release.first, nvrtc_release.second);
}

const DriverApi& driver() { return libraries().driver; }

const DriverApi& open_driver() {
  refuse_forked_child();
  Libraries& all = libraries();
  const std::lock_guard lock(all.mutex);
  DriverApi& api = all.driver;
  if (all.has_driver) return api;
  void* const library = open_file("libcuda.so.1");
  if (library == nullptr) {
    fail(ErrorKind::kUnsupported,
         "NVIDIA's driver was not found; install version 525 or later, or start the container with "
         "`--gpus all` ({})",
         dlerror());
  }
  const Complain complain = complain_of_driver;
  TENSORGRAFT_DRIVER_FUNCTIONS(TENSORGRAFT_RESOLVE)
  int version = 0;
  api.version(&version);
  all.driver_major = version / 1000;
  if (all.driver_major < kOldestMajor) {
    fail(ErrorKind::kUnsupported,
         "NVIDIA's driver is for CUDA {}.{}, and {}.0 or later is needed; update it to version 525 or later",
         all.driver_major, version % 1000 / 10, kOldestMajor);
  }
  all.process = getpid();
  api.init(0);
  all.has_driver = true;
  return api;
}

const Toolkit& open_toolkit(int architecture) {
  open_driver();
  Libraries& all = libraries();
  const std::lock_guard lock(all.mutex);
  const int newest =
      architecture < kOldestArchitectureOf13 ? kOldestMajor : std::min(all.driver_major, kNewestMajor);
  std::optional<std::string_view> lacking;
  for (int major = newest; major >= kOldestMajor; --major) {
    if (all.toolkits.contains(major)) return all.toolkits.at(major);
    void* const nvrtc = find_library("nvrtc", major, "cuda_nvrtc");
    if (nvrtc == nullptr) continue;
    void* const lt = find_library("cublasLt", major, "cublas");
    lacking = "cuBLAS";
    if (lt == nullptr) continue;
    Toolkit toolkit;
    open_nvrtc(nvrtc, toolkit);
    open_lt(lt, toolkit.lt);
    return all.toolkits[major] = std::move(toolkit);
  }
  const bool needs_12 = newest == kOldestMajor;
  fail(ErrorKind::kUnsupported,
       "NVIDIA's {} for CUDA {} was not found; run `pip install \"tensorgraft[{}]\"`, or set CUDA_HOME to "
       "the folder of a CUDA toolkit",
       lacking.value_or("NVRTC"), needs_12 ? "12, which this driver or GPU needs," : "12 or 13",
       needs_12 ? "cuda12" : "cuda");
}

void set_package_folders(std::vector<std::string> folders) {
  const std::lock_guard lock(libraries().mutex);
  libraries().package_folders = std::move(folders);
}

}  // namespace tensorgraft::gpu::cuda
