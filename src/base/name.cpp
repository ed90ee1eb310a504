#include "base/name.hpp"

namespace berth {

Name::Name(std::string text) {
  if (text.empty()) return;
  hash_ = std::hash<std::string>()(text);
  text_ = std::make_shared<const std::string>(std::move(text));
}

}  // namespace berth
