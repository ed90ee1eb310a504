// What a group reads from Cluster API, and how it knows that something else owns its replicas.
#include <gmock/gmock.h>

#include "base/yaml.hpp"
#include "plan/node_groups/rivalry.hpp"
#include "tests/node_groups/cluster.hpp"

namespace berth::plan {
namespace {

model::Machine machine_with(std::string_view status) {
  const Json object = JsonObject{{"metadata", JsonObject{{"name", "a"}}}, {"status", parse_yaml(status).value()}};
  return model::decode_machine(object);
}

TEST(Machines, FailAsEachVersionSaysIt) {
  for (const char* status :
       {"phase: Failed", "failureReason: CreateError", "deprecated: {v1beta1: {failureReason: CreateError}}"})
    EXPECT_TRUE(machine_with(status).failed) << status;
  const std::string conditions =
      "conditions: [{type: InfrastructureReady, status: 'False', reason: InstanceProvisionFailed, message: no "
      "capacity}]";
  for (const std::string& status : {conditions, "v1beta2: {" + conditions + "}"})
    EXPECT_EQ(machine_with(status).complaint, "InstanceProvisionFailed: no capacity") << status;
  EXPECT_EQ(machine_with("conditions: [{type: InfrastructureReady, status: 'False', reason: NotReady}]").complaint, "");
}

TEST(Machines, AProviderThatReportsAFailureHasATenthOfTheTimeOutToRecover) {
  Cluster cluster;
  Cluster::Group& group = cluster.add_group("g");
  group.replicas = 1;
  group.machines["a"] = {.name = "a", .created = cluster.now, .complaint = "InstanceProvisionFailed: no capacity"};
  EXPECT_THAT(cluster.after(89s), testing::IsEmpty());
  EXPECT_THAT(cluster.after(1s), testing::ElementsAre("g 1>0 a"));
  EXPECT_EQ(explain::in_words(group.memory.failure).message, "machine a failed: InstanceProvisionFailed: no capacity");
}

TEST(Rivalry, BeginsWhenASecondWriteIsUndone) {
  const Time now(24h);
  Rivalry rivalry;
  for (const int replicas : {5, 0}) {
    rivalry.note_write(0, 2, now);
    rivalry.note_replicas(2, now);
    rivalry.note_replicas(replicas, now + 5s);
  }
  rivalry.note_write(0, 2, now);
  rivalry.note_replicas(0, now + 20min);
  EXPECT_LT(rivalry.yields_until(), now) << "one went further, and one came long after";

  rivalry.note_write(2, 1, now + 21min);
  rivalry.note_replicas(2, now + 22min);
  EXPECT_EQ(rivalry.yields_until(), now + 52min);
}

}  // namespace
}  // namespace berth::plan
