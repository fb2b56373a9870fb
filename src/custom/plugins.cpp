#include <dlfcn.h>

#include <deque>
#include <map>
#include <mutex>

#include "core/fail.h"
#include "custom/adapters.h"
#include "ops/named_op.h"
#include "tensorgraft/custom.h"

namespace tensorgraft {
namespace {

class Definition final : public OperatorDefinition {
 public:
  Definition(const char* name, const char* domain) : op(name, domain) {}

  Definition& input(const char* name) override { return add(name, NamedOp::Use::kRead); }
  Definition& optional_input(const char* name) override { return add(name, NamedOp::Use::kOptional); }
  Definition& updated_input(const char* name) override { return add(name, NamedOp::Use::kUpdated); }
  Definition& int_attribute(const char* name, int64_t fallback) override { return add({name, fallback}); }
  Definition& float_attribute(const char* name, float fallback) override {
    return add({name, double{fallback}});
  }
  Definition& string_attribute(const char* name, const char* fallback) override {
    return add({name, std::string(fallback)});
  }

  Definition& results(size_t count) override {
    op.declared_results = count;
    return *this;
  }
  Definition& required_attribute(const char* name) override {
    op.required(name);
    return *this;
  }
  Definition& impure() override {
    op.traits(kRandom);
    return *this;
  }
  Definition& infer(void (*function)(InferCall&)) override {
    if (function != nullptr) op.infer_results = [function](Inference& in) { infer_through(function, in); };
    return *this;
  }
  Definition& compute(void (*function)(ComputeCall&)) override {
    if (function != nullptr) op.compute = [function](KernelCall& k) { compute_through(function, k); };
    return *this;
  }

  NamedOp op;

 private:
  Definition& add(const char* name, NamedOp::Use use) {
    op.add_input(name, use);
    return *this;
  }
  Definition& add(Attribute fallback) {
    op.attribute(std::move(fallback));
    return *this;
  }
};

struct Definitions final : OperatorSet {
  OperatorDefinition& add(const char* name, const char* domain) override {
    return all.emplace_back(name, domain);
  }

  std::deque<Definition> all;
};

std::vector<OperatorName> define_from(void* library, const std::string& path) {
  const auto version = reinterpret_cast<uint32_t (*)()>(dlsym(library, "tensorgraft_plugin_interface"));
  const auto define = reinterpret_cast<void (*)(OperatorSet&)>(dlsym(library, "tensorgraft_plugin"));
  if (version == nullptr || define == nullptr)
    fail("{} is not a plug-in: it has no TENSORGRAFT_PLUGIN", path);
  if (version() != kOperatorInterface) {
    fail(ErrorKind::kUnsupported,
         "{} was built for version {} of the operator interface, but this is version {}; build it again with "
         "these headers",
         path, version(), kOperatorInterface);
  }
  try {
    return define_operators(define);
  } catch (const std::exception& error) {
    fail("{}: {}", path, error.what());
  }
}

}  // namespace

std::vector<OperatorName> define_operators(void (*define)(OperatorSet&)) {
  Definitions definitions;
  define(definitions);
  std::vector<NamedOp> records;
  std::vector<OperatorName> names;
  for (const Definition& definition : definitions.all) {
    records.push_back(definition.op);
    names.push_back({definition.op.type, definition.op.domain});
  }
  add_named_ops(std::move(records));
  return names;
}

std::vector<OperatorName> load_plugin(const std::filesystem::path& path) {
  // Given a bare name, dlopen would search the system's folders, and might run some other library.
  std::error_code failure;
  const std::filesystem::path file = std::filesystem::canonical(path, failure);
  if (failure) fail(ErrorKind::kFile, "cannot load the plug-in {}: {}", path.string(), failure.message());

  static std::mutex loading;
  static std::map<void*, std::vector<OperatorName>> loaded;
  const std::lock_guard lock(loading);
  void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) fail(ErrorKind::kFile, "cannot load the plug-in {}", dlerror());
  if (const auto found = loaded.find(library); found != loaded.end()) return found->second;
  try {
    return loaded.emplace(library, define_from(library, path.string())).first->second;
  } catch (const Error&) {
    // Otherwise loading it again once it is rebuilt would find the old code.
    dlclose(library);
    throw;
  }
}

}  // namespace tensorgraft
