// What inference can say of shapes and small tensors while sizes are symbolic, and what it must not say.

#include <gtest/gtest.h>

#include "ops/emitter.h"

namespace tensorgraft {
namespace {

class ShapeArithmetic : public testing::Test {
 protected:
  Value* input(Dims shape, DType dtype = DType::kFloat32) {
    return block.add_input("", Type::of(dtype, std::move(shape)));
  }
  /// A list that holds one size.
  Value* size(const Dim& dim) { return e("Shape", {input({dim})}); }
  Value* join(const Values& lists) { return e("Concat", lists, {{"axis", 0}}); }

  static std::string shape(const Value* value) {
    return value->type.shape ? to_string(*value->type.shape) : "none";
  }
  static std::string contents(const Value* value) {
    return value->type.contents ? to_string(*value->type.contents) : "none";
  }

  Block block;
  Emitter e{block, nullptr, "test"};
  const Dim b = Dim::symbol("b");
  const Dim n = Dim::symbol("n");
  Value* x = input({b, n, 384});
};

TEST_F(ShapeArithmetic, SplitsHeadsThroughGatherAndConcat) {
  const auto axis = [&](int index) {
    return e("Unsqueeze", {e("Gather", {e("Shape", {x}), e.integer(index)}), e.ints({0})});
  };
  EXPECT_EQ(shape(e("Reshape", {x, join({axis(0), axis(1), e.ints({-1, 32})})})), "[b,n,12,32]");
  Value* rows = e("Reshape", {x, e.ints({-1, 384})});
  EXPECT_EQ(shape(rows), "[b*n,384]");
  EXPECT_EQ(shape(e("Reshape", {rows, join({axis(0), e.ints({-1}), axis(-1)})})), "[b,n,384]");
}

TEST_F(ShapeArithmetic, ResolvesTheTargetOfAnExportedExpand) {
  Value* target = join({size(b), e.ints({-1}), size(n)});
  Value* ones =
      e("ConstantOfShape", {e("Shape", {target})}, {{"value", make_weight(Tensor::of<int64_t>({1}, {1}))}});
  Value* is_open = e("Equal", {target, e("Mul", {ones, e.integer(-1)})});
  EXPECT_EQ(shape(e("Expand", {input({1, 5, 1}), e("Where", {is_open, ones, target})})), "[b,5,n]");
}

TEST_F(ShapeArithmetic, DoesNotTrustAReshapeEntryThatMayBeZeroOrNegative) {
  EXPECT_EQ(shape(e("Reshape", {input({4, 6}), join({size(n), e.ints({6})})})), "[?,6]");
  EXPECT_EQ(shape(e("Reshape", {x, e("Sub", {size(n), e.integer(1)})})), "[?]");
}

TEST_F(ShapeArithmetic, MovesElements) {
  Value* sizes = e("Shape", {x});
  EXPECT_EQ(contents(e("Slice", {sizes, e.ints({-1}), e.ints({INT64_MIN}), e.ints({0}), e.ints({-1})})),
            "[384,n,b]");
  EXPECT_EQ(contents(e.multiple("Split", {sizes, e.ints({1, 2})}, 2)[1]), "[n,384]");
  EXPECT_EQ(contents(e("Transpose", {e("Expand", {sizes, e.ints({2, 1})})})), "[b,b,n,n,384,384]");
  EXPECT_EQ(contents(e("ReduceProd", {sizes})), "[384*b*n]");
  EXPECT_EQ(contents(e("Gather", {sizes, e.integer(3)})), "none");
}

TEST_F(ShapeArithmetic, ComparesOnlyWhatHoldsForEverySize) {
  EXPECT_EQ(contents(e("Less", {size(n), e.ints({0, 1})})), "[0,?]");
  EXPECT_EQ(contents(e("Greater", {size(n), e.ints({-1, 0})})), "[1,?]");
  EXPECT_EQ(contents(e("Equal", {size(n), join({size(n), size(b), e.ints({-1})})})), "[1,?,0]");
  EXPECT_EQ(contents(e.cast(size(n), DType::kBool)), "[?]");
}

TEST_F(ShapeArithmetic, DividesAndWrapsAsKernelsDo) {
  EXPECT_EQ(contents(e("Div", {e.ints({-7, 7, 1}), e.ints({2, -2, 0})})), "[-3,-3,?]");
  EXPECT_EQ(contents(e("Div", {e("Neg", {size(n)}), e.integer(2)})), "[?]");
  EXPECT_EQ(contents(e("Mod", {e.ints({-7, 7}), e.ints({2, -2})})), "[1,-1]");
  EXPECT_EQ(contents(e("Mod", {size(n * 4 + 1), e.integer(2)})), "[1]");
  EXPECT_EQ(contents(e.cast(e("Shape", {x}), DType::kInt32)), "[b,n,384]");
  EXPECT_EQ(contents(e.cast(e("Shape", {x}), DType::kInt8)), "[?,?,-128]");
  EXPECT_EQ(contents(e("Mul", {e.cast(size(n), DType::kInt32), e.scalar(1 << 30, DType::kInt32)})), "[?]");
}

TEST_F(ShapeArithmetic, SlicesAndRangesOfSymbolicLength) {
  const auto slice = [&](Value* start, Value* end) {
    return shape(e("Slice", {x, start, end, e.ints({1})}));
  };
  EXPECT_EQ(slice(e.ints({0}), e.ints({INT64_MAX})), "[b,n,384]");
  EXPECT_EQ(slice(e.ints({0}), size(n)), "[b,n,384]");
  EXPECT_EQ(slice(e.ints({1}), e.ints({INT64_MAX})), slice(e.ints({0}), e.ints({-1})));
  EXPECT_EQ(slice(e.ints({0}), e("Sub", {size(b), e.integer(1)})), "[b,?,384]");
  Value* past = e("Squeeze", {size(b)});
  EXPECT_EQ(shape(e("Range", {past, e("Add", {past, e("Squeeze", {size(n)})}), e.integer(1)})), "[n]");
}

TEST_F(ShapeArithmetic, AddingASliceOfPositionsKeepsTheLength) {
  const auto add_slice = [&](const Dim& positions) {
    return shape(e("Add", {x, e("Slice", {input({positions, 384}), e.ints({0}), size(n)})}));
  };
  EXPECT_EQ(add_slice(512), "[b,n,384]");
  EXPECT_NE(add_slice(b), "[b,n,384]");
}

TEST_F(ShapeArithmetic, KeepsWhatUnknownInputsCannotChange) {
  const auto list = [&](const Dim& length) { return input({length}, DType::kInt64); };
  EXPECT_EQ(shape(e("Slice", {x, list(1), list(1), e.ints({1})})), "[b,?,384]");
  EXPECT_EQ(shape(e("Slice", {x, list(n), list(n)})), "[?,?,?]");
  EXPECT_EQ(shape(e("Reshape", {x, list(2)})), "[?,?]");
  EXPECT_EQ(shape(e("Tile", {x, join({e.ints({1}), list(1), e.ints({2})})})), "[b,n*?,768]");
  EXPECT_EQ(e("Pad", {x, list(2), nullptr, e.ints({1})})->type.shape->back(), 384);
  EXPECT_EQ(e("Expand", {x, list(3)})->type.shape->back(), 384);
  EXPECT_EQ(shape(e("ReduceSum", {x, list(1)}, {{"keepdims", 0}})), "[?,?]");
  EXPECT_EQ(shape(e("Squeeze", {x})), "none");
}

}  // namespace
}  // namespace tensorgraft
