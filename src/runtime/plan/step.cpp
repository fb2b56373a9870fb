#include "runtime/plan/step.h"

#include "ops/inference.h"

namespace tensorgraft {
namespace {

class PlainStep final : public Step {
 public:
  explicit PlainStep(bool (*bind)(Binder&)) : bind_(bind) {}
  bool bind(Binder& binder) const override { return bind_(binder); }

 private:
  bool (*bind_)(Binder&);
};

}  // namespace

void Step::infer(Inference& inference) const { run_inference(inference); }

std::unique_ptr<Step> plain_step(bool (*bind)(Binder&)) { return std::make_unique<PlainStep>(bind); }

}  // namespace tensorgraft
