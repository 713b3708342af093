// Parses one command's options and prints its help, and holds what all commands do alike.

#ifndef INGOT_TOOLS_INGOT_RUN_COMMANDLINE_H
#define INGOT_TOOLS_INGOT_RUN_COMMANDLINE_H

#include "absl/status/status.h"

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ingot::cli {

inline constexpr int kExitSuccess = 0;
/// The model, the data or the machine is at fault.
inline constexpr int kExitFailure = 1;
/// The command line is wrong.
inline constexpr int kExitUsage = 2;

/// The words after the program's or the command's name.
using Arguments = std::span<const std::string>;

/// The body of a `main`. A closed pipe, a file size limit, a lack of memory and a failed write to
/// stdout all end in `kExitFailure`, never in a signal or in silence.
int runMain(int argc, char **argv, const std::function<int(Arguments)> &body);

/// Prints "WHERE: error: LINE" to stderr for each line of `message`, and returns `kExitFailure`.
int reportError(std::string_view where, std::string_view message);

/// The options of one command, each tied to the variable that receives it:
///
///   CommandLine line("ingot compile", "Compiles a model.");
///   line.positional("MODEL", "An ONNX file", model);
///   line.option("-o, --output", "OUT", "Where to write", output).required();
///   line.option("--dim", "NAME=N", "Fix a symbol", dims);
///   line.flag("-O0", "Use the reference path", reference);
///   if (std::optional<int> status = line.parse(arguments))
///     return *status;
///
/// A value follows its option as the next word or after `=`. Options end at `--`.
class CommandLine {
public:
  /// Takes an option's value, or says what is wrong with it. `absl::DataLossError` blames a file
  /// that it names, and not the command line.
  using Handler = std::function<absl::Status(const std::string &value)>;

  class Option {
  public:
    Option &required();
    Option &repeated();

  private:
    friend class CommandLine;
    std::string spelling; ///< All names, as in "-o, --output".
    std::string valueName;
    std::string help;
    Handler handler;
    bool isRequired = false;
    bool isRepeated = false;
    bool seen = false;
  };

  CommandLine(std::string command, std::string summary);

  /// A word that must be given.
  void positional(std::string name, std::string help, std::string &value);

  // The option that these return is valid until the next one is added.
  Option &flag(std::string names, std::string help, bool &value);
  Option &option(std::string names, std::string valueName, std::string help, Handler handler);
  Option &option(std::string names, std::string valueName, std::string help, std::string &value);
  /// May be given many times.
  Option &option(std::string names, std::string valueName, std::string help,
                 std::vector<std::string> &values);
  Option &integer(std::string names, std::string help, int64_t min, int64_t max, int64_t &value);
  Option &choice(std::string names, std::vector<std::string> choices, std::string help,
                 std::string &value);

  /// The words of a call after the command's own, for the help.
  void example(std::string words);
  /// Text for the end of the help.
  void epilogue(std::string text);

  /// Gives an exit status if the command should stop: after `--help`, or after saying what is
  /// wrong.
  std::optional<int> parse(Arguments arguments);
  /// The options that were parsed, in order, each with its value or with none.
  const std::vector<std::pair<std::string, std::string>> &given() const { return parsed; }
  /// Reports a mistake that only the command can see, and returns `kExitUsage`.
  int usageError(std::string_view message) const;
  std::string help() const;

private:
  absl::Status parseWords(Arguments arguments);
  absl::Status parseOption(Arguments arguments, size_t &position);

  std::string command;
  std::string summary;
  std::vector<std::string> examples;
  std::string closingText;
  std::vector<Option> positionals;
  std::vector<Option> options;
  std::vector<std::pair<std::string, std::string>> parsed;
};

} // namespace ingot::cli

#endif // INGOT_TOOLS_INGOT_RUN_COMMANDLINE_H
