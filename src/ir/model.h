#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "ir/block.h"
#include "ir/model_lock.h"

namespace tensorgraft {

struct Opset {
  std::string domain;
  int version = 0;
};

/// A model-local function, apart from its body.
struct FunctionInfo {
  std::string domain;
  std::string name;
  std::string overload;
  std::vector<Opset> opsets;
  std::vector<std::string> attribute_names;  ///< The attributes that have no default.
  Attributes defaults;
  std::string extras;
};

struct Function {
  FunctionInfo info;
  Block body;
};

struct ModelInfo {
  int64_t ir_version = 0;
  std::vector<Opset> opsets;
  std::string producer_name;
  std::string producer_version;
  std::string domain;
  int64_t model_version = 0;
  std::string doc_string;
  std::vector<std::pair<std::string, std::string>> metadata;
  std::string extras;
};

struct EditCache;

struct Model {
  ModelInfo info;
  Block main;
  std::vector<std::unique_ptr<Function>> functions;
  /// Whether the types in `main` are inferred and current. Code that leaves them otherwise clears it.
  bool is_inferred = false;
  /// The edits keep it current. Code that names or moves parts of `main` by other means resets it.
  std::shared_ptr<EditCache> edit_cache;
  mutable ModelMutex mutex;
};

}  // namespace tensorgraft
