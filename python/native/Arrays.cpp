// Element types, layouts and ownership of arrays.

#include "python/native/Arrays.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <sys/mman.h>
#include <vector>

namespace ingot::python {
namespace {

constexpr nb::dlpack::dtype kFloat16 = {uint8_t(nb::dlpack::dtype_code::Float), 16, 1};
constexpr nb::dlpack::dtype kBfloat16 = {uint8_t(nb::dlpack::dtype_code::Bfloat), 16, 1};

/// In the order of `ingot_type`.
constexpr std::array kTypes = {nb::dtype<bool>(),
                               nb::dtype<int8_t>(),
                               nb::dtype<int16_t>(),
                               nb::dtype<int32_t>(),
                               nb::dtype<int64_t>(),
                               nb::dtype<uint8_t>(),
                               nb::dtype<uint16_t>(),
                               nb::dtype<uint32_t>(),
                               nb::dtype<uint64_t>(),
                               kFloat16,
                               kBfloat16,
                               nb::dtype<float>(),
                               nb::dtype<double>()};
static_assert(kTypes.size() == INGOT_F64 + 1);

constexpr size_t kCacheLine = 64;
constexpr size_t kHugePage = size_t{2} << 20;

} // namespace

std::optional<ingot_type> typeOf(const Array &array) {
  const auto *found = std::ranges::find(kTypes, array.dtype());
  return found == kTypes.end() ? std::nullopt : std::optional(ingot_type(found - kTypes.begin()));
}

bool isDense(const Array &array) {
  int64_t stride = 1;
  for (size_t axis = array.ndim(); axis-- > 0; stride *= array.shape_ptr()[axis])
    if (array.shape(axis) != 1 && array.stride(axis) != stride)
      return array.size() == 0;
  return true;
}

Array asBfloat16(const nb::ndarray<const uint16_t> &bits) {
  std::vector<size_t> shape(bits.shape_ptr(), bits.shape_ptr() + bits.ndim());
  return {bits.data(), shape.size(), shape.data(), nb::cast(bits), bits.stride_ptr(), kBfloat16};
}

uint64_t checksum(const nb::ndarray<nb::ro, nb::device::cpu> &array) {
  if (array.size() == 0)
    return 0;
  int64_t first = 0, last = 0;
  for (size_t axis = 0; axis < array.ndim(); ++axis)
    (array.stride(axis) < 0 ? first : last) += array.stride(axis) * (array.shape_ptr()[axis] - 1);
  auto item = int64_t(array.itemsize());
  return XXH3_64bits(static_cast<const char *>(array.data()) + first * item,
                     (last - first + 1) * item);
}

HostMemory allocateHost(size_t bytes) {
  // Memory this large is fresh from the system in every call, so its page faults count.
  bool isHuge = bytes >= 2 * kHugePage;
  void *memory = nullptr;
  if (posix_memalign(&memory, isHuge ? kHugePage : kCacheLine, std::max<size_t>(bytes, 1)) != 0)
    return nullptr;
  if (isHuge)
    madvise(memory, bytes, MADV_HUGEPAGE);
  return HostMemory(memory);
}

nb::object toNumpy(const ingot_tensor &tensor, HostMemory memory) {
  if (!memory)
    memory = allocateHost(tensor.bytes);
  if (!memory)
    throw std::bad_alloc();
  nb::capsule owner(memory.get(), [](void *address) noexcept { std::free(address); });
  std::vector<size_t> shape(tensor.shape, tensor.shape + tensor.rank);
  nb::dlpack::dtype type = kTypes[tensor.type == INGOT_BF16 ? INGOT_U16 : tensor.type];
  return nb::ndarray<nb::numpy>(memory.release(), shape.size(), shape.data(), owner, nullptr, type)
      .cast();
}

} // namespace ingot::python
