#include <algorithm>
#include <cstdio>
#include <ranges>

#include <CLI/CLI.hpp>

#include "base/text.hpp"
#include "base/version.hpp"
#include "cli/command.hpp"
#include "model/schema.hpp"

namespace berth::cli {

Command completion_command(const std::vector<Command>* all);

namespace {

CLI::Option* declare(CLI::App& parser, const Flag& flag) {
  if (flag.kind == Flag::Kind::toggle) return parser.add_flag(flag.names, flag.help)->take_last();
  CLI::Option* option = parser.add_option(flag.names, flag.help);
  option->type_name(flag.value_name)->default_str(flag.shown_default)->required(flag.required);
  if (flag.kind == Flag::Kind::single) return option->take_last();
  if (flag.kind == Flag::Kind::words) return option->expected(0, -1)->allow_extra_args()->take_all();
  // A flag takes one word each time, so that it does not swallow the command's arguments.
  return flag.names.starts_with('-') ? option->take_all() : option->expected(1, -1)->allow_extra_args();
}

std::vector<std::string> values_of(const Flag& flag, const std::vector<std::string>& given) {
  if (given.empty() || flag.kind == Flag::Kind::repeated || flag.kind == Flag::Kind::words) return given;
  if (flag.kind != Flag::Kind::list) return {given.back()};
  std::vector<std::string> values;
  for (const std::string& part : split(join(given, ","), ',')) {
    if (!trim(part).empty()) values.emplace_back(trim(part));
  }
  return values;
}

Result<> take(const Flag& flag, const std::string& value) {
  if (flag.choices.empty() || std::ranges::contains(flag.choices, value)) return flag.take(value);
  return fail(formatted("\"{}\" is not one of {}", printable(value, 40), join(flag.choices, ", ")));
}

/// Last word first, as the parser wants them. It would give "--flag=" the next word, where a chart means nothing.
std::vector<std::string> words_of(int argc, char** argv) {
  std::vector<std::string> words;
  for (int index = argc - 1; index > 0; --index) {
    std::string_view word = argv[index];
    if (word.starts_with("--") && word.find('=') == word.size() - 1) {
      words.emplace_back();
      word.remove_suffix(1);
    }
    words.emplace_back(word);
  }
  return words;
}

/// The parser's words, unless it has met a flag that is near to one of the command's.
std::string mistake_in(const CLI::App& parser, const CLI::ParseError& error) {
  std::vector<std::string> known;
  for (const CLI::Option* option : parser.get_options()) {
    for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
  }
  for (const std::string& word : parser.remaining()) {
    if (word == "--") break;
    if (!word.starts_with("--")) continue;
    const std::string name = word.substr(0, word.find('='));
    if (const std::string hint = model::suggestion(name, known); !hint.empty())
      return formatted("there is no flag {}{}", printable(name, 40), hint);
  }
  return formatted("{}; see berth {} --help", error.what(), parser.get_name());
}

int dispatch(int argc, char** argv) {
  CLI::App app("Runs GitHub Actions runners on Kubernetes, and takes a job only when there is room to run it.",
               "berth");
  app.set_version_flag("--version", formatted("berth {}", version()));
  app.require_subcommand(1);
  std::vector<Command> all = commands();
  all.push_back(completion_command(&all));
  std::vector<std::pair<const Flag*, const CLI::Option*>> options;
  for (const Command& command : all) {
    CLI::App& parser = *app.add_subcommand(command.name, command.summary);
    for (const Flag& flag : command.flags) options.emplace_back(&flag, declare(parser, flag));
  }

  try {
    app.parse(words_of(argc, argv));
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    if (!app.get_subcommands().empty()) return complain(bad_usage, mistake_in(*app.get_subcommands()[0], error));
    if (argc < 2) return complain(bad_usage, "a command is needed\n" + app.help());
    const auto names = std::ranges::to<std::vector>(all | std::views::transform(&Command::name));
    const std::string hint = model::suggestion(argv[1], names);
    return complain(bad_usage, formatted("no command named \"{}\"{}", printable(argv[1], 40),
                                         hint.empty() ? "\n" + app.help() : hint));
  }

  ExitCode verdict = success;
  for (const auto& [flag, option] : options) {
    for (const std::string& value : values_of(*flag, option->results())) {
      if (const auto taken = take(*flag, value); !taken)
        verdict = complain(bad_usage, formatted("{}: {}", option->get_name(), taken.error()));
    }
  }
  if (verdict != success) return verdict;
  return std::ranges::find(all, app.get_subcommands()[0]->get_name(), &Command::name)->action();
}

}  // namespace

ExitCode complain(ExitCode code, std::string_view message) {
  std::fputs(formatted("berth: {}\n", message).c_str(), stderr);
  return code;
}

}  // namespace berth::cli

int main(int argc, char** argv) {
  try {
    return berth::cli::dispatch(argc, argv);
  } catch (const std::exception& error) {
    return berth::cli::complain(berth::cli::failure, berth::formatted("internal error: {}", error.what()));
  }
}
