#include "tests/simulation/coverage.hpp"

#include "base/text.hpp"

namespace berth::test {

void Coverage::add(Duration of_storm, Duration span, const std::function<bool(Check)>& is_strict) {
  storms_.length += of_storm;
  runs_.length += span;
  for (std::size_t check = 0; check < names.size(); ++check) {
    if (!is_strict(static_cast<Check>(check))) continue;
    storms_.strict.at(check) += of_storm;
    runs_.strict.at(check) += span;
  }
}

Coverage& Coverage::operator+=(const Coverage& other) {
  for (const auto period : {&Coverage::storms_, &Coverage::runs_}) {
    (this->*period).length += (other.*period).length;
    for (std::size_t check = 0; check < names.size(); ++check)
      (this->*period).strict.at(check) += (other.*period).strict.at(check);
  }
  return *this;
}

double Coverage::Period::share(std::size_t check) const {
  return static_cast<double>(strict.at(check).count()) / static_cast<double>(length.count());
}

double Coverage::share_of_storms(Check check) const {
  return storms_.share(static_cast<std::size_t>(check));
}

std::string Coverage::table() const {
  std::string lines = "With no allowance for a fault  storms  whole runs\n";
  for (std::size_t check = 0; check < names.size(); ++check)
    lines +=
        formatted("{:<30}{:>6.1f}%{:>11.1f}%\n", names.at(check), 100 * storms_.share(check), 100 * runs_.share(check));
  return lines + "Busy runners, evictions, leaks and churn have none at any time.\n";
}

}  // namespace berth::test
