// Works out the input's size from the output's, and applies upscaling and padding.

#include "tools/simulators/npu/Window.h"

#include <algorithm>

namespace ingot::sim::npu {

Window::Window(const Machine &machine) {
  uint32_t bits = machine[Code::KernelStride];
  auto axis = [&](int isY, Code kernel, Code output, Code before, Code after) {
    int64_t stride = 1 + bitsOf(bits, isY, 1) + 2 * bitsOf(bits, isY ? 9 : 6, 1);
    int64_t dilation = 1 + bitsOf(bits, 3 + isY, 1), span = machine.size(kernel);
    Axis axis{
        (span - 1) / dilation + 1, stride,         dilation,
        machine[before],           machine[after], (machine.size(output) - 1) * stride + span};
    if (stride > 3 || (span - 1) % dilation != 0)
      throw Finding("a kernel that spans ", span, " with stride ", stride, " and dilation ",
                    dilation, " is unknown");
    if (axis.before + axis.after >= axis.extent)
      throw Finding("the kernel covers nothing but padding");
    return axis;
  };
  y = axis(1, Code::KernelHeight, Code::OfmHeight, Code::PadTop, Code::PadBottom);
  x = axis(0, Code::KernelWidth, Code::OfmWidth, Code::PadLeft, Code::PadRight);
}

Volume<int32_t> readPadded(const Machine &machine, const Window &window, int64_t depth) {
  // Upscaling doubles both axes, by repeating each element or by putting zeros after it.
  constexpr uint32_t kNone = 0, kZeros = 2;
  uint32_t upscale = machine[Code::IfmUpscale];
  if (upscale > kZeros)
    throw Finding("the upscaling mode ", upscale, " is unknown");
  int64_t factor = upscale == kNone ? 1 : 2;
  int64_t height = window.y.extent - window.y.before - window.y.after;
  int64_t width = window.x.extent - window.x.before - window.x.after;
  Volume<int32_t> stored =
      FeatureMap(machine, kIfm).read({(height - 1) / factor + 1, (width - 1) / factor + 1, depth});
  if (upscale == kNone && !window.isPadded())
    return stored;

  Volume<int32_t> padded({window.y.extent, window.x.extent, depth});
  int64_t step = upscale == kZeros ? 2 : 1;
  for (int64_t y = 0; y < height; y += step)
    for (int64_t x = 0; x < width; x += step)
      std::copy_n(stored.pixel(y / factor, x / factor), depth,
                  padded.pixel(window.y.before + y, window.x.before + x));
  return padded;
}

} // namespace ingot::sim::npu
