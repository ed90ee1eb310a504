#pragma once

#include "model/pool_spec.hpp"

// A placeholder is its pod's twin: it has that pod's labels, containers, ports, claims and placement, and runs nothing.
namespace berth::manifest {

/// One way to make a twin. The cluster changes a placeholder as it admits it, so a dry run has to show which way works.
struct Recipe {
  enum class Source {
    /// Containers that a webhook injects are there already, and idle.
    admitted,
    /// For a webhook that would do its work twice.
    drafted,
    /// For one that would inject again, where others have done more than that.
    uninjected,
  };
  /// How it has its node pull images, so that it runs only where its pod could start.
  enum class Pulling {
    /// With containers that ask for nothing.
    beside,
    /// With init containers, where a container may not ask for nothing.
    first,
    /// The same, for the images of `reserve.prepull` only.
    on_request,
  };

  Source source = Source::admitted;
  Pulling pulling = Pulling::beside;
  /// For a scout, where no pod may be as large as a whole job: it has the room of the workflow pod.
  bool is_alone = false;

  static constexpr int count = 9;
  static constexpr int count_for_scouts = 2 * count;
  /// The lower, the better.
  static Recipe numbered(int number);
};

/// A real pod's two outlines: as Berth or the hooks send it, and as the cluster admits it.
struct Likeness {
  Json drafted;
  Json admitted;
};

struct TwinOrder {
  const model::ReserveSpec* reserve = nullptr;
  Recipe recipe;
  std::string_view priority_class;
  /// Empty for none.
  std::string own_image;
  bool prepulls = false;
};

/// {metadata, spec}. It passes every Pod Security level that its pod does.
Json twin_of(const Likeness& pod, const TwinOrder& order);

/// The twin of a whole job: it can be placed only where the runner and `count` workflow pods all can.
Json scout_of(const Likeness& workflow, int count, JsonView runner, const TwinOrder& order);

}  // namespace berth::manifest
