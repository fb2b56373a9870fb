#pragma once

// What a picture shows, before it has a layout. Text is as the model has it: whoever writes it escapes it.

#include <string>
#include <utility>
#include <vector>

#include "ir/attribute.h"

namespace tensorgraft::draw {

inline constexpr int kNone = -1;

enum class Role {
  kInput,
  kOutput,
  kElsewhere,  ///< Stands for something that the picture leaves out.
  kProduct,
  kElementwise,
  kMovement,
  kShape,  ///< Computes on sizes, not on data.
  kControl,
  kOther,
};

enum class Change { kSame, kAdded, kRemoved, kChanged };

/// A node, a stage, an input or an output.
struct Box {
  Role role = Role::kOther;
  std::string title;  ///< The operator, or the name of a port or a stage.
  std::string name;   ///< As `Node::label` gives it.
  std::string path;   ///< As `Node::path` gives it.
  std::string scope;  ///< The name that it is folded by, as in "encoder/layer.3/Add". May be empty.
  std::vector<std::string> results;
  std::vector<std::string> lines;                            ///< Drawn under the title.
  std::vector<std::pair<std::string, std::string>> details;  ///< Listed when it is selected.
  Attributes settings;  ///< Attributes and constant operands, in full, for comparing.
  int group = 0;
  double cost = 0;  ///< Its seconds, or its share of the error.
  Change change = Change::kSame;
  /// Of its large constant operands. They tell which layers are alike, and what to call them.
  std::string weight_shapes{};
  std::vector<std::string> weight_names{};

  bool is_port() const { return role == Role::kInput || role == Role::kOutput || role == Role::kElsewhere; }
};

struct Wire {
  int from = 0;
  int to = 0;
  int result = 0;   ///< Among those of `from`.
  int operand = 0;  ///< Among those of `to`; kNone for a body's output that goes to the body's owner.
  std::string value;
  std::string type;
  Change change = Change::kSame;
};

/// Boxes that fold into one: a body or a block. Group 0 is the whole.
struct Group {
  std::string title;
  int parent = kNone;
  int owner = kNone;      ///< The box whose body this is.
  bool is_minor = false;  ///< Whether it holds only arithmetic on sizes, or on one weight.
  std::string repeats{};  ///< For a stack of layers, "12 × 40 nodes".
};

struct Diagram {
  /// Within a group, each comes after those that it reads.
  std::vector<Box> boxes;
  std::vector<Wire> wires;
  std::vector<Group> groups;
  double cost = 0;  ///< What the boxes' costs are shares of; 0 if they have none.
  bool costs_are_errors = false;
  bool is_difference = false;
  int centre = kNone;           ///< The box whose neighbourhood this is.
  std::string run = "One run";  ///< What the seconds are of.

  int add(Box box) {
    boxes.push_back(std::move(box));
    return static_cast<int>(boxes.size()) - 1;
  }
  int add(Group group) {
    groups.push_back(std::move(group));
    return static_cast<int>(groups.size()) - 1;
  }
};

}  // namespace tensorgraft::draw
