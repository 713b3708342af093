// Compiles only if runtime/cuda/Api.h agrees with cuda.h in every type, value and symbol.

#include "runtime/cuda/Api.h"

#include <cuda.h>
#include <string_view>
#include <type_traits>

using namespace ingot::runtime::cuda;

/// A type of cuda.h's, with int in the place of each enumeration of that size.
template <typename Type>
struct Plain {
  using type = std::conditional_t<std::is_enum_v<Type>, int, Type>;
  static_assert(!std::is_enum_v<Type> ||
                sizeof(std::conditional_t<std::is_enum_v<Type>, Type, int>) == sizeof(int));
};
template <typename Type>
struct Plain<Type *> {
  using type = typename Plain<Type>::type *;
};
template <typename Returned, typename... Parameters>
struct Plain<Returned(Parameters...)> {
  using type = typename Plain<Returned>::type(typename Plain<Parameters>::type...);
};

#define CHECK_CONSTANT(name, original, value) static_assert((name) == (original));
INGOT_CUDA_CONSTANTS(CHECK_CONSTANT)

// cuda.h's macros turn a name into that of the current version, once it is passed on to another.
#define QUOTE(symbol) #symbol
#define CHECK_FUNCTION(name, original, suffix, ...)                                                \
  static_assert(std::string_view(QUOTE(original)) == #original suffix);                            \
  static_assert(std::is_same_v<Plain<decltype(original)>::type, Result(__VA_ARGS__)>);
INGOT_CUDA_FUNCTIONS(CHECK_FUNCTION)
