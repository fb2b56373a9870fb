// Changes of element type: Cast, CastLike and BitCast.

#include "ops/expansion.h"
#include "ops/input_checks.h"
#include "ops/onnx/elementwise/elementwise.h"
#include "ops/registry.h"
#include "ops/tracking.h"

namespace tensorgraft {
namespace {

void retype(Inference& in, DType dtype) {
  in.output().dtype = dtype;
  in.output().shape = in.type(0).shape;
}

void run_cast(KernelCall& k) {
  const Tensor& input = k.input();
  if (input.dtype() == k.output_type().dtype) return k.set_output(0, input);
  const ConvertOptions options = {
      k.get_bool("saturate"),
      static_cast<ConvertOptions::Rounding>(choice_attribute(k, "round_mode", {"up", "down", "nearest"}))};
  Tensor output = k.allocate();
  map_broadcast({&input, 1}, output, k.threads(), 1,
                [&](const std::byte* const* from, std::byte* to, int64_t count) {
                  Tensor part = Tensor::borrow(output.dtype(), {count}, to);
                  convert_into(Tensor::borrow(input.dtype(), {count}, from[0]), part, options);
                });
}

void track_cast(Inference& in) {
  if (!is_tracked(in.dtype(0), 0)) return;
  Dims contents = in.dims(0);
  for (Dim& element : contents) element = stored_as(in.output().dtype, element);
  in.output().contents = std::move(contents);
}

void expand_cast_like(Expansion& e) {
  e.set_output(0, e("Cast", {e.input()},
                    {{"to", e.dtype(1)},
                     {"saturate", e.get_int("saturate")},
                     {"round_mode", e.get_string("round_mode")}}));
}

void infer_bit_cast(Inference& in) {
  const DType to = in.get_dtype("to");
  retype(in, to);
  const DType from = in.dtype(0);
  if (from == DType::kString || to == DType::kString || bits_of(from) != bits_of(to)) {
    fail("cannot read the bits of {} as {}: both must be numbers of one width", name_of(from), name_of(to));
  }
}

void run_bit_cast(KernelCall& k) {
  const Tensor& input = k.input();
  const DType to = k.output_type().dtype;
  // Kernels rely on a bool being 0 or 1.
  const Tensor bits = Tensor::borrow(to == DType::kBool ? DType::kUInt8 : to, input.shape(), input.bytes());
  Tensor output = k.allocate();
  convert_into(bits, output);
}

Op cast_op(std::string_view type) {
  return Op(type)
      .attribute("saturate", 1)
      .attribute("round_mode", "up")
      .track(track_cast)
      .reference(run_cast);
}

}  // namespace

void add_cast(Registry& registry) {
  registry.add(cast_op("Cast").since(6).required("to").traits(kElementwise).infer([](Inference& in) {
    retype(in, in.get_dtype("to"));
  }));
  registry.add(cast_op("CastLike").since(15).inputs(2).expand(expand_cast_like).infer([](Inference& in) {
    retype(in, in.type(1).dtype);
  }));
  registry.add(Op("BitCast")
                   .since(26)
                   .required("to")
                   .traits(kElementwise)
                   .infer(infer_bit_cast)
                   .reference(run_bit_cast));
}

}  // namespace tensorgraft
