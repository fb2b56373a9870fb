#pragma once

#include "tensorgraft/operator.h"

namespace tensorgraft {

class Inference;
class KernelCall;

/// Each calls a user's function with the public face of the node, and turns what it throws into an Error.
void infer_through(void (*function)(InferCall&), Inference& in);
void compute_through(void (*function)(ComputeCall&), KernelCall& k);

}  // namespace tensorgraft
