// A small parser, because abseil's flags are global and cannot belong to one command of several.

#include "tools/ingot-run/CommandLine.h"

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "lib/support/Printable.h"
#include "lib/support/Spelling.h"
#include "tools/ingot-run/Status.h"

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstring>

namespace ingot::cli {
namespace {

constexpr size_t kHelpWidth = 100;
constexpr size_t kHelpColumn = 28;

std::vector<std::string> namesIn(const std::string &spelling) {
  return absl::StrSplit(spelling, absl::ByAnyChar(", "), absl::SkipEmpty());
}

bool isOption(const std::string &word) { return word.size() > 1 && word.front() == '-'; }

std::string joinWords(const std::string &first, const std::string &second) {
  return second.empty() ? first : absl::StrCat(first, " ", second);
}

/// "  TERM    help", with the help wrapped in its own column.
std::string helpEntry(const std::string &term, const std::string &help) {
  std::string text, line = "  " + term + " ";
  for (absl::string_view word : absl::StrSplit(help, ' ', absl::SkipEmpty())) {
    bool termIsLong = text.empty() && line.size() == term.size() + 3 && line.size() >= kHelpColumn;
    if (termIsLong || line.size() + 1 + word.size() > kHelpWidth)
      text += absl::StrCat(absl::StripTrailingAsciiWhitespace(std::exchange(line, "")), "\n");
    line.resize(std::max(line.size() + 1, kHelpColumn), ' ');
    absl::StrAppend(&line, word);
  }
  return absl::StrCat(text, line, "\n");
}

} // namespace

int runMain(int argc, char **argv, const std::function<int(Arguments)> &body) {
  // Ignored, these turn into errors of the write that caused them.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  const char *program = program_invocation_short_name;
  try {
    int status = body(std::vector<std::string>(argv + std::min(argc, 1), argv + argc));
    if (std::fflush(stdout) == 0 && !std::ferror(stdout))
      return status;
    // A reader that has seen enough, such as `head`, needs no message.
    if (errno != EPIPE)
      reportError(program, absl::StrCat("cannot write to standard output: ", std::strerror(errno)));
  } catch (const std::bad_alloc &) {
    std::fprintf(stderr, "%s: error: out of memory\n", program);
  } catch (const std::exception &error) {
    reportError(program, error.what());
  }
  return kExitFailure;
}

int reportError(std::string_view where, std::string_view message) {
  std::vector<std::string> lines = absl::StrSplit(std::string(message), '\n', absl::SkipEmpty());
  for (const std::string &line : lines)
    absl::FPrintF(stderr, "%s: error: %s\n", support::printable(where), support::printable(line));
  return kExitFailure;
}

CommandLine::Option &CommandLine::Option::required() {
  isRequired = true;
  return *this;
}

CommandLine::Option &CommandLine::Option::repeated() {
  isRepeated = true;
  return *this;
}

CommandLine::CommandLine(std::string command, std::string summary)
    : command(std::move(command)), summary(std::move(summary)) {}

void CommandLine::positional(std::string name, std::string help, std::string &value) {
  positionals.push_back(option(std::move(name), "", std::move(help), value).required());
  options.pop_back();
}

CommandLine::Option &CommandLine::option(std::string names, std::string valueName, std::string help,
                                         Handler handler) {
  Option &added = options.emplace_back();
  added.spelling = std::move(names);
  added.valueName = std::move(valueName);
  added.help = std::move(help);
  added.handler = std::move(handler);
  return added;
}

CommandLine::Option &CommandLine::flag(std::string names, std::string help, bool &value) {
  auto set = [&value](const std::string &) {
    value = true;
    return absl::OkStatus();
  };
  return option(std::move(names), "", std::move(help), set).repeated();
}

CommandLine::Option &CommandLine::option(std::string names, std::string valueName, std::string help,
                                         std::string &value) {
  auto set = [&value](const std::string &word) {
    value = word;
    return absl::OkStatus();
  };
  return option(std::move(names), std::move(valueName), std::move(help), set);
}

CommandLine::Option &CommandLine::option(std::string names, std::string valueName, std::string help,
                                         std::vector<std::string> &values) {
  auto add = [&values](const std::string &word) {
    values.push_back(word);
    return absl::OkStatus();
  };
  return option(std::move(names), std::move(valueName), std::move(help), add).repeated();
}

CommandLine::Option &CommandLine::integer(std::string names, std::string help, int64_t min,
                                          int64_t max, int64_t &value) {
  auto set = [&value, min, max](const std::string &word) {
    if (!absl::SimpleAtoi(word, &value) || value < min || value > max)
      return failure("'", word, "' is not a whole number from ", min, " to ", max);
    return absl::OkStatus();
  };
  return option(std::move(names), "N", std::move(help), set);
}

CommandLine::Option &CommandLine::choice(std::string names, std::vector<std::string> choices,
                                         std::string help, std::string &value) {
  std::string valueName = absl::StrJoin(choices, "|");
  auto set = [&value, choices = std::move(choices)](const std::string &word) {
    if (std::find(choices.begin(), choices.end(), word) == choices.end())
      return failure("'", word, "' is not one of ", absl::StrJoin(choices, ", "),
                     support::suggest(word, choices));
    value = word;
    return absl::OkStatus();
  };
  return option(std::move(names), std::move(valueName), std::move(help), set);
}

void CommandLine::example(std::string words) { examples.push_back(std::move(words)); }

void CommandLine::epilogue(std::string text) { closingText = std::move(text); }

std::optional<int> CommandLine::parse(Arguments arguments) {
  auto optionsEnd = std::find(arguments.begin(), arguments.end(), "--");
  if (std::any_of(arguments.begin(), optionsEnd,
                  [](const std::string &word) { return word == "--help" || word == "-h"; })) {
    absl::PrintF("%s", help());
    return kExitSuccess;
  }
  absl::Status status = parseWords(arguments);
  if (absl::IsDataLoss(status))
    return reportError(command, messageOf(status));
  return status.ok() ? std::nullopt : std::optional(usageError(messageOf(status)));
}

absl::Status CommandLine::parseWords(Arguments arguments) {
  bool optionsEnded = false;
  auto nextPositional = positionals.begin();
  for (size_t position = 0; position < arguments.size(); ++position) {
    const std::string &word = arguments[position];
    if (!optionsEnded && word == "--")
      optionsEnded = true;
    else if (!optionsEnded && isOption(word))
      INGOT_RETURN_IF_ERROR(parseOption(arguments, position));
    else if (nextPositional == positionals.end())
      return failure("unexpected argument '", word, "'");
    else
      INGOT_RETURN_IF_ERROR((nextPositional++)->handler(word));
  }

  absl::Status missing;
  for (; nextPositional != positionals.end(); ++nextPositional)
    accumulate(missing, failure(nextPositional->spelling, " is missing"));
  for (const Option &option : options)
    if (option.isRequired && !option.seen)
      accumulate(missing, failure(joinWords(namesIn(option.spelling).front(), option.valueName),
                                  " is missing"));
  return missing;
}

absl::Status CommandLine::parseOption(Arguments arguments, size_t &position) {
  const std::string &word = arguments[position];
  size_t equals = word.find('=');
  std::string name = word.substr(0, equals);
  auto option = std::find_if(options.begin(), options.end(), [&](const Option &candidate) {
    std::vector<std::string> names = namesIn(candidate.spelling);
    return std::find(names.begin(), names.end(), name) != names.end();
  });
  if (option == options.end()) {
    std::vector<std::string> known{"--help"};
    for (const Option &each : options)
      std::ranges::move(namesIn(each.spelling), std::back_inserter(known));
    return failure("unknown option '", name, "'", support::suggest(name, known));
  }
  if (std::exchange(option->seen, true) && !option->isRepeated)
    return failure(name, " is given twice");

  std::string value;
  if (option->valueName.empty()) {
    if (equals != std::string::npos)
      return failure(name, " takes no value");
  } else {
    if (equals != std::string::npos)
      value = word.substr(equals + 1);
    else if (position + 1 < arguments.size() && !arguments[position + 1].starts_with("--"))
      value = arguments[++position];
    if (value.empty())
      return failure(name, " needs a value: ", name, " ", option->valueName);
  }
  parsed.emplace_back(name, value);
  absl::Status status = option->handler(value);
  return status.ok() ? status
                     : absl::Status(status.code(), absl::StrCat(name, ": ", status.message()));
}

int CommandLine::usageError(std::string_view message) const {
  reportError(command, message);
  absl::FPrintF(stderr, "note: '%s --help' lists the options\n", support::printable(command));
  return kExitUsage;
}

std::string CommandLine::help() const {
  std::string usage = support::printable(command), entries;
  for (const Option &positional : positionals) {
    absl::StrAppend(&usage, " ", positional.spelling);
    entries += helpEntry(positional.spelling, positional.help);
  }
  for (const Option &option : options) {
    if (option.isRequired)
      absl::StrAppend(&usage, " ", joinWords(namesIn(option.spelling).front(), option.valueName));
    entries += helpEntry(joinWords(option.spelling, option.valueName), option.help);
  }
  entries += helpEntry("-h, --help", "Show this help");
  if (!examples.empty())
    entries += "\nexamples:\n";
  for (const std::string &words : examples)
    absl::StrAppend(&entries, "  ", joinWords(support::printable(command), words), "\n");
  return absl::StrCat("usage: ", usage, " [options]\n\n", summary, "\n\n", entries,
                      closingText.empty() ? "" : "\n", closingText);
}

} // namespace ingot::cli
