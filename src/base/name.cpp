#include "base/name.hpp"

#include <vector>

namespace berth {

/// The names of nodes, pools and templates come again with every pod. So the latest are kept by their hash, and one
/// that is made again shares its text, which saves memory and makes comparing it quick.
Name::Name(std::string text) {
  if (text.empty()) return;
  thread_local std::vector<Name> latest(4096);
  hash_ = std::hash<std::string>()(text);
  Name& known = latest[hash_ % latest.size()];
  if (known.hash_ != hash_ || known != text) {
    known.text_ = std::make_shared<const std::string>(std::move(text));
    known.hash_ = hash_;
  }
  text_ = known.text_;
}

}  // namespace berth
