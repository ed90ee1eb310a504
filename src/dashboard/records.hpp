#pragma once

#include "history/access/desk.hpp"
#include "history/reports/prices.hpp"

namespace berth::dashboard {

/// POST /api/jobs and /api/usage, which carry tickets. A refusal is a reply with `error`. `desk` is null on a standby,
/// and `prices` without any.
net::Task<net::Response> answer_about_records(history::Desk* desk, const history::Prices* prices,
                                              net::ServerRequest request);

}  // namespace berth::dashboard
