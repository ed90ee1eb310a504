// What the program says of its own commands, and that the reference matches it.
#include <cstdlib>

#include "net/files.hpp"
#include "net/loop.hpp"
#include "net/process.hpp"
#include "tests/migration/support.hpp"

namespace berth::migration {
namespace {

/// Some defaults differ in a pod, so the program gets no environment but its PATH.
std::string help_of(const Words& command) {
  Words words{"env", "-i", formatted("PATH={}", std::getenv("PATH")), "berth"};
  words.append_range(command);
  words.emplace_back("--help");
  const net::CommandOutput output = net::run_until_done(net::run_command({.words = std::move(words)})).value();
  EXPECT_EQ(output.exit_code, 0);
  std::string text;
  for (const std::string& line : split(output.text, '\n')) {
    const std::string kept = line.substr(0, line.find_last_not_of(' ') + 1);
    if (!kept.empty() || !text.ends_with("\n\n")) text += kept + "\n";
  }
  return std::string(trim(text));
}

Words commands_in(std::string_view help) {
  Words names;
  for (const std::string& line : split(help.substr(help.find("SUBCOMMANDS:")), '\n')) {
    if (line.find_first_not_of(' ') == 2) names.push_back(split(trim(line), ' ').front());
  }
  return names;
}

TEST(Docs, TheCommandReferenceMatchesTheHelp) {
  const std::string manual = net::read_file("docs/cli.md").value();
  const std::string overview = help_of({});
  const Words commands = commands_in(overview);
  EXPECT_THAT(commands, testing::IsSupersetOf({"install", "run", "import", "doctor"}));
  std::string wanted =
      formatted("{}\n## berth\n\n```text\n{}\n```\n", manual.substr(0, manual.find("-->\n") + 4), overview);
  for (const std::string& name : commands)
    wanted += formatted("\n## berth {}\n\n```text\n{}\n```\n", name, help_of({name}));
  ASSERT_TRUE(net::write_file("build/cli.md", wanted));
  EXPECT_TRUE(manual == wanted) << "to update it: cp build/cli.md docs/cli.md";
}

TEST(Help, AMistypedCommandOrFlagGetsTheNearestName) {
  const auto refusal = [](Words words) {
    const net::CommandOutput output =
        net::run_until_done(net::run_command({.words = std::move(words), .errors = net::Errors::captured})).value();
    EXPECT_EQ(output.exit_code, 2);
    return output.text;
  };
  EXPECT_EQ(refusal({"berth", "stauts"}), "berth: no command named \"stauts\"; did you mean status?\n");
  EXPECT_THAT(refusal({"berth", "xxxxxxxx"}), testing::HasSubstr("SUBCOMMANDS:"));
  EXPECT_EQ(refusal({"berth", "jobs", "--repo=acme/site"}),
            "berth: there is no flag --repo; did you mean --repository?\n");
  EXPECT_EQ(refusal({"berth", "jobs", "--sicne", "7d"}), "berth: there is no flag --sicne; did you mean --since?\n");
  EXPECT_THAT(refusal({"berth", "jobs", "--xxxxxxxx"}), testing::EndsWith("--xxxxxxxx; see berth jobs --help\n"));
}

}  // namespace
}  // namespace berth::migration
