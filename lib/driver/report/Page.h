// Makes one file of the sources in page/ and a report's data.

#ifndef INGOT_LIB_DRIVER_REPORT_PAGE_H
#define INGOT_LIB_DRIVER_REPORT_PAGE_H

#include "llvm/Support/JSON.h"

namespace ingot::driver::report {

std::string assemblePage(llvm::json::Object data);

} // namespace ingot::driver::report

#endif // INGOT_LIB_DRIVER_REPORT_PAGE_H
