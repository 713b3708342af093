// `--report`: watches a compilation without changing it, and makes a page of what it did.

#ifndef INGOT_LIB_DRIVER_REPORT_REPORT_H
#define INGOT_LIB_DRIVER_REPORT_REPORT_H

#include "lib/driver/Compilation.h"
#include "lib/driver/report/Casts.h"
#include "lib/driver/report/Trace.h"
#include "lib/support/AtomicFile.h"

namespace ingot::driver::report {

class Report {
public:
  explicit Report(Session &session);

  /// Before the work, so that a wrong path or a damaged profile is known at once.
  LogicalResult open(const CompileOptions &options);
  /// For each stage's passes.
  void watch(PassManager &passes) { watchCasts(passes, casts); }
  /// Fails if the profile is not of the module that `manifest` describes.
  LogicalResult write(const Compilation &compilation, const artifact::Manifest &manifest,
                      Targets targets);
  /// Until this, an earlier page is untouched.
  LogicalResult commit() { return session.report(file.commit()); }

private:
  struct Warning {
    std::string text;
    Location location;
  };

  llvm::json::Array describeWarnings(const artifact::Manifest &manifest, Origins &origins) const;

  Session &session;
  support::AtomicFile file;
  std::optional<Trace> trace;
  std::vector<InsertedCast> casts;
  std::vector<Warning> warnings;
  ScopedDiagnosticHandler listener;
};

} // namespace ingot::driver::report

#endif // INGOT_LIB_DRIVER_REPORT_REPORT_H
