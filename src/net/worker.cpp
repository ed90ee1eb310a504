#include "net/worker.hpp"

#include <condition_variable>
#include <deque>
#include <mutex>

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>

#include "net/loop.hpp"

namespace berth::net {
namespace {

constexpr Duration parting_patience = 1s;

struct Errand {
  std::function<void()> work;
  std::exception_ptr failure;
  bool is_done = false;
  Signal done;
};

}  // namespace

struct Worker::Shared {
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<std::weak_ptr<Errand>> errands;
  bool is_closed = false;
  bool has_ended = false;
};

Worker::Worker() : shared_(std::make_shared<Shared>()), thread_(serve, shared_) {}

Worker::~Worker() {
  std::unique_lock lock(shared_->mutex);
  shared_->is_closed = true;
  shared_->changed.notify_all();
  const bool has_ended = shared_->changed.wait_for(lock, parting_patience, [this] { return shared_->has_ended; });
  lock.unlock();
  has_ended ? thread_.join() : thread_.detach();
}

void Worker::serve(const std::shared_ptr<Shared>& shared) {
  std::unique_lock lock(shared->mutex);
  while (true) {
    shared->changed.wait(lock, [&] { return shared->is_closed || !shared->errands.empty(); });
    if (shared->is_closed) break;
    std::shared_ptr<Errand> errand = shared->errands.front().lock();
    shared->errands.pop_front();
    if (!errand) continue;
    lock.unlock();
    try {
      errand->work();
    } catch (...) {
      errand->failure = std::current_exception();
    }
    lock.lock();
    if (shared->is_closed) break;
    boost::asio::post(io(), [errand = std::move(errand)] {
      errand->is_done = true;
      errand->done.notify();
    });
  }
  shared->has_ended = true;
  shared->changed.notify_all();
}

Task<> Worker::run(std::function<void()> work) {
  const auto errand = std::make_shared<Errand>();
  errand->work = std::move(work);
  {
    const std::scoped_lock lock(shared_->mutex);
    shared_->errands.push_back(errand);
  }
  shared_->changed.notify_all();
  while (!errand->is_done) co_await errand->done.wait();
  if (errand->failure) std::rethrow_exception(errand->failure);
}

}  // namespace berth::net
