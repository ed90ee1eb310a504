#include "net/semaphore.hpp"

#include <gmock/gmock.h>

namespace berth::net {
namespace {

using testing::ElementsAre;

Task<> pass(Semaphore* semaphore, std::vector<int>* order, int number) {
  const Semaphore::Permit permit = co_await semaphore->acquire();
  order->push_back(number);
}

TEST(Semaphore, ANewcomerDoesNotPassThoseWhoWait) {
  Semaphore semaphore(1);
  std::vector<int> order;
  Semaphore::Permit held = run_until_done(semaphore.acquire());
  Scope scope;
  for (const int number : {1, 2}) scope.spawn(pass(&semaphore, &order, number));
  held.reset();
  scope.spawn(pass(&semaphore, &order, 3));
  run_until_done(pass(&semaphore, &order, 4));
  EXPECT_THAT(order, ElementsAre(1, 2, 3, 4));
}

TEST(Semaphore, AWaiterThatIsCancelledPassesItsTurnOn) {
  Semaphore semaphore(1);
  std::vector<int> order;
  Semaphore::Permit held = run_until_done(semaphore.acquire());
  Scope served;
  Scope waiting;
  served.spawn(pass(&semaphore, &order, 1));
  waiting.spawn(pass(&semaphore, &order, 2));
  held.reset();
  waiting.cancel();
  served.cancel();
  run_until_done(pass(&semaphore, &order, 3));
  EXPECT_THAT(order, ElementsAre(3));
}

}  // namespace
}  // namespace berth::net
