#include "formats/tensorflow/lists.h"

#include "core/fail.h"
#include "core/memory/limits.h"

namespace tensorgraft::tensorflow {
namespace {

Value* list_length(Translation& t, Value* list) { return t("Shape", {list}, {{"end", 1}}); }

Value* positions_below(Translation& t, Value* length) {
  return t("Range", {t.integer(0), t.reshape(length, t.ints({})), t.integer(1)});
}

/// `sizes` has -1 for an unknown one, and is a scalar or null if even their count is unknown.
Value* blank_list(Translation& t, Value* length, Value* sizes, DType dtype) {
  const bool has_rank = sizes != nullptr && rank_of(sizes) == 1;
  Values shape = {t.as_list(length)};
  if (has_rank) shape.push_back(t("Max", {t.as_list(sizes), t.integer(0)}));
  Value* list = t("Expand", {t.scalar(0, dtype), t.concat(shape)});
  if (!has_rank) t.translated().import.pending_ranks[list] = std::make_shared<int>(-1);
  return list;
}

/// Gives each axis from `first` on whose size is still 0 the size that `sizes` lists for it, if that is
/// positive.
Value* with_sizes_filled(Translation& t, Value* x, int first, Value* sizes) {
  const Dims shape = shape_of(x);
  const int count = static_cast<int>(shape.size()) - first;
  if (differ(shape_of(sizes).at(0), count))
    fail("the elements of a list have rank {} in one place and {} in another", count,
         shape_of(sizes)[0].text());
  const std::optional<Dims> wanted = contents_of(sizes);
  Values amounts;
  Ints axes;
  for (int i = 0; i < count; ++i) {
    const Dim& size = shape[first + i];
    if (size.is_constant() && size != 0) continue;
    if (wanted && ((*wanted)[i] == size || (Dim(0) - (*wanted)[i]).is_non_negative())) continue;
    Value* amount = t("Max", {t("Gather", {sizes, t.ints({i})}), t.integer(0)});
    if (!size.is_constant()) {
      Value* is_unset = t("Equal", {t("Gather", {t("Shape", {x}), t.ints({first + i})}), t.integer(0)});
      amount = t("Where", {is_unset, amount, t.integer(0)});
    }
    amounts.push_back(amount);
    axes.push_back(first + i);
  }
  if (axes.empty()) return x;
  amounts.insert(amounts.begin(), t.ints(Ints(axes.size(), 0)));
  return t("Pad", {x, t.concat(amounts), nullptr, t.ints(axes)});
}

/// The list, ready to take `items`, which lie along a first axis, at `indices`.
Value* with_room(Translation& t, Value* list, Value* indices, Value* items, bool grows) {
  if (const std::shared_ptr<int> rank = pending_rank_of(t.translated(), list))
    list = with_element_rank(t, list, *rank = rank_of(items) - 1);
  list = with_sizes_filled(t, list, 1, t("Shape", {items}, {{"start", 1}}));
  if (!grows) return list;
  Value* length = list_length(t, list);
  Value* needed = t("ReduceMax", {t.concat({t("Add", {indices, t.integer(1)}), length})});
  return t("Pad", {list, t.concat({t.ints({0}), t("Sub", {needed, length})}), nullptr, t.ints({0})});
}

Value* written_one(Translation& t, Value* list, Value* index, Value* item, bool grows) {
  Value* indices = t.reshape(t.cast(index, DType::kInt64), t.ints({1}));
  Value* items = t.unsqueeze(item, {0});
  Value* result =
      t("ScatterND", {with_room(t, list, indices, items, grows), t.unsqueeze(indices, {0}), items});
  t.translated().list_writes[result] = {list, index, item, grows};
  return result;
}

/// Elements of the list: one for a scalar index, and all for none. `sizes` are what the reader knows of
/// theirs, which it gets if they have not been written; it may be null.
Value* list_elements(Translation& t, Value* list, Value* indices, Value* sizes) {
  const bool has_sizes = sizes != nullptr && rank_of(sizes) == 1;
  if (has_sizes && pending_rank_of(t.translated(), list))
    list = with_element_rank(t, list, shape_of(sizes)[0].value());
  Value* read = indices != nullptr ? t("Gather", {list, indices}) : list;
  if (!has_sizes || !read->type.shape || rank_of(list) - 1 != shape_of(sizes)[0]) return read;
  return with_sizes_filled(t, read, indices != nullptr ? rank_of(indices) : 1, t.as_list(sizes));
}

Value* element_count_of(Translation& t, Value* list) {
  return t.cast(t("Gather", {t("Shape", {list}), t.integer(0)}), DType::kInt32);
}

Value* scattered_into_new(Translation& t, Value* length) {
  Value* list = blank_list(t, length, nullptr, t.input()->type.dtype);
  return written_all(t, list, t.input(1), t.input(0), true);
}

Results popped(Translation& t) {
  return Values{t("Slice", {t.input(), t.ints({0}), t.ints({-1})}),
                list_elements(t, t.input(), t.integer(-1), t.input(1))};
}

/// A TensorArray's operators pass a number from one to the next, only to keep their order. Here that "flow"
/// is the list itself, and the handle says whether it may grow.
Results tensor_array(Translation& t) {
  const std::optional<Ints> sizes = t.node().get_shape("element_shape");
  return Values{t.integer(t.node().get_bool("dynamic_size") ? 1 : 0),
                blank_list(t, t.input(), sizes ? t.ints(*sizes) : nullptr, t.node().get_type("dtype"))};
}

bool array_may_grow(Translation& t) { return ints_of(t.input()) != Ints{0}; }

}  // namespace

std::shared_ptr<int> pending_rank_of(const Translated& translated, const Value* value) {
  while (value->outer() != nullptr) value = value->outer();
  const auto found = translated.import.pending_ranks.find(value);
  return found != translated.import.pending_ranks.end() ? found->second : nullptr;
}

Value* with_element_rank(Translation& t, Value* list, int64_t rank) {
  if (rank < 0) fail("what is written to a list must have an axis of elements");
  check_rank(rank);
  return t("Expand", {t.scalar(0, list), t.concat({list_length(t, list), t.ints(Ints(rank, 0))})});
}

Value* written_all(Translation& t, Value* list, Value* indices, Value* items, bool grows) {
  indices = t.as_list(indices);
  list = with_room(t, list, indices, items, grows);
  Value* length = list_length(t, list);
  Value* fresh = t("Add", {positions_below(t, list_length(t, indices)), length});
  Value* sources =
      t("ScatterElements", {positions_below(t, length), indices, fresh}, {{"reduction", std::string("max")}});
  return t("Gather", {t.concat({list, items}), sources});
}

void add_lists(Translators& translators) {
  translators["TensorListReserve"] = [](Translation& t) {
    return blank_list(t, t.input(1), t.input(0), t.node().get_type("element_dtype"));
  };
  translators["EmptyTensorList"] = [](Translation& t) {
    return blank_list(t, t.integer(0), t.input(0), t.node().get_type("element_dtype"));
  };
  translators["TensorListFromTensor"] = [](Translation& t) { return t.input(); };
  translators["TensorListLength"] = [](Translation& t) { return element_count_of(t, t.input()); };
  translators["TensorListStack"] = [](Translation& t) {
    return list_elements(t, t.input(), nullptr, t.input(1));
  };
  for (const char* name : {"TensorListGetItem", "TensorListGather"})
    translators[name] = [](Translation& t) { return list_elements(t, t.input(), t.input(1), t.input(2)); };
  translators["TensorListSetItem"] = [](Translation& t) {
    return written_one(t, t.input(), t.input(1), t.input(2),
                       t.node().get_bool("resize_if_index_out_of_bounds"));
  };
  translators["TensorListPushBack"] = [](Translation& t) {
    return written_one(t, t.input(), list_length(t, t.input()), t.input(1), true);
  };
  translators["TensorListPopBack"] = popped;
  translators["TensorListScatter"] = [](Translation& t) { return scattered_into_new(t, t.integer(0)); };
  translators["TensorListScatterV2"] = [](Translation& t) {
    return scattered_into_new(t, t("Max", {t.input(3), t.scalar(0, t.input(3))}));
  };
  translators["TensorListScatterIntoExistingList"] = [](Translation& t) {
    return written_all(t, t.input(), t.input(2), t.input(1), true);
  };

  translators["TensorArrayV3"] = tensor_array;
  translators["TensorArraySizeV3"] = [](Translation& t) { return element_count_of(t, t.input(1)); };
  for (const char* name : {"TensorArrayReadV3", "TensorArrayGatherV3"})
    translators[name] = [](Translation& t) { return list_elements(t, t.input(2), t.input(1), nullptr); };
  translators["TensorArrayWriteV3"] = [](Translation& t) {
    return written_one(t, t.input(3), t.input(1), t.input(2), array_may_grow(t));
  };
  translators["TensorArrayScatterV3"] = [](Translation& t) {
    return written_all(t, t.input(3), t.input(1), t.input(2), array_may_grow(t));
  };
}

}  // namespace tensorgraft::tensorflow
