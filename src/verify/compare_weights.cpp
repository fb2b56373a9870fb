#include "verify/compare_weights.h"

#include <cstring>
#include <unordered_map>

#include "core/arrays/dtypes.h"
#include "edit/scopes.h"
#include "ir/model.h"

namespace tensorgraft {
namespace {

struct Named {
  std::string name;
  WeightPtr weight;
  bool is_matched = false;
};

std::vector<Named> weights_of(const Graph& graph) {
  std::vector<Named> weights;
  for_each_value(graph.model().main, [&](Value& value) {
    const WeightPtr weight = value.weight() ? value.weight() : weight_behind(value);
    if (weight && weight->size() > kMostTracked && weight->dtype() != DType::kString) {
      weights.push_back({value.name.empty() ? "(unnamed)" : value.name, weight});
    }
  });
  return weights;
}

/// The elements of a weight or of its transpose, without a copy where they are whole bytes.
class Elements {
 public:
  Elements(const Weight& weight, bool transposed)
      : weight_(weight),
        unpacked_(bits_of(weight.dtype()) < 8 ? weight.tensor() : Tensor()),
        bytes_(unpacked_.defined() ? unpacked_.bytes() : weight.unaligned_bytes()),
        width_(size_of(weight.dtype())),
        transposed_(transposed) {}

  Shape shape() const {
    return transposed_ ? Shape{weight_.shape()[1], weight_.shape()[0]} : weight_.shape();
  }

  /// The type and a sample of the elements, so that a weight is read whole only to confirm a match.
  std::string sketch() const {
    constexpr int64_t kSamples = 16;
    std::string text = describe(weight_.dtype(), shape());
    for (int64_t i = 0; i < kSamples; ++i) {
      text.append(reinterpret_cast<const char*>(at((weight_.size() - 1) / (kSamples - 1) * i)), width_);
    }
    return text;
  }

  /// `other` has the same sketch and is not transposed.
  bool equal(const Elements& other) const {
    if (!transposed_) {
      return bytes_ == other.bytes_ || std::memcmp(bytes_, other.bytes_, weight_.size() * width_) == 0;
    }
    for (int64_t i = 0; i < weight_.size(); ++i) {
      if (std::memcmp(at(i), other.at(i), width_) != 0) return false;
    }
    return true;
  }

 private:
  const std::byte* at(int64_t index) const {
    if (transposed_) index = index % weight_.shape()[0] * weight_.shape()[1] + index / weight_.shape()[0];
    return bytes_ + index * width_;
  }

  const Weight& weight_;
  Tensor unpacked_;
  const std::byte* bytes_;
  size_t width_;
  bool transposed_;
};

/// Of several equal weights it takes one that is still unmatched. They may all have been merged into one.
Named* find_equal(const Elements& wanted, const std::vector<Named*>& alike) {
  for (const bool is_matched : {false, true}) {
    for (Named* other : alike) {
      if (other->is_matched == is_matched && wanted.equal(Elements(*other->weight, false))) return other;
    }
  }
  return nullptr;
}

}  // namespace

std::vector<WeightMatch> match_weights(const Graph& reference, const Graph& candidate) {
  std::vector<Named> others = weights_of(candidate);
  std::unordered_map<std::string, std::vector<Named*>> by_sketch;
  for (Named& other : others) by_sketch[Elements(*other.weight, false).sketch()].push_back(&other);

  std::vector<WeightMatch> matches;
  for (const Named& own : weights_of(reference)) {
    WeightMatch& match = matches.emplace_back(WeightMatch{own.name});
    for (const bool transposed : {false, true}) {
      if (transposed && own.weight->shape().size() != 2) break;
      const Elements wanted(*own.weight, transposed);
      Named* other = find_equal(wanted, by_sketch[wanted.sketch()]);
      if (other == nullptr) continue;
      other->is_matched = true;
      match = {own.name, other->name, transposed};
      break;
    }
  }
  for (const Named& other : others) {
    if (!other.is_matched) matches.push_back({"", other.name});
  }
  return matches;
}

}  // namespace tensorgraft
