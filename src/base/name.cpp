#include "base/name.hpp"

#include <vector>

namespace berth {

/// The names of nodes, pools and templates come again with every pod. So the latest are kept by their hash, and one
/// that is made again shares its text, which saves memory and makes comparing it quick.
Name::Name(std::string_view text) {
  if (text.empty()) return;
  thread_local std::vector<Name> latest(4096);
  const std::size_t hash = std::hash<std::string_view>()(text);
  Name& known = latest[hash % latest.size()];
  if (hash_value(known) != hash || known != text) known.shared_ = new Shared(hash, text);
  shared_ = known.shared_;
}

}  // namespace berth
