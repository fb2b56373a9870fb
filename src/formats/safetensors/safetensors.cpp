#include "formats/safetensors/safetensors.h"

#include <algorithm>
#include <cstring>

#include "core/arrays/shape.h"
#include "core/fail.h"
#include "formats/json_value.h"

namespace tensorgraft::safetensors {
namespace {

/// The format's own limit.
constexpr uint64_t kLongestHeader = 100'000'000;

uint64_t header_length(std::string_view bytes) {
  uint64_t length = 0;
  std::memcpy(&length, bytes.data(), sizeof length);
  return length;
}

bool is_safetensors(std::string_view bytes) {
  return bytes.size() > sizeof(uint64_t) && bytes[sizeof(uint64_t)] == '{' &&
         header_length(bytes) <= kLongestHeader;
}

DType dtype_named(std::string_view name) {
  constexpr std::pair<std::string_view, DType> kTypes[] = {
      {"F64", DType::kFloat64},   {"F32", DType::kFloat32},        {"F16", DType::kFloat16},
      {"BF16", DType::kBFloat16}, {"F8_E5M2", DType::kFloat8E5M2}, {"F8_E4M3", DType::kFloat8E4M3FN},
      {"I64", DType::kInt64},     {"I32", DType::kInt32},          {"I16", DType::kInt16},
      {"I8", DType::kInt8},       {"U64", DType::kUInt64},         {"U32", DType::kUInt32},
      {"U16", DType::kUInt16},    {"U8", DType::kUInt8},           {"BOOL", DType::kBool}};
  for (const auto& [known, dtype] : kTypes) {
    if (known == name) return dtype;
  }
  return DType::kUndefined;
}

Ints sizes_in(const JsonValue& description, const std::string& key) {
  const std::optional<JsonValue> list = description.find(key);
  const auto items = list ? list->items() : std::nullopt;
  if (!items) fail("it has no list named {}", key);
  Ints sizes;
  for (const JsonValue& item : *items) {
    if (item.integer().value_or(-1) < 0) fail("its {} holds {}", key, item.brief());
    sizes.push_back(*item.integer());
  }
  return sizes;
}

Entry entry_from(const JsonValue& description, const FileContents& file, std::string_view data) {
  const std::optional<JsonValue> type = description.find("dtype");
  if (!type || !type->string()) fail("it has no dtype");
  const Ints offsets = sizes_in(description, "data_offsets");
  if (offsets.size() != 2 || offsets[0] > offsets[1]) fail("its data_offsets are {}", to_string(offsets));
  if (offsets[1] > std::ssize(data)) {
    fail("it ends {} bytes after the file does, which was probably cut short", offsets[1] - std::ssize(data));
  }
  Entry entry = {dtype_named(*type->string()), sizes_in(description, "shape"), file,
                 data.substr(offsets[0], offsets[1] - offsets[0])};
  if (entry.dtype != DType::kUndefined &&
      static_cast<size_t>(element_count(entry.shape)) * size_of(entry.dtype) != entry.bytes.size()) {
    fail("{} bytes do not make a {}", entry.bytes.size(), describe(entry.dtype, entry.shape));
  }
  return entry;
}

/// Tensors that share bytes would let a small file ask for any amount of memory.
void refuse_overlaps(const Entries& entries, const std::string& name) {
  std::vector<const Entries::value_type*> placed;
  for (const auto& entry : entries) {
    if (!entry.second.bytes.empty()) placed.push_back(&entry);
  }
  std::sort(placed.begin(), placed.end(),
            [](auto* a, auto* b) { return a->second.bytes.data() < b->second.bytes.data(); });
  for (size_t i = 1; i < placed.size(); ++i) {
    const std::string_view before = placed[i - 1]->second.bytes;
    if (before.data() + before.size() <= placed[i]->second.bytes.data()) continue;
    fail(ErrorKind::kInvalidModel, "{} is damaged: the tensors '{}' and '{}' overlap", name,
         placed[i - 1]->first, placed[i]->first);
  }
}

}  // namespace

WeightPtr Entry::weight() const { return std::make_shared<const Weight>(dtype, shape, file.share(bytes)); }

WeightPtr Entry::rows(int64_t first, int64_t count) const {
  const size_t row = bytes.size() / shape[0];
  Shape part = shape;
  part[0] = count;
  return std::make_shared<const Weight>(dtype, part, file.share(bytes.substr(first * row, count * row)));
}

Entries read(OpenFiles& files, const std::filesystem::path& path) {
  const std::string name = path.string();
  const FileContents file = files.open(path);
  refuse_placeholder(file.bytes(), name, "a model's weights");
  if (!is_safetensors(file.bytes())) fail(ErrorKind::kInvalidModel, "{} is not a safetensors file", name);
  const uint64_t length = header_length(file.bytes());
  const std::string_view rest = file.bytes().substr(sizeof length);
  if (length > rest.size()) fail(ErrorKind::kInvalidModel, "{} is cut short within its header", name);

  Entries entries;
  const auto members = JsonValue::parse_object(rest.substr(0, length), "the header of " + name).members();
  for (const auto& [tensor, description] : *members) {
    if (tensor == "__metadata__") continue;
    try {
      entries[tensor] = entry_from(description, file, rest.substr(length));
    } catch (const Error& error) {
      fail(ErrorKind::kInvalidModel, "{}: the tensor '{}' is damaged: {}", name, tensor, error.what());
    }
  }
  refuse_overlaps(entries, name);
  return entries;
}

Entries read_sharded(OpenFiles& files, const std::filesystem::path& index) {
  const std::string name = index.string();
  const auto map = JsonValue::parse_object(files.open(index).bytes(), name).find("weight_map");
  const auto members = map ? map->members() : std::nullopt;
  if (!members) fail(ErrorKind::kInvalidModel, "{} has no weight_map", name);
  std::map<std::string, Entries> shards;
  Entries entries;
  for (const auto& [tensor, place] : *members) {
    const std::string shard = place.string().value_or("");
    if (shard.empty() || shard.find_first_of(std::string_view("/\0", 2)) != std::string::npos) {
      fail(ErrorKind::kInvalidModel, "{} puts '{}' in {}, which is not the name of a file beside it", name,
           tensor, place.brief());
    }
    if (!shards.contains(shard)) shards[shard] = read(files, index.parent_path() / shard);
    auto found = shards[shard].extract(tensor);
    if (!found) fail(ErrorKind::kInvalidModel, "{} puts '{}' in {}, which lacks it", name, tensor, shard);
    entries.insert(std::move(found));
  }
  // A tensor that the index leaves out is still the model's.
  for (auto& [shard, rest] : shards) entries.merge(rest);
  return entries;
}

}  // namespace tensorgraft::safetensors
