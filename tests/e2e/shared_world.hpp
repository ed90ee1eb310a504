#pragma once

#include "tests/e2e/world.hpp"

namespace berth::e2e {

/// A cluster on which another pool has filled a node of its own, and waits for more room anywhere.
class SharedWorld : public World {
 protected:
  void SetUp() override;
  void TearDown() override;

  /// What `berth explain` prints.
  std::string explained(std::string_view pool);
  /// Ends once the API server refuses this pod with these words, or admits it with them in its JSON.
  void await_admission(std::string_view pod, std::string_view words);
  /// Queues more jobs than there is room for. Exactly `room` run at once, and then all succeed.
  void expect_room_for(std::string_view pool, int room, std::string_view job = "{}");
  /// The nodes of the pool's bound pods of this role, sorted.
  Words nodes_of(std::string_view pool, std::string_view role);

 private:
  int jobs_ = 0;
};

}  // namespace berth::e2e
