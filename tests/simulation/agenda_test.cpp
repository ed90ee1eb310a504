#include "simulate/agenda.hpp"

#include <algorithm>

#include <gtest/gtest.h>

namespace berth::simulate {
namespace {

TEST(Agenda, TakesStepsByTimeAndThenInTheOrderAskedHoweverFarOffTheyAre) {
  Agenda agenda(Time{} + 1h);
  Dice dice(1);
  int asked = 0;
  std::vector<std::pair<Time, int>> taken;
  const std::function<void()> ask = [&] {
    const Time due = agenda.now() + (10s * dice.below(dice.chance(0.5) ? 3 : 30));
    agenda.at(due, [&, due, turn = asked++] {
      EXPECT_EQ(agenda.now(), due);
      taken.emplace_back(due, turn);
      if (asked < 2000) ask();
    });
  };
  for (Time limit = agenda.now(); limit < Time{} + 12h; limit += 7min) {
    while (agenda.step(limit)) {
    }
    if (asked < 2000) ask();
  }
  EXPECT_EQ(taken.size(), 2000U);
  EXPECT_TRUE(std::ranges::is_sorted(taken));
}

}  // namespace
}  // namespace berth::simulate
