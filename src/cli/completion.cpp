#include <algorithm>
#include <memory>

#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/output.hpp"

namespace berth::cli {
namespace {

using Commands = std::vector<Command>;

bool is_argument(const Flag& flag) {
  return !flag.names.starts_with('-');
}

bool takes_path(const Flag& flag) {
  return flag.value_name == "FILE" || flag.value_name == "PATH" || flag.value_name == "DIR";
}

std::string escaped(std::string_view text, std::string_view special) {
  std::string result;
  for (const char letter : text) {
    if (special.contains(letter)) result += '\\';
    result += letter;
  }
  return result;
}

std::string zsh_word(std::string_view text) {
  return formatted("'{}'", join(split(text, '\''), R"('\'')"));
}

std::string fish_word(std::string_view text) {
  return formatted("'{}'", escaped(text, R"('\)"));
}

std::string bash_script(const Commands& commands) {
  std::string names;
  std::string values;
  std::string words;
  for (const Command& command : commands) {
    names += command.name + " ";
    std::string flags = "--help";
    std::string arguments;
    for (const Flag& flag : command.flags) {
      if (is_argument(flag)) {
        arguments = join(flag.choices, " ");
        continue;
      }
      std::vector<std::string> patterns;
      for (const std::string& name : split(flag.names, ',')) {
        flags += " " + name;
        patterns.push_back(formatted("{}:{}", command.name, name));
      }
      if (flag.kind == Flag::Kind::toggle) continue;
      const std::string action = takes_path(flag) ? "paths=1" : formatted("words='{}'", join(flag.choices, " "));
      values += formatted("    {}) {} ;;\n", join(patterns, "|"), action);
    }
    words += formatted("    {}:*) [[ $word == -* ]] && words='{}' || words='{}' ;;\n", command.name, flags, arguments);
  }
  return formatted(R"(_berth() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} before=${{COMP_WORDS[COMP_CWORD - 1]}} command='' words='' paths=''
  # Bash splits --flag=value into three words.
  if [[ $word == = ]]; then word=''; elif [[ $before == = ]]; then before=${{COMP_WORDS[COMP_CWORD - 2]}}; fi
  ((COMP_CWORD == 1)) || command=${{COMP_WORDS[1]}}
  case $command:$before in
    :*) words='{}--help --version' ;;
{}{}  esac
  COMPREPLY=($(compgen -W "$words" -- "$word"))
  [[ -z $paths ]] || compopt -o default
}}
complete -F _berth berth
)",
                   names, values, words);
}

std::string zsh_specs(const Flag& flag) {
  std::string action = takes_path(flag) ? "_files" : " ";
  if (!flag.choices.empty()) action = formatted("({})", join(flag.choices, " "));
  const std::string value = formatted(":{}:{}", escaped(flag.value_name.empty() ? " " : flag.value_name, ":"), action);
  const bool is_toggle = flag.kind == Flag::Kind::toggle;
  const std::string times = is_toggle || flag.kind == Flag::Kind::single ? "" : "*";
  if (is_argument(flag)) return " \\\n      " + zsh_word(times + value);
  std::string specs;
  for (const std::string& name : split(flag.names, ',')) {
    const std::string_view joint = name.starts_with("--") ? "=" : "+";
    specs += " \\\n      ";
    specs += zsh_word(formatted("{}{}{}[{}]{}", times, name, is_toggle ? "" : joint, escaped(flag.help, R"([]:\)"),
                                is_toggle ? "" : value));
  }
  return specs;
}

std::string zsh_script(const Commands& commands) {
  std::string names;
  std::string cases;
  for (const Command& command : commands) {
    names += formatted("    {}\n", zsh_word(formatted("{}:{}", command.name, command.summary)));
    cases += formatted("    {}) _arguments '--help[Show the flags]'", command.name);
    for (const Flag& flag : command.flags) cases += zsh_specs(flag);
    cases += " ;;\n";
  }
  return formatted(R"(#compdef berth
_berth() {{
  local -a names=(
{}  )
  if ((CURRENT == 2)); then _describe command names; return; fi
  shift words
  ((CURRENT--))
  case $words[1] in
{}  esac
}}
# Either loaded from fpath for a completion, or sourced.
if [[ $funcstack[1] == _berth ]]; then _berth "$@"; else compdef _berth berth; fi
)",
                   names, cases);
}

std::string fish_options(const Flag& flag) {
  std::string options;
  if (!is_argument(flag)) {
    for (const std::string& name : split(flag.names, ','))
      options += formatted(" -{} {}", name.starts_with("--") ? 'l' : 's', trim(name, "-"));
    if (flag.kind != Flag::Kind::toggle) options += takes_path(flag) ? " -rF" : " -x";
  }
  if (!flag.choices.empty()) options += " -a " + fish_word(join(flag.choices, " "));
  return options;
}

std::string fish_script(const Commands& commands) {
  std::string script = "complete -c berth -f\n";
  for (const Command& command : commands) {
    script +=
        formatted("complete -c berth -n __fish_use_subcommand -a {} -d {}\n", command.name, fish_word(command.summary));
    for (const Flag& flag : command.flags) {
      if (is_argument(flag) && flag.choices.empty()) continue;
      script += formatted("complete -c berth -n '__fish_seen_subcommand_from {}'{} -d {}\n", command.name,
                          fish_options(flag), fish_word(flag.help));
    }
  }
  return script;
}

}  // namespace

/// `all` must outlive the command, and may come to hold it.
Command completion_command(const Commands* all) {
  const auto shell = std::make_shared<std::string>();
  Command command{.name = "completion", .summary = "Print a shell's completion script", .action = [shell, all] {
                    if (*shell == "bash") print(bash_script(*all));
                    if (*shell == "zsh") print(zsh_script(*all));
                    if (*shell == "fish") print(fish_script(*all));
                    return success;
                  }};
  command.add({.names = "shell",
               .value_name = "SHELL",
               .help = "bash, zsh or fish",
               .required = true,
               .choices = {"bash", "zsh", "fish"},
               .take = [shell](const std::string& name) {
                 *shell = name;
                 return Result<>();
               }});
  return command;
}

}  // namespace berth::cli
