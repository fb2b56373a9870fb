#include "fuzz/mutate.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <list>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <vector>

namespace tensorgraft::fuzz {
namespace {

using Wire = protozero::pbf_wire_type;

struct Field {
  uint32_t number = 0;
  Wire wire = Wire::varint;
  uint64_t place = 0;  ///< A hash of the field numbers from the root down, which stands in for its meaning.
  int64_t value = 0;
  std::string bytes;
  std::list<Field> children;  ///< In place of `bytes`, if those are a message.
};

using Message = std::list<Field>;

bool is_text(std::string_view bytes) {
  return std::all_of(bytes.begin(), bytes.end(), [](char letter) { return letter >= ' ' && letter <= '~'; });
}

/// Empty unless the bytes are a message.
Message parse(std::string_view bytes, uint64_t place = 0, int depth_left = 24) {
  Message message;
  try {
    for (protozero::pbf_reader reader(bytes.data(), bytes.size()); reader.next();) {
      Field& field =
          message.emplace_back(Field{reader.tag(), reader.wire_type(), place * 131 + reader.tag()});
      if (field.wire == Wire::varint) field.value = reader.get_int64();
      if (field.wire == Wire::fixed32) field.value = reader.get_fixed32();
      if (field.wire == Wire::fixed64) field.value = reader.get_sfixed64();
      if (field.wire != Wire::length_delimited) continue;
      field.bytes = reader.get_bytes();
      if (depth_left > 0 && !is_text(field.bytes))
        field.children = parse(field.bytes, field.place, depth_left - 1);
      if (!field.children.empty()) field.bytes.clear();
    }
  } catch (const protozero::exception&) {
    return {};
  }
  return message;
}

std::string serialise(const Message& message) {
  std::string bytes;
  protozero::pbf_writer writer(bytes);
  for (const Field& field : message) {
    if (field.wire == Wire::varint) writer.add_int64(field.number, field.value);
    if (field.wire == Wire::fixed32) writer.add_fixed32(field.number, static_cast<uint32_t>(field.value));
    if (field.wire == Wire::fixed64) writer.add_sfixed64(field.number, field.value);
    if (field.wire == Wire::length_delimited)
      writer.add_bytes(field.number, field.bytes + serialise(field.children));
  }
  return bytes;
}

struct Site {
  Message* parent;
  Message::iterator field;
};

void list_sites(Message& message, std::vector<Site>& sites) {
  for (auto field = message.begin(); field != message.end(); ++field) {
    sites.push_back({&message, field});
    list_sites(field->children, sites);
  }
}

class Mutator {
 public:
  Mutator(std::string_view donor, Random& random) : donor_(parse(donor)), random_(random) {}

  void mutate(Message& message) {
    sites_.clear();
    list_sites(message, sites_);
    if (sites_.empty()) return;
    // Numbers are the fewest of the fields, and the likeliest to lead somewhere.
    Site site = sites_[below(sites_.size())];
    for (int tries = below(2) == 0 ? 4 : 0; tries > 0 && site.field->wire == Wire::length_delimited;
         --tries) {
      site = sites_[below(sites_.size())];
    }
    Field& field = *site.field;
    const size_t choice = below(field.wire == Wire::length_delimited ? 6 : 16);
    if (choice == 0) {
      site.parent->erase(site.field);
    } else if (choice == 1) {
      site.parent->insert(site.field, field);
    } else if (choice == 2) {
      site.parent->insert(site.field, relative_of(field));
    } else if (choice == 3 || !field.children.empty()) {
      field = relative_of(field);
    } else if (field.wire == Wire::length_delimited) {
      change_bytes(field);
    } else if (field.wire == Wire::fixed32) {
      field.value = std::bit_cast<uint32_t>(awkward_float());
    } else {
      change_integers(field, choice % 2 == 0);
    }
  }

 private:
  size_t below(size_t limit) { return random_() % limit; }

  /// A copy of a field at the same place, here or in the donor.
  Field relative_of(const Field& field) {
    std::vector<Site> relatives = sites_;
    list_sites(donor_, relatives);
    std::erase_if(relatives, [&](const Site& site) { return site.field->place != field.place; });
    return *relatives[below(relatives.size())].field;
  }

  int64_t awkward_integer(int64_t old) {
    constexpr int kPowers[] = {4, 5, 6, 7, 8, 10, 15, 16, 20, 24, 30, 31, 32, 40, 47, 48, 56, 62, 63, 63};
    const uint64_t edge = (uint64_t{1} << kPowers[below(std::size(kPowers))]) + below(3) - 1;
    const uint64_t choices[] = {0,
                                0,
                                1,
                                below(6),
                                below(6),
                                below(28),
                                old + below(5) - 2,
                                ~below(3),
                                edge,
                                edge,
                                below(2) == 0 ? edge : 0 - edge};
    return static_cast<int64_t>(choices[below(std::size(choices))]);
  }

  float awkward_float() {
    constexpr float kValues[] = {0,   1,   0.5,  2,     1e-3F, 1e-10F,   1e-40F,
                                 300, 7e4, 3e9F, 1e19F, 3e38F, INFINITY, NAN};
    return (below(3) == 0 ? -1.0F : 1.0F) * kValues[below(std::size(kValues))];
  }

  /// Sizes and element types have to agree, so equal ones are often changed together.
  void change_integers(Field& field, bool with_equals) {
    const int64_t old = field.value;
    field.value = awkward_integer(old);
    for (const Site& site : sites_) {
      if (with_equals && site.field->place == field.place && site.field->value == old)
        site.field->value = field.value;
    }
  }

  template <class T>
  void overwrite(std::string& bytes, T value) {
    std::memcpy(&bytes[below(bytes.size() / sizeof value) * sizeof value], &value, sizeof value);
  }

  void change_bytes(Field& field) {
    std::string& bytes = field.bytes;
    if (is_text(bytes) && below(3) > 0) {
      // Names and operators: mostly another of their kind, and otherwise none.
      bytes = below(5) > 0 ? relative_of(field).bytes : "";
    } else if (is_text(bytes) || bytes.size() % 4 != 0) {
      bytes = damage_bytes(bytes, random_);
    } else if (bytes.size() % 8 == 0 && below(3) > 0) {
      overwrite(bytes, awkward_integer(0));
    } else if (below(2) == 0) {
      overwrite(bytes, static_cast<int32_t>(awkward_integer(0)));
    } else {
      overwrite(bytes, awkward_float());
    }
  }

  Message donor_;
  Random& random_;
  std::vector<Site> sites_;
};

}  // namespace

std::string damage_bytes(std::string_view bytes, Random& random) {
  if (bytes.empty()) return {};
  if (random() % 5 == 0) return std::string(bytes.substr(0, random() % bytes.size()));
  std::string damaged(bytes);
  do {
    char& byte = damaged[random() % damaged.size()];
    byte = static_cast<char>(byte ^ (random() % 2 == 0 ? 1 << random() % 8 : 1 + random() % 255));
  } while (random() % 3 == 0);
  return damaged;
}

std::string mutate_fields(std::string_view message, std::string_view donor, Random& random) {
  Message fields = parse(message);
  if (fields.empty()) return damage_bytes(message, random);
  Mutator mutator(donor, random);
  do {
    mutator.mutate(fields);
  } while (random() % 2 == 0);
  return serialise(fields);
}

}  // namespace tensorgraft::fuzz
