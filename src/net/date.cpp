#include "net/date.hpp"

#include <curl/curl.h>

namespace berth::net {

std::optional<Time> server_time(const Headers& headers) {
  const std::time_t date = curl_getdate(std::string(value_of(headers, "date")).c_str(), nullptr);
  if (date < 0) return std::nullopt;
  return Time(std::chrono::seconds(date));
}

}  // namespace berth::net
