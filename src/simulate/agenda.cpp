#include "simulate/agenda.hpp"

#include <algorithm>

#include "base/scramble.hpp"

namespace berth::simulate {

void Agenda::at(Time time, Step step) {
  if (time <= now_) {
    due_.push_back(std::move(step));
  } else if (time < horizon_) {
    add_to_heap(time, ++order_, std::move(step));
  } else {
    distant_[std::chrono::floor<std::chrono::minutes>(time)].emplace_back(time, ++order_, std::move(step));
  }
}

void Agenda::bring_on_next_minute() {
  const auto minute = distant_.extract(distant_.begin());
  horizon_ = minute.key() + 1min;
  for (auto& [time, order, step] : minute.mapped()) add_to_heap(time, order, std::move(step));
}

void Agenda::add_to_heap(Time time, std::uint64_t order, Step step) {
  if (free_slots_.empty()) {
    free_slots_.push_back(slots_.size());
    slots_.emplace_back();
  }
  slots_[free_slots_.back()] = std::move(step);
  future_.push_back({time, order, free_slots_.back()});
  free_slots_.pop_back();
  std::ranges::push_heap(future_, std::greater());
}

bool Agenda::step(Time limit) {
  if (due_.empty() && last_.empty()) {
    if (future_.empty() && !distant_.empty()) bring_on_next_minute();
    if (future_.empty() || future_.front().time > limit) {
      now_ = std::max(now_, limit);
      return false;
    }
    now_ = future_.front().time;
    while (!future_.empty() && future_.front().time == now_) {
      due_.push_back(std::move(slots_[future_.front().slot]));
      free_slots_.push_back(future_.front().slot);
      std::ranges::pop_heap(future_, std::greater());
      future_.pop_back();
    }
  }
  std::deque<Step>& lane = due_.empty() ? last_ : due_;
  Step next = std::move(lane.front());
  lane.pop_front();
  next();
  return true;
}

std::uint64_t Dice::next() {
  return scramble(state_ += 0x9E3779B97F4A7C15U);
}

}  // namespace berth::simulate
