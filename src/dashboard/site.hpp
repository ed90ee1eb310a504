#pragma once

#include <functional>
#include <vector>

#include "net/server.hpp"

// The dashboard's side of HTTP: who may ask, the page's files, and the headers that confine the page.
namespace berth::dashboard {

/// Whether a Host header is localhost, an IP address or one of `names`, with any port. A page that has pointed its own
/// name at this machine still has to send that name.
bool is_known_host(std::string_view header, const std::vector<std::string>& names);

/// Whether it is the page's own question about job records, which respond() would refuse.
bool is_for_records(const net::ServerRequest& request, const std::vector<std::string>& hosts);
/// With the headers that every answer has.
net::Response confined(net::Response response);

/// `state` answers /api/state, from the query.
net::Response respond(const net::ServerRequest& request, const std::vector<std::string>& hosts,
                      const std::function<Json(const StringMap&)>& state);

}  // namespace berth::dashboard
