// Takes Vela's header off a command stream, and compares configurations.

#include "runtime/npu/Stream.h"

#include "runtime/Error.h"

#include <algorithm>
#include <array>

namespace ingot::runtime::npu {
namespace {

uint32_t majorOf(const Configuration &npu) { return bitsOf(npu.id, 28, 4); }
uint32_t minorOf(const Configuration &npu) { return bitsOf(npu.id, 20, 8); }
uint32_t streamVersionOf(const Configuration &npu) { return bitsOf(npu.config, 4, 4); }
bool hasCustomDma(const Configuration &npu) { return bitsOf(npu.config, 27, 1); }

/// The number of ports to SRAM and to other memory, which varies only between U85s.
std::pair<int, int> portsOf(const Configuration &npu) {
  if (npu.product() < Product::U85)
    return {1, 1};
  return {1 << bitsOf(npu.config, 8, 2), 1 << bitsOf(npu.config, 10, 1)};
}

} // namespace

std::string Configuration::name() const {
  constexpr std::array kNames = {"ethos-u55", "ethos-u65", "ethos-u85"};
  if (product() > Product::U85)
    return concat("Ethos-U product ", int(product()));
  return concat(kNames[size_t(product())], "-", macs());
}

std::string Configuration::describe() const {
  auto [sram, other] = portsOf(*this);
  return concat(name(), " (architecture ", majorOf(*this), ".", minorOf(*this),
                ", commands of version ", streamVersionOf(*this), ", ", sram, "+", other,
                " memory ports", hasCustomDma(*this) ? ", custom DMA)" : ")");
}

bool Configuration::runsOn(const Configuration &hardware) const {
  return product() == hardware.product() && macs() == hardware.macs() &&
         streamVersionOf(*this) == streamVersionOf(hardware) &&
         portsOf(*this) == portsOf(hardware) && (!hasCustomDma(*this) || hasCustomDma(hardware)) &&
         majorOf(*this) == majorOf(hardware) && minorOf(*this) <= minorOf(hardware);
}

Stream readStream(Bytes payload) {
  constexpr uint32_t kMagic = 0x31504f43; // "COP1"
  constexpr uint32_t kConfigure = 1, kCommands = 2, kPadding = 5;
  std::vector<uint32_t> words(payload.size() / sizeof(uint32_t));
  std::ranges::copy(payload.first(words.size() * sizeof(uint32_t)),
                    reinterpret_cast<std::byte *>(words.data()));
  if (payload.size() % sizeof(uint32_t) != 0 || words.empty() || words[0] != kMagic)
    throw malformed("has NPU commands that lack Vela's COP1 header");

  std::optional<Configuration> configuration;
  for (size_t next = 1; next < words.size();) {
    uint32_t word = words[next++], action = bitsOf(word, 0, 8);
    size_t left = words.size() - next;
    if (action == kConfigure && left >= 2) {
      configuration = {words[next], words[next + 1]};
      next += 2;
    } else if (action == kCommands && configuration &&
               left == (bitsOf(word, 8, 8) << 16 | bitsOf(word, 16, 16))) {
      words.erase(words.begin(), words.begin() + next);
      return {*configuration, std::move(words)};
    } else if (action != kPadding) {
      break;
    }
  }
  throw malformed("has NPU commands whose header is not a configuration and one whole stream");
}

} // namespace ingot::runtime::npu
