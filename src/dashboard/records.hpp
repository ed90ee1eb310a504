#pragma once

#include "history/access/desk.hpp"

namespace berth::dashboard {

/// POST /api/jobs and /api/usage, which carry tickets. A refusal is a reply with `error`. `desk` is null on a standby.
net::Task<net::Response> answer_about_records(history::Desk* desk, net::ServerRequest request);

}  // namespace berth::dashboard
