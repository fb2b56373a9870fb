// Operators that hand on their input once they have checked it.

#include "core/fail.h"
#include "formats/tensorflow/translation.h"

namespace tensorgraft::tensorflow {
namespace {

Results check_numerics(Translation& t) {
  Value* is_bad = t("Or", {t("IsNaN", {t.input()}), t("IsInf", {t.input()})});
  t.fail_if(is_bad,
            fmt::format("{}: the tensor has NaN or infinite values", t.node().get_string("message", "")));
  return t.input();
}

Results ensure_shape(Translation& t) {
  const std::optional<Ints> wanted = t.node().get_shape("shape");
  if (!wanted) return t.input();
  const std::string message = fmt::format("the shape is not {}", to_string(*wanted));
  Value* shape = t("Shape", {t.input()});
  const auto expect = [&](Value* size, int64_t value) {
    t.fail_if(t("Not", {t("Equal", {size, t.integer(value)})}), message);
  };
  expect(t("Size", {shape}), std::ssize(*wanted));
  for (int64_t axis = 0; axis < std::ssize(*wanted); ++axis) {
    if ((*wanted)[axis] >= 0) expect(t("Gather", {shape, t.integer(axis)}), (*wanted)[axis]);
  }
  return t.input();
}

}  // namespace

void add_checks(Translators& translators) {
  translators["CheckNumerics"] = check_numerics;
  translators["EnsureShape"] = ensure_shape;
}

}  // namespace tensorgraft::tensorflow
