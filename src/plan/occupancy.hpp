#pragma once

#include <span>
#include <string>
#include <vector>

#include <boost/unordered/unordered_flat_map.hpp>

#include "base/text_hash.hpp"
#include "model/resources.hpp"

namespace berth::plan {

class Book;
struct Tracked;

/// Berth's pods by node.
class Occupancy {
 public:
  struct Resident {
    Book* book = nullptr;
    const Tracked* tracked = nullptr;
  };

  void admit(const std::string& node, Resident resident);
  void evict(const std::string& node, const Tracked& tracked);
  /// Those that are bound there, whether or not they have ended.
  [[nodiscard]] std::span<const Resident> residents(std::string_view node) const;

  void count(const std::string& node, const model::Resources& use, bool is_present);
  /// What they take, apart from placeholders that are being deleted.
  [[nodiscard]] const model::Resources& use(std::string_view node) const;

 private:
  struct Place {
    model::Resources use;
    std::vector<Resident> residents;
  };

  [[nodiscard]] const Place& at(std::string_view node) const;
  void change(const std::string& node, auto edit);

  boost::unordered_flat_map<std::string, Place, TextHash, std::equal_to<>> places_;
};

}  // namespace berth::plan
