#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/function_ref.h"
#include "ir/node.h"

namespace tensorgraft {

/// The public face of a block's output. It stays when the value behind it is replaced.
struct Port {
  std::string name;
  std::optional<Declaration> declared;
};

/// One graph: the main one, a node's body or a function's. Its nodes are in an order in which they can run.
class Block {
 public:
  /// Walks the nodes. Any node may be erased meanwhile, and one added after the current one is visited.
  class Nodes {
   public:
    explicit Nodes(Node* node) : node_(node) {}
    Nodes begin() const { return *this; }
    static Nodes end() { return Nodes(nullptr); }
    Node* operator*() const { return node_; }
    Nodes& operator++();
    bool operator==(const Nodes& other) const = default;

   private:
    Node* node_;
  };

  explicit Block(Node* owner = nullptr);
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block();

  /// The node whose body this is, or null.
  Node* owner() const { return owner_; }

  const Values& inputs() const { return inputs_; }
  /// `fallback` is the initializer that is used when the input is not fed.
  Value* add_input(std::string name, Type type = {}, WeightPtr fallback = nullptr);
  /// Turns an input into a constant: its default, unless another weight is given.
  void freeze_input(Value* input, WeightPtr weight = nullptr);

  Values constants() const;
  Value* add_constant(std::string name, WeightPtr weight);

  const Values& captures() const { return captures_; }
  /// The value that stands here for `value`, which is of this block or of any that encloses it.
  Value* capture(Value* value);

  /// Removes an input, constant or capture that has no uses.
  void erase(Value* value);

  Nodes nodes() const { return Nodes(first_); }
  Node* first_node() const { return first_; }
  Node* last_node() const { return last_; }
  size_t node_count() const { return node_count_; }
  /// Adds a node with `outputs` unnamed results, ahead of `before` or else at the end.
  Node* add_node(OpId op, const Values& inputs, size_t outputs = 1, Node* before = nullptr);
  /// Moves a node ahead of `before`, or to the end if that is null.
  void move_node(Node* node, Node* before);
  /// Removes a node whose results have no uses.
  void erase(Node* node);

  const Values& outputs() const { return return_->inputs(); }
  const std::vector<Port>& ports() const { return ports_; }
  Port& port(size_t index) { return ports_.at(index); }
  void add_output(Value* value, Port port);
  void add_output(Value* value) { add_output(value, {value->name}); }
  void set_output(size_t index, Value* value) { return_->set_input(index, value); }
  void remove_output(size_t index);
  const Node& return_node() const { return *return_; }

  /// Visits every node at every depth, each before the nodes of its bodies.
  void for_each_node(FunctionRef<void(Node&)> visit) const;

  std::string name;
  std::string extras;

 private:
  friend class Node;

  Value* new_value(Value::Kind kind, std::string name);
  void link(Node* node, Node* before);
  void unlink(Node* node);
  /// Marks all that is in a body as erased, and lets go of what it captures.
  void retire();

  Node* owner_;
  std::vector<std::unique_ptr<Value>> values_;
  std::vector<std::unique_ptr<Node>> nodes_;
  std::unique_ptr<Node> return_;
  Node* first_ = nullptr;
  Node* last_ = nullptr;
  size_t node_count_ = 0;
  Values inputs_;
  Values captures_;
  std::vector<Port> ports_;
};

}  // namespace tensorgraft
