// Lays a profile out for the terminal. Names come last, since they can be of any length.

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "lib/support/Printable.h"
#include "tools/ingot-run/Profile.h"

#include <algorithm>
#include <array>

namespace ingot::cli {

static std::string count(size_t number, const char *noun) {
  return absl::StrCat(number, " ", noun, number == 1 ? "" : "s");
}

static std::string rate(double amount, const Profile::Row &row) {
  return amount > 0 && row.seconds > 0 && !row.isSimulated
             ? absl::StrFormat("%.1f", amount / row.seconds / 1e9)
             : "";
}

/// "fc1 +2, net.py:12"
static std::string describe(const Profile::Row &row) {
  const ingot_site_info *site = row.info;
  if (!site || site->layer_count == 0)
    return row.name;
  return absl::StrCat(row.name,
                      site->layer_count > 1 ? absl::StrCat(" +", site->layer_count - 1) : "",
                      *site->source ? ", " : "", support::printable(site->source));
}

std::string Profile::table(size_t mostRows) const {
  std::vector<Row> sorted = rows;
  std::ranges::sort(sorted, std::greater(), &Row::seconds);
  double total = 0;
  int deviceWidth = 6, kernelWidth = 6;
  for (const Row &row : sorted) {
    total += row.seconds;
    deviceWidth = std::max<int>(deviceWidth, absl::StrJoin(row.devices, ",").size());
    kernelWidth = std::max<int>(kernelWidth, row.kernel.size());
  }
  auto times = [&](double seconds) {
    return absl::StrFormat("%10.4f %5.1f%%", seconds * 1e3, total > 0 ? 100 * seconds / total : 0);
  };
  auto line = [&](const std::string &time, const auto &...cells) {
    auto [calls, flops, bytes, device, kernel, name] = std::array<std::string, 6>{cells...};
    return absl::StrFormat("%17s %6s %8s %6s  %-*s  %-*s  %s\n", time, calls, flops, bytes,
                           deviceWidth, device, kernelWidth, kernel, name);
  };

  std::string text = absl::StrFormat(
      "A call takes %.3f ms on %s; its kernels and copies take %.3f ms (%s).\n",
      typical.seconds() * 1e3, count(model.threads(), "thread"), total * 1e3,
      timedCalls > 1 ? "medians of " + count(timedCalls, "warm call") : "one warm call");
  text += line("ms  share", "calls", "GFLOP/s", "GB/s", "device", "kernel", "layer");
  double rest = total;
  for (const Row &row : std::span(sorted).first(std::min(mostRows, sorted.size()))) {
    text += line(times(row.seconds), absl::StrCat(row.calls), rate(2 * row.multiplyAdds, row),
                 rate(row.bytes, row), absl::StrJoin(row.devices, ","), row.kernel, describe(row));
    rest -= row.seconds;
  }
  if (sorted.size() > mostRows)
    text += line(times(std::max(rest, 0.0)), "", "", "", "", "",
                 absl::StrCat("and ", sorted.size() - mostRows, " more, which the trace has"));
  return text;
}

} // namespace ingot::cli
