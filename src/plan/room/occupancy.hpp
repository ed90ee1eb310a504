#pragma once

#include <span>
#include <vector>

#include <boost/unordered/unordered_flat_map.hpp>

#include "base/name.hpp"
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

  void admit(const Name& node, Resident resident);
  void evict(const Name& node, const Tracked& tracked);
  /// Those that are bound there, whether or not they have ended.
  [[nodiscard]] std::span<const Resident> residents(const Name& node) const;

  void count(const Name& node, const model::Resources& use, bool is_present);
  /// What they take, apart from placeholders that are being deleted.
  [[nodiscard]] const model::Resources& use(const Name& node) const;

 private:
  struct Place {
    model::Resources use;
    std::vector<Resident> residents;
  };

  [[nodiscard]] const Place& at(const Name& node) const;
  void change(const Name& node, auto edit);

  boost::unordered_flat_map<Name, Place> places_;
};

}  // namespace berth::plan
