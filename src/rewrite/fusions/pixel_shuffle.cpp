// PyTorch's pixel shuffle takes each output pixel's channels from places that lie apart. With the filters
// before it in another order they are neighbours, and a channels-last image is moved in whole runs.

#include "ops/call.h"
#include "rewrite/fusions/fusions.h"

namespace tensorgraft {

void add_pixel_shuffle_rules(Rules& rules) {
  using namespace pattern;
  const Pattern weight = constant();
  const Pattern conv = op("FusedConv", {any(), weight}, kOwnDomain);
  rules.push_back({"pixel_shuffle", op("DepthToSpace", {conv}), [=](Match& m, Emitter& e) -> Replacement {
                     const Node& node = m.node(conv);
                     const Call shuffle(m.root());
                     if (shuffle.get_string("mode") != "CRD") return nullptr;
                     if (Call(node).get_int("group") != 1 || node.input(3) != nullptr)
                       return m.refuse("the convolution has groups or a residual");
                     const int64_t side = shuffle.get_int("blocksize");
                     const int64_t filters = m[weight]->constant()->shape()[0];
                     if (filters == 0) return nullptr;
                     const int64_t channels = filters / (side * side);
                     Ints order(filters);
                     for (int64_t i = 0; i < filters; ++i)
                       order[i] = i % channels * side * side + i / channels;
                     Values inputs = node.inputs();
                     for (size_t i = 1; i < inputs.size(); ++i) {
                       if (inputs[i] != nullptr) inputs[i] = e("Gather", {inputs[i], e.ints(order)});
                     }
                     Node* reordered = e.add(node.op, inputs, 1, node.attributes);
                     reordered->name = node.name;
                     return e("DepthToSpace", {reordered->output()}, {{"blocksize", side}});
                   }});
}

}  // namespace tensorgraft
