// The edge of the writers: the compiler is built without exceptions, so none may reach it.

#ifndef INGOT_LIB_DRIVER_ARTIFACT_GUARDED_H
#define INGOT_LIB_DRIVER_ARTIFACT_GUARDED_H

#include "lib/support/Failure.h"

#include <exception>
#include <new>

namespace ingot::artifact {

template <typename Body>
support::Failure guarded(Body body) noexcept {
  try {
    return body();
  } catch (const std::bad_alloc &) {
    return "out of memory";
  } catch (const std::exception &error) {
    return error.what();
  }
}

} // namespace ingot::artifact

#endif // INGOT_LIB_DRIVER_ARTIFACT_GUARDED_H
