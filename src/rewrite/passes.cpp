#include "rewrite/passes.h"

#include "ir/dead_code.h"
#include "ops/infer_types.h"

namespace tensorgraft {

void prepare_for_tuned_engine(Block& main) {
  remove_dead_code(main);
  infer_types(main);
}

}  // namespace tensorgraft
