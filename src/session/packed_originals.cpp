#include "session/packed_originals.h"

#include <algorithm>

namespace tensorgraft {

OpenFiles::Owners never_packed_whole(const Model& model) {
  constexpr size_t kLarge = size_t{256} << 10;
  const auto is_lookup = [](const Use& use) { return use.node->is("Gather"); };
  OpenFiles::Owners owners;
  for (const Value* constant : model.main.constants()) {
    const Weight::Stored* stored = constant->weight()->stored();
    if (stored == nullptr || !stored->is_mapped_file || stored->bytes.size() < kLarge) continue;
    if (constant->weight()->dtype() != DType::kFloat32 ||
        std::any_of(constant->uses().begin(), constant->uses().end(), is_lookup)) {
      owners.insert(stored->owner.get());
    }
  }
  return owners;
}

PackedOriginals::PackedOriginals(const Model& model, const WeightStore& store) {
  add_weights_of(model.main, store);
}

void PackedOriginals::add_weights_of(const Block& block, const WeightStore& store) {
  for (const Value* input : block.inputs()) add_if_packed(input->weight(), store);
  for (const Value* constant : block.constants()) add_if_packed(constant->weight(), store);
  for (const Node* node : block.nodes()) {
    for (const Attribute& attribute : node->attributes) {
      if (const auto* weight = attribute.get<WeightPtr>()) add_if_packed(*weight, store);
    }
    for (const Body& body : node->bodies()) add_weights_of(*body.block, store);
  }
}

void PackedOriginals::add_if_packed(const WeightPtr& weight, const WeightStore& store) {
  const Weight::Stored* stored = weight ? weight->stored() : nullptr;
  if (stored == nullptr || !stored->is_mapped_file || stored->bytes.empty()) return;
  // Whatever may still read the bytes, such as a lookup in the same table, holds the weight or their owner.
  if (weight.use_count() != 1 || stored->owner.use_count() != 1) return;
  Original original = {weight.get()};
  for (std::span<const std::byte> rest = stored->bytes; !rest.empty();) {
    const WeightStore::Packing* piece = store.packing_at(rest.data());
    if (piece == nullptr || piece->bytes() > rest.size()) return;
    original.pieces.push_back(piece);
    rest = rest.subspan(piece->bytes());
  }
  originals_.push_back(std::move(original));
}

OpenFiles::Owners PackedOriginals::owners() const {
  OpenFiles::Owners owners;
  for (const Original& original : originals_) owners.insert(original.weight->stored()->owner.get());
  return owners;
}

void PackedOriginals::restore(const Threads& threads) {
  // Callers that overlap write the same bytes, as do a parent and its child. So none waits for a lock, which
  // a fork could leave held.
  if (is_restored_) return;
  threads.for_each(static_cast<int64_t>(originals_.size()), [&](int64_t i) {
    const Original& original = originals_[i];
    std::byte* to = open_gap(original.weight->stored()->bytes);
    for (const WeightStore::Packing* piece : original.pieces) {
      piece->unpack(to);
      to += piece->bytes();
    }
    original.weight->release();
  });
  is_restored_ = true;
}

}  // namespace tensorgraft
