#include "model/field_reader.hpp"

#include "base/text.hpp"

namespace berth::model {

FieldReader FieldReader::operator[](std::string_view key) const {
  return {value_[key], formatted("{}.{}", path_, printable(key, 80)), errors_};
}

std::vector<FieldReader> FieldReader::items() const {
  std::vector<FieldReader> items;
  for (const JsonView item : value_.array())
    items.emplace_back(item, formatted("{}[{}]", path_, items.size()), errors_);
  return items;
}

void FieldReader::refuse(std::string detail) const {
  errors_->push_back({path_, std::move(detail)});
}

const FieldReader& FieldReader::required() const {
  if (!value_ || value_.json() == "") refuse("is required");
  return *this;
}

void FieldReader::read(std::string& target) const {
  target = value_.string(target);
}

void FieldReader::read(std::vector<std::string>& target) const {
  if (value_) target = value_.strings();
}

void FieldReader::read(bool& target) const {
  target = value_.boolean(target);
}

void FieldReader::read(int& target, int least) const {
  if (!value_) return;
  const auto number = value_.optional_integer();
  if (!number || *number < least || *number > std::numeric_limits<int>::max()) {
    refuse(formatted("must be a whole number of at least {}", least));
    return;
  }
  target = static_cast<int>(*number);
}

void FieldReader::read(std::optional<int>& target) const {
  if (value_) read(target.emplace());
}

void FieldReader::read(double& target) const {
  target = value_.number(target);
}

void FieldReader::read(Duration& target, Duration least, bool zero_allowed) const {
  parse(target, [&](std::string_view text) -> Result<Duration> {
    const auto duration = parse_duration(text);
    const bool is_zero = text.find_first_of("-123456789") == std::string_view::npos;
    if (!duration || *duration >= least || (zero_allowed && is_zero)) return duration;
    return fail(formatted("must be {}at least {}", zero_allowed ? "0, or " : "", format_duration(least)));
  });
}

}  // namespace berth::model
