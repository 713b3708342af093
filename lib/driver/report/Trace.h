// What a report takes from the file that `run --profile` wrote.

#ifndef INGOT_LIB_DRIVER_REPORT_TRACE_H
#define INGOT_LIB_DRIVER_REPORT_TRACE_H

#include "lib/driver/report/Origins.h"
#include "lib/support/Failure.h"

namespace ingot::driver::report {

struct Trace {
  static llvm::Expected<Trace> read(const std::string &path);

  /// Nothing if these are the times of the code that `manifest` describes.
  support::Failure whyNotOf(const artifact::Manifest &manifest) const;

  std::string path, fingerprint, cpu;
  std::vector<artifact::Property> metadata;
  std::map<std::string, int64_t> dims;
  /// One more than the highest site that was timed.
  int64_t siteCount = 0;
  /// The page's field "profile".
  llvm::json::Object times;
};

} // namespace ingot::driver::report

#endif // INGOT_LIB_DRIVER_REPORT_TRACE_H
