#include "net/semaphore.hpp"

#include <utility>

namespace berth::net {

/// One that is cancelled leaves the line, or passes on the permit that it has been handed.
struct Semaphore::Waiter {
  explicit Waiter(std::list<Waiter*>* waiters) : line(waiters), place(waiters->insert(waiters->end(), this)) {}
  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;
  ~Waiter() {
    if (line != nullptr) line->erase(place);
  }

  /// Null once it has been served.
  std::list<Waiter*>* line;
  std::list<Waiter*>::iterator place;
  Permit permit;
  Signal served;
};

void Semaphore::Return::operator()(Semaphore* semaphore) const {
  if (semaphore->line_.empty()) {
    ++semaphore->free_;
    return;
  }
  Waiter& first = *semaphore->line_.front();
  std::exchange(first.line, nullptr)->pop_front();
  first.permit.reset(semaphore);
  first.served.notify_one();
}

Task<Semaphore::Permit> Semaphore::acquire() {
  if (free_ > 0) {
    --free_;
    co_return Permit(this);
  }
  Waiter waiter(&line_);
  while (!waiter.permit) co_await waiter.served.wait();
  co_return std::move(waiter.permit);
}

}  // namespace berth::net
