#include "session/programs.h"

#include "core/memory/budget.h"
#include "cpu/cpu_backend.h"
#include "formats/open_files.h"
#include "kernels/simd/simd.h"
#include "ops/known_opsets.h"
#include "runtime/feeds.h"
#include "session/devices.h"
#include "session/packed_originals.h"

namespace tensorgraft {
namespace {

Threads threads_for(const SessionOptions& options) {
  if (options.threads < 0) fail("threads must be 0 (all CPUs) or more but is {}", options.threads);
  return Threads(options.threads == 0 ? available_cpus() : options.threads);
}

}  // namespace

Programs::Programs(std::shared_ptr<Model> model, const Variant& usual, const SessionOptions& options)
    : options_(options), threads_(threads_for(options)), model_(std::move(model)) {
  simd_limit();  // A misspelt one would otherwise be blamed on the first node that asks.
  refuse_newer_opsets(*model_);
  const Backends backends = backends_for(options);
  if (!backends.empty()) cpu_ = dynamic_cast<const CpuBackend*>(backends.back().get());
  usual_ = std::make_shared<const Program>(*model_, usual, backends, options.skip, threads_);
}

void Programs::let_go_of(OpenFiles& files) {
  if (cpu_ == nullptr) return files.detach();
  originals_ = std::make_shared<PackedOriginals>(*model_, cpu_->store());
  files.detach(originals_->owners());
}

const Model& Programs::whole_model() const {
  if (originals_) originals_->restore(threads_);
  return *model_;
}

std::shared_ptr<const Program> Programs::choose(const std::vector<const Datum*>& feeds,
                                                Variant variant) const {
  const Block& main = model_->main;
  variant.names_agree = options_.engine == Engine::kReference || names_agree(main, feeds);
  for (size_t i = 0; i < feeds.size(); ++i) {
    if (feeds[i] != nullptr && main.inputs()[i]->weight()) variant.overridden.push_back(i);
  }
  if (std::shared_ptr<const Program> program = compiled(variant); program->suits(feeds)) return program;
  variant.sizes_are_usual = false;
  return compiled(variant);
}

std::shared_ptr<const Program> Programs::compiled(const Variant& variant) const {
  if (variant == usual_->variant()) return usual_;
  if (auto found = others_.find([&](const Program& other) { return other.variant() == variant; }))
    return found;
  // A memory limit met while compiling would be taken for a node that cannot be folded.
  const BudgetScope unlimited(nullptr);
  return others_.add(std::make_shared<const Program>(whole_model(), variant, backends_for(options_),
                                                     options_.skip, threads_));
}

}  // namespace tensorgraft
