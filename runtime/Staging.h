// Brings inputs to where the code reads them, and outputs to where the caller looks for them.
//
// A tensor takes one of three routes. Only the steps in brackets are part of a recording, so a
// recording holds no address of the caller's but those that are used in place.
//
//   in place    [caller]                       on the code's device, and aligned
//   mirrored    caller - [mirror - stage]      small, and on the host
//   copied      caller - [stage]               anything else

#ifndef INGOT_RUNTIME_STAGING_H
#define INGOT_RUNTIME_STAGING_H

#include "runtime/Devices.h"

namespace ingot::runtime {

class Staging {
public:
  /// Whether the run is recorded or replayed, so that addresses must be the same every time.
  enum class Mode : uint8_t { Direct, Recorded };

  Staging(const artifact::Signature &signature, Devices &devices);

  /// Both choose a route, and give the address that the code is to use.
  std::byte *placeInput(size_t index, const Region &caller, Mode mode);
  std::byte *placeOutput(size_t index, const Region &caller, Mode mode);
  /// Appends the addresses that a recording would hold: `addressCount` of them.
  void appendAddresses(std::vector<int64_t> &words) const;
  size_t addressCount() const { return 2 * routes.size(); }

  // The steps of a run, in order. The devices are waited for before the last.
  void takeInputs();
  void uploadMirrors();
  void downloadMirrors();
  void startDelivery();
  void finishDelivery();

private:
  struct Route {
    Region code;
    Region caller;
    Region mirror;
    /// The caller's memory that recordings use in place.
    std::byte *recorded = nullptr;
    /// That has changed, and may again. A copy in every run is cheaper than a recording in each.
    bool wanders = false;

    bool isCopied() const { return !mirror.data && code.data != caller.data; }
  };

  std::byte *place(size_t slot, const Region &caller, Mode mode);
  bool isUsableInPlace(Route &route, Mode mode);
  std::span<Route> inputs() { return std::span(routes).first(inputCount); }
  std::span<Route> outputs() { return std::span(routes).subspan(inputCount); }

  Devices &devices;
  size_t inputCount;
  std::vector<Route> routes; ///< The inputs, then the outputs.
};

} // namespace ingot::runtime

#endif // INGOT_RUNTIME_STAGING_H
