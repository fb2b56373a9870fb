// AppendToCache, into a State or into a copy.

#include "gpu/lowering.h"
#include "ops/fused/group.h"
#include "runtime/state/append.h"

namespace tensorgraft::gpu {
namespace {

using In = AppendInputs;

bool bind_append(Binding& b) {
  const Inference& call = b.call();
  const Ints shape = b->output_shape();
  const int axis = normalize_axis(call.get_int("axis"), std::ssize(shape));
  const int64_t length = shape[axis];
  const int64_t count = call.shape(In::kAdded)[axis].value();
  const auto check_start = [=](int64_t start) { check_append_start(start, count, length); };
  call.has_input(In::kStarts) ? b.check_integers(In::kStarts, check_start)
                              : check_start(call.shape(In::kPast)[axis].value());

  const bool is_in_place = call.has_input(In::kPool);
  const Array& past = b->input(In::kPast);
  const Array& added = b->input(In::kAdded);
  const Array starts = b->dense_input(In::kStarts);
  const Array table = b->dense_input(In::kTable);
  const Array to = is_in_place ? b->input(In::kPool) : b->dense_output();
  const bool has_table = call.has_input(In::kTable);
  const int64_t width = has_table ? table.shape.back() - 1 : 1;
  check_append_room(width * to.shape[axis], length);

  Launch launch("append");
  launch.define("IS_IN_PLACE", is_in_place)
      .reads("added", as_bits(added))
      .reads("starts", starts)
      .reads("table", table)
      .reads("past", is_in_place ? Array() : as_bits(past))
      .writes("to", as_bits(to))
      .size("starts_step", call.has_input(In::kStarts) && starts.size() > 1 ? 1 : 0)
      .size("before", past.shape[axis])
      .size("count", count)
      .size("length", length)
      .size("width", width)
      .size("piece_length", to.shape[axis])
      .size("to_piece", to.strides[0]);
  Launch::Walkers walkers = {{"added", added.strides}, {"past", past.strides}, {"to", to.strides}};
  for (auto& [name, strides] : walkers) launch.size(name + "_step", std::exchange(strides[axis], 0));
  if (has_table) walkers.back().second[0] = 0;
  walkers.insert(walkers.end(),
                 {{"row", position_along(0, shape.size())}, {"entry", position_along(axis, shape.size())}});
  const Ints& walked = is_in_place ? added.shape : shape;
  b.emit_each(launch.nest("element", walked, walkers), element_count(walked));
  if (is_in_place) b->set_view(0, past.place, past.strides);
  return true;
}

}  // namespace

void add_cache_steps(StepTable& table) {
  table.add<bind_append>("AppendToCache", StepTable::kAnyOfEightBytes, kEngineDomain);
}

}  // namespace tensorgraft::gpu
