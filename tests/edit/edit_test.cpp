#include "tensorgraft/edit.h"

#include <gtest/gtest.h>

#include <random>
#include <thread>

#include "edit/node_order.h"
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

TEST(Edit, ThreadsTakeTurnsAtOneGraph) {
  const Graph graph(std::make_shared<Model>());
  graph.model().info = {.ir_version = 8, .opsets = {{"", 18}}};
  const ValueRef x = add_input(graph, "x", DType::kFloat32, std::vector<Dimension>{1});
  expose(add_node(graph, "Neg", {x}).output(), "y");
  constexpr int kEdits = 100;
  const auto grow = [&](const std::string& stem) {
    for (int i = 0; i < kEdits; ++i) {
      rename(add_node(graph, "Abs", {find_value(graph, "y")}).output(), stem + std::to_string(i));
      EXPECT_EQ(find_value(graph, stem + std::to_string(i)).dtype(), DType::kFloat32);
    }
  };
  const auto read = [&] {
    for (int i = 0; i < kEdits; ++i) {
      const Session session(i % 2 == 0 ? graph : load_bytes(graph.to_bytes()), {.threads = 1});
      EXPECT_EQ(session.run({{"x", Tensor::of<float>({1}, {2})}}).tensor("y").data<float>()[0], -2);
    }
  };
  {
    const std::jthread first(grow, "a");
    const std::jthread second(grow, "b");
    const std::jthread third(read);
  }
  EXPECT_EQ(find_nodes(graph, "Abs").size(), 2 * kEdits);
}

TEST(NodeOrder, FollowsInsertionsAtOnePlaceAndMoves) {
  Block block;
  NodeOrder order;
  std::mt19937 random(1);
  std::vector<Node*> nodes = {block.add_node({"", "Neg"}, {})};
  for (int i = 0; i < 2000; ++i) {
    // Most go ahead of the newest, where the gap between ranks is soon used up.
    Node* before = i % 200 == 0 ? nodes[random() % nodes.size()] : nodes.back();
    nodes.push_back(block.add_node({"", "Neg"}, {}, 1, before));
    EXPECT_TRUE(order.precedes(nodes.back(), before));
    if (i % 7 != 0) continue;
    Node* moved = nodes[random() % nodes.size()];
    block.move_node(moved, nodes[random() % nodes.size()]);
    order.forget(moved);
  }
  for (const Node* node = block.first_node(); node->next() != nullptr; node = node->next()) {
    EXPECT_TRUE(order.precedes(node, node->next()));
  }
}

}  // namespace
}  // namespace tensorgraft
