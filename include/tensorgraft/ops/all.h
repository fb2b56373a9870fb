// Written by scripts/generate_ops.py: run `make operators` rather than edit it.
#pragma once

#include "tensorgraft/ops/a_to_d.h"
#include "tensorgraft/ops/e_to_l.h"
#include "tensorgraft/ops/m_to_r.h"
#include "tensorgraft/ops/s_to_z.h"
