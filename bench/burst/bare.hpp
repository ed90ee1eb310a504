#pragma once

#include "bench/support/contender.hpp"

namespace berth::bench {

/// The least that a burst can take: a client that decides nothing and asks GitHub nothing makes Berth's writes, with
/// Berth's pods. Gives the seconds until all runners are bound.
double time_bare_client(Sandbox& sandbox, const PoolOrder& pool, int jobs);

}  // namespace berth::bench
