#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <vector>

#include "base/time.hpp"

namespace berth::simulate {

/// Virtual time. What is due at the same moment happens in the order in which it was asked for.
class Agenda {
 public:
  using Step = std::move_only_function<void()>;

  explicit Agenda(Time start) : now_(start) {}

  [[nodiscard]] Time now() const { return now_; }
  void at(Time time, Step step);
  void after(Duration delay, Step step) { at(now_ + delay, std::move(step)); }
  /// At this moment, once all else that is due has happened. So a decision sees a moment's events together.
  void lastly(Step step) { last_.push_back(std::move(step)); }

  /// Takes the next step. If none is due by `limit`, it moves the clock there and returns false.
  bool step(Time limit);

 private:
  struct Entry {
    Time time;
    std::uint64_t order = 0;
    std::size_t slot = 0;

    auto operator<=>(const Entry&) const = default;
  };

  struct Distant {
    Time time;
    std::uint64_t order = 0;
    Step step;
  };

  void add_to_heap(Time time, std::uint64_t order, Step step);
  void bring_on_next_minute();

  Time now_;
  std::uint64_t order_ = 0;
  /// By the minute, what is due from `horizon_` on. Time-outs by the thousand would make the heap slow.
  std::map<Time, std::vector<Distant>> distant_;
  Time horizon_ = Time::min();
  /// A heap. The steps lie apart, so that sifting moves little.
  std::vector<Entry> future_;
  std::vector<Step> slots_;
  std::vector<std::size_t> free_slots_;
  std::deque<Step> due_;
  std::deque<Step> last_;
};

/// Seeded chance that is the same on every platform, as the standard's distributions are not.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : state_(seed) {}

  std::uint64_t next();
  /// From 0 to `bound` - 1.
  int below(int bound) { return static_cast<int>(next() % static_cast<std::uint64_t>(bound)); }
  bool chance(double odds) { return odds > 0 && static_cast<double>(next() >> 11U) < odds * 0x1p53; }
  Duration up_to(Duration most) { return most > 0s ? Duration(below(static_cast<int>(most.count()) + 1)) : 0s; }

 private:
  std::uint64_t state_;
};

}  // namespace berth::simulate
