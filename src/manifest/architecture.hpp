#pragma once

#include "arch/architecture.hpp"
#include "model/pool_spec.hpp"

// A pool's architectures. They go into its templates, so that everything derived from those respects them.
namespace berth::manifest {

/// What to look up, by the name of the side: "runner" (or the worker), and "workflow" if that pod has a node of its
/// own.
std::map<std::string, arch::ArchSubject> architecture_subjects(const model::PoolSpec& spec, std::string_view pool);

/// The rules by side, as a pool's status keeps them.
using ArchRules = std::map<std::string, arch::ArchRule>;
ArchRules read_rules(JsonView recorded);
Json to_record(const ArchRules& rules);

/// Where no image can be looked up, a stated preference is taken on trust.
ArchRules rules_on_trust(const model::PoolSpec& spec, std::string_view pool);

model::PoolSpec with_architectures(model::PoolSpec spec, const ArchRules& rules);

}  // namespace berth::manifest
