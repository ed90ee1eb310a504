#include "net/semaphore.hpp"

namespace berth::net {

void Semaphore::Return::operator()(Semaphore* semaphore) const {
  ++semaphore->free_;
  semaphore->returned_.notify_one();
}

Task<Semaphore::Permit> Semaphore::acquire() {
  // A waiter that is cancelled after it was woken takes its notice along, so the others look for themselves too.
  while (free_ == 0) co_await returned_.wait(1s);
  --free_;
  co_return Permit(this);
}

}  // namespace berth::net
