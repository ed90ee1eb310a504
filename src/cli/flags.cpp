#include "cli/flags.hpp"

#include <algorithm>
#include <memory>

#include "base/text.hpp"
#include "net/log.hpp"

namespace berth::cli {

Flag text_flag(std::string names, std::string value_name, std::string help, std::string* target) {
  return {.names = std::move(names),
          .value_name = std::move(value_name),
          .help = std::move(help),
          .shown_default = *target,
          .take = [target](const std::string& value) -> Result<> {
            *target = value;
            return {};
          }};
}

Flag choice_flag(std::string names, std::vector<std::string> choices, std::string help, std::string* target) {
  Flag flag = text_flag(std::move(names), join(choices, "|"), std::move(help), target);
  flag.choices = std::move(choices);
  return flag;
}

Flag toggle_flag(std::string names, std::string help, bool* target) {
  return {.names = std::move(names),
          .help = std::move(help),
          .kind = Flag::Kind::toggle,
          .choices = {"true", "false"},
          .take = [target](const std::string& value) -> Result<> {
            *target = value == "true";
            return {};
          }};
}

Flag duration_flag(std::string names, std::string help, Duration least, Duration* target) {
  return {.names = std::move(names),
          .value_name = "DURATION",
          .help = std::move(help),
          .shown_default = format_duration(*target),
          .take = [least, target](const std::string& value) -> Result<> {
            const auto duration = parse_duration(value);
            if (!duration) return fail(duration.error());
            if (*duration < least)
              return fail(least == 0s ? "must not be negative" : "must be at least " + format_duration(least));
            *target = *duration;
            return {};
          }};
}

Flag integer_flag(std::string names, std::string help, std::int64_t least, std::int64_t* target) {
  return {.names = std::move(names),
          .value_name = "N",
          .help = std::move(help),
          .shown_default = std::to_string(*target),
          .take = [least, target](const std::string& value) -> Result<> {
            const auto number = parse_integer(value);
            if (!number || *number < least)
              return fail(formatted("\"{}\" is not a whole number of at least {}", printable(value, 40), least));
            *target = *number;
            return {};
          }};
}

Result<> check_namespace(std::string_view name) {
  if (!name.empty() && name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string::npos) return {};
  return fail(formatted("\"{}\" is not the name of a namespace", printable(name, 70)));
}

Flag list_flag(std::string names, std::string value_name, std::string help, std::vector<std::string>* target,
               Check check) {
  return {.names = std::move(names),
          .value_name = std::move(value_name) + ",…",
          .help = std::move(help),
          .kind = Flag::Kind::list,
          .shown_default = join(*target, ","),
          .take = [target, check, first = true](const std::string& value) mutable -> Result<> {
            if (auto checked = check != nullptr ? check(value) : Result<>(); !checked) return checked;
            if (std::exchange(first, false)) target->clear();
            if (!std::ranges::contains(*target, value)) target->push_back(value);
            return {};
          }};
}

Flag repeated_flag(std::string names, std::string value_name, std::string help, std::vector<std::string>* target) {
  return {.names = std::move(names),
          .value_name = std::move(value_name),
          .help = std::move(help),
          .kind = Flag::Kind::repeated,
          .take = [target](const std::string& value) -> Result<> {
            target->push_back(value);
            return {};
          }};
}

Flag output_flag(std::vector<std::string> formats, std::string* target) {
  *target = formats.front();
  return choice_flag("-o,--output", std::move(formats), "How to print the result", target);
}

Flag components_flag(std::string help, std::vector<std::string>* target) {
  Flag flag = list_flag("--components", "pools|arch", std::move(help), target);
  flag.choices = {"pools", "arch"};
  return flag;
}

void add_cluster_flags(Command& command, kube::ConfigChoice* choice) {
  command.add(
      text_flag("--kubeconfig", "FILE", "A kubeconfig file; by default as kubectl finds one", &choice->kubeconfig));
  command.add(text_flag("--context", "NAME", "The kubeconfig context to use", &choice->context));
}

void add_log_flags(Command& command, std::string level) {
  struct Chosen {
    std::string level;
    std::string format = "text";
  };
  const auto chosen = std::make_shared<Chosen>(std::move(level));
  const std::vector<std::string> levels{"debug", "info", "warning", "error"};
  command.add(choice_flag("--log-level", levels, "The least that is logged", &chosen->level));
  command.add(choice_flag("--log-format", {"text", "json"}, "How lines are written", &chosen->format));
  command.action = [chosen, levels, action = std::move(command.action)] {
    log::configure(static_cast<log::Level>(std::ranges::find(levels, chosen->level) - levels.begin()),
                   chosen->format == "json" ? log::Format::json : log::Format::text);
    return action();
  };
}

Flag namespace_flag(std::string names, std::string help, std::string* target) {
  Flag flag = text_flag(std::move(names), "NAME", std::move(help), target);
  flag.take = [take = flag.take](const std::string& name) {
    return check_namespace(name).and_then([&] { return take(name); });
  };
  return flag;
}

}  // namespace berth::cli
