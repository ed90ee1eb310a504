// The operator in this process, where an observer can throw in the middle of one pool's decisions.
#include "control/operator.hpp"
#include "tests/e2e/world.hpp"

namespace berth::e2e {
namespace {

class Saboteur : public control::Observer {
 public:
  void attach(const plan::Fleet* /*fleet*/) override {}
  void reported(const model::Key& /*book*/, JsonView /*status*/) override {}
  void forgot(const model::Key& /*book*/) override {}
  void open_records(history::Desk* /*desk*/) override {}
  void saw(const std::optional<std::string>& /*staleness*/) override {}
  void reported_group(const std::string& /*name*/, JsonView /*status*/) override {}
  [[nodiscard]] JsonObject save() const override { return {}; }
  void restore(const JsonObject& /*saved*/) override {}
  void performed(const model::Key& book, const plan::Action& /*action*/, const plan::Outcome& /*outcome*/) override {
    if (is_armed && book.name == "cursed") throw std::out_of_range("no such shape");
  }

  bool is_armed = false;
};

net::Task<> operate(control::Operator* berth) {
  std::ignore = co_await berth->run();
}

using Exception = World;

TEST_F(Exception, InOnePoolStopsNoOtherAndThatPoolStartsAgain) {
  start_sandbox();
  add_node("a", 2);
  Saboteur saboteur;
  control::Operator berth(
      {.health = {"0"}, .metrics = {"0"}, .job_webhook = {"0"}, .identity = "test", .observer = &saboteur},
      kube::load_kubeconfig({file("berth.kubeconfig")}, "").value());
  net::Scope running;
  running.spawn(operate(&berth));
  apply_pool("cursed", 1, "maxRunners: 1");
  apply_pool("sound", 1, "maxRunners: 1");
  EVENTUALLY(offer("cursed") == 1 && offer("sound") == 1);

  saboteur.is_armed = true;
  queue_jobs("cursed", 1, "1s");
  EVENTUALLY(events().contains("InternalError") && events().contains("no such shape"));
  queue_jobs("sound", 2, "1s");
  EVENTUALLY(figure("scaleSets.sound.succeeded") == 2);
  saboteur.is_armed = false;
  expect_all_succeed(3);
  EVENTUALLY(condition("cursed", "Ready").starts_with("True"));
  EXPECT_EQ(figure("scaleSets.sound.sessionsCreated"), 1);
}

}  // namespace
}  // namespace berth::e2e
