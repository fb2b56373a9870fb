// Saving graphs that only an edit can make. Files as they come are tested from Python.
#include <gtest/gtest.h>

#include "ir/model.h"
#include "ir/validate.h"
#include "tensorgraft/tensorgraft.h"

namespace tensorgraft {
namespace {

class EditedGraph : public testing::Test {
 protected:
  EditedGraph() { graph.model().info = {.ir_version = 8, .opsets = {{"", 18}}}; }

  Value* apply(const char* type, Value* input, const char* name = "", int version = 18) {
    Value* result = main.add_node({"", type, version}, {input})->output();
    result->name = name;
    return result;
  }

  std::string refusal() const {
    try {
      graph.to_bytes();
    } catch (const Error& error) {
      return error.what();
    }
    return "saved";
  }

  Graph graph{std::make_shared<Model>()};
  Block& main = graph.model().main;
  Value* x = main.add_input("x", Type::of(DType::kFloat32, {}));
};

TEST_F(EditedGraph, ValuesGetUniqueNamesAndOutputsKeepTheirs) {
  Value* negative = apply("Neg", apply("Abs", apply("Neg", x, "x")), "y");
  Value* positive = apply("Neg", negative, "y");
  main.add_output(positive, {"y"});
  main.add_output(positive, {"again"});
  main.add_output(negative, {"negative"});
  main.add_output(x, {"copy"});

  const Outputs outputs = Session(load_bytes(graph.to_bytes())).run({{"x", Tensor::of<float>({}, {2})}});
  EXPECT_EQ(outputs.tensor("y").data<float>()[0], 2);
  EXPECT_EQ(outputs.tensor("again").data<float>()[0], 2);
  EXPECT_EQ(outputs.tensor("negative").data<float>()[0], -2);
  EXPECT_EQ(outputs.tensor("copy").data<float>()[0], 2);
}

TEST_F(EditedGraph, AnOutputCannotTakeTheNameOfAnInput) {
  main.add_output(apply("Neg", x), {"x"});
  EXPECT_EQ(refusal(), "cannot save the graph: two of its inputs and outputs are named 'x'");
}

TEST_F(EditedGraph, ANodeIsNotSavedUnderAnOpsetThatMayChangeItsMeaning) {
  OpId& op = apply("Softmax", x)->producer()->op;
  op.version = 13;
  EXPECT_EQ(refusal(), "saved");
  op.version = 11;
  EXPECT_TRUE(refusal().starts_with("cannot save Softmax: it is a Softmax of opset 11"));
  op.version = 19;
  EXPECT_TRUE(refusal().starts_with("cannot save Softmax: it is a Softmax of opset 19"));
}

TEST_F(EditedGraph, NodesOutOfOrderAreRefusedUntilSorted) {
  Value* first = apply("Neg", x, "first");
  main.add_output(apply("Abs", first, "second"));
  main.move_node(first->producer(), nullptr);
  EXPECT_EQ(refusal(), "Abs(second) reads 'first' before it is made");
  sort_topologically(main);
  EXPECT_EQ(refusal(), "saved");
}

}  // namespace
}  // namespace tensorgraft
