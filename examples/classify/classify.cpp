// Names what is in photographs, with the module that quantize.py wrote:
//
//   classify classifier.ingot cat.jpg dog.jpg

#include <ingot/runtime.hpp>
#include <stb_image.h>
#include <stb_image_resize.h>

#include <algorithm>
#include <cstdio>
#include <sstream>

constexpr int kChannels = 3;

static std::vector<std::string> readLabels(const ingot::Module &module) {
  std::istringstream text{std::string(module.metadata("model.labels").value_or(""))};
  std::vector<std::string> labels;
  for (std::string line; std::getline(text, line);)
    labels.push_back(line);
  return labels;
}

/// Scales the square in the middle of a photograph to `size`.
static void readPhoto(const char *path, int size, std::vector<uint8_t> &pixels) {
  int width = 0, height = 0;
  std::unique_ptr<uint8_t, void (*)(void *)> photo(
      stbi_load(path, &width, &height, nullptr, kChannels), stbi_image_free);
  if (!photo)
    throw std::runtime_error(std::string("cannot read '") + path + "': " + stbi_failure_reason());
  int side = std::min(width, height), stride = width * kChannels;
  const uint8_t *square =
      photo.get() + size_t(height - side) / 2 * stride + size_t(width - side) / 2 * kChannels;
  if (!stbir_resize_uint8(square, side, side, stride, pixels.data(), size, size, 0, kChannels))
    throw std::bad_alloc();
}

int main(int count, char **arguments) try {
  if (count < 3) {
    std::fputs("usage: classify MODULE PHOTO...\n", stderr);
    return 2;
  }
  ingot::Module module(arguments[1]);
  ingot::Context context(module);
  std::vector<std::string> labels = readLabels(module);
  ingot_tensor_info input = module.inputs().at(0);
  if (input.rank != 4 || labels.empty())
    throw std::runtime_error("this module is no classifier of images; make one with quantize.py");

  int size = int(input.shape[1]);
  std::vector<uint8_t> pixels(size_t(size) * size * kChannels);
  context.bindInput("pixels", pixels, {1, size, size, kChannels});
  for (int index = 2; index < count; ++index) {
    readPhoto(arguments[index], size, pixels);
    context.run();
    ingot::Result<float> probabilities = context.result<float>("probabilities");
    const float *best = std::max_element(probabilities.begin(), probabilities.end());
    std::printf("%s: %s (%.0f%%)\n", arguments[index],
                labels.at(best - probabilities.begin()).c_str(), 100 * *best);
  }
} catch (const std::exception &error) {
  std::fprintf(stderr, "classify: error: %s\n", error.what());
  return 1;
}
