#include "tensorgraft/edit.h"

#include <gtest/gtest.h>

#include "ir/model.h"
#include "tensorgraft/session.h"

namespace tensorgraft {
namespace {

TEST(Edit, ReadsAsTheDocumentationShows) {
  const Graph graph(std::make_shared<Model>());
  const ValueRef x = add_input(graph, "x", DType::kFloat32, std::vector<Dimension>{"n"});
  const NodeRef leaky = add_node(graph, "LeakyRelu", {x}, {{"alpha", 0.5}}, {.name = "leaky"});
  expose(leaky.output(), "y");
  insert_after(x, add_node(graph, "Neg", {x}).output());
  const Feeds feeds = {{"x", Tensor::of<float>({2}, {2, -3})}};
  const Tensor y = Session(graph).run(feeds).tensor("y");
  EXPECT_EQ(y.data<float>()[0], -1);
  EXPECT_EQ(y.data<float>()[1], 3);

  EXPECT_THROW(replace(x, leaky.output()), Error);
  bypass(find_node(graph, "leaky"));
  EXPECT_THROW(leaky.op_type(), Error);
  EXPECT_EQ(find_value(graph, "y").producer()->op_type(), "Neg");
}

}  // namespace
}  // namespace tensorgraft
