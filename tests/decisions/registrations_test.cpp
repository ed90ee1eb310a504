#include "tests/decisions/scene.hpp"

namespace berth::decisions {
namespace {

constexpr Time start = std::chrono::sys_days(std::chrono::year(2026) / 1 / 5);

plan::Registrations after_making(int count, plan::RegistrationLimit limit = {}) {
  plan::Registrations registrations(limit);
  for (int made = 0; made < count; ++made) registrations.note_success(start + (made * 100ms));
  return registrations;
}

TEST(Registrations, ComeBackAsTheyLeaveTheWindow) {
  const plan::Registrations full = after_making(1500);
  EXPECT_EQ(full.worth_trying(start + 4min), 0);
  EXPECT_EQ(full.next_free(start + 4min), start + 5min);
  EXPECT_EQ(full.free_at(start + 5min + 950ms), 10);
}

TEST(Registrations, ARefusalTeachesALimitThatHoldsBackOffersAndNoTakenJob) {
  plan::Registrations registrations = after_making(10);
  registrations.note_refusal(58s, start + 2s);
  EXPECT_EQ(registrations.worth_trying(start + 59s), 0);
  EXPECT_EQ(registrations.free_at(start + 62s), 10);
  EXPECT_GT(registrations.worth_trying(start + 62s), 1000);
  for (int made = 0; made < 11; ++made) registrations.note_success(start + 62s);
  EXPECT_EQ(registrations.limit(start + 62s).runners, 1500) << "GitHub has allowed more";
}

TEST(Registrations, AStrayRefusalIsOnlyAPauseOfAtLeastASecond) {
  plan::Registrations registrations = after_making(2);
  registrations.note_refusal(0s, start + 1min);
  EXPECT_EQ(registrations.next_try(start + 1min), start + 61s);
  EXPECT_EQ(registrations.free_at(start + 61s), 1498);
}

TEST(Budgets, EveryMistakeIsListedUnderItsPath) {
  const Json budget = yaml(R"(spec: {weight: 0, guaranteed: {cpu: 8}, max: {cpu: 4, cpus: 1, memory: lots},
    poolSelector: {matchExpressions: [{key: a, operator: In}]}})");
  const auto decoded = model::decode_budget(budget);
  EXPECT_THAT(decoded.errors | std::views::transform(&model::FieldError::path) | std::ranges::to<Words>(),
              UnorderedElementsAre("spec.weight", "spec.guaranteed.cpu", "spec.max.cpus", "spec.max.memory",
                                   "spec.poolSelector.matchExpressions[0].values"));
}

TEST(QueuePolls, NameRepositoriesOnceAndWithinThePoolsScope) {
  EXPECT_THAT(spec_of("demand: {poll: {repositories: [Widgets, acme/widgets, ACME/b.c]}}").demand.poll->repositories,
              ElementsAre("acme/widgets", "acme/b.c"));
  EXPECT_THAT(spec_of("{github: {url: 'https://github.test/acme/own'}, demand: {poll: {}}}").demand.poll->repositories,
              ElementsAre("acme/own"));
  for (const char* wrong : {"[]", "[other/widgets]", "[acme/..]", "['acme/a?b']", "['https://github.test/acme/a']"}) {
    const Json pool = yaml(
        std::string("spec: {github: {url: 'https://github.test/acme', secretName: a}, demand: {poll: {repositories: ") +
        wrong + "}}}");
    EXPECT_EQ(model::decode_pool_spec(pool).errors.size(), 1) << wrong;
  }
}

}  // namespace
}  // namespace berth::decisions
