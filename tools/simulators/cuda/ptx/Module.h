// Loads a module of PTX: its header, its variables, and a `Kernel` for each entry.

#ifndef INGOT_TOOLS_SIMULATORS_CUDA_PTX_MODULE_H
#define INGOT_TOOLS_SIMULATORS_CUDA_PTX_MODULE_H

#include "tools/simulators/cuda/ptx/Tokens.h"

#include <functional>
#include <span>
#include <unordered_map>

namespace ingot::sim {

struct Header {
  int version = 0, sm = 0;
};

struct Program {
  Header header;
  std::vector<Kernel> kernels;
};

struct LoadTarget {
  int sm, newestPtx;
  /// Puts a variable into the device's memory, and returns its address.
  std::function<uint64_t(std::span<const uint8_t> contents, uint64_t alignment)> place;
};

/// Fails with the result that the real driver gives, and with the line.
Program loadProgram(std::string_view text, const LoadTarget &target);

// What follows passes from the module's parser to the kernels' builder.

struct ModuleVariable {
  Space space;
  Variable variable;
  uint64_t address = 0; ///< None for shared memory, which each kernel lays out for itself.
};

struct Function {
  std::string_view name;
  std::vector<Variable> results, parameters;
  const Token *body = nullptr; ///< Its opening brace; null for a declaration.
  uint32_t line = 0;
  uint64_t maxThreads = kMaxThreads;
  std::optional<Dim3> requiredBlock;
};

struct ModuleScope {
  Header header;
  std::unordered_map<std::string_view, ModuleVariable> variables;
  std::unordered_map<std::string_view, Function> functions;
};

Kernel buildKernel(const ModuleScope &module, const Function &entry);

} // namespace ingot::sim

#endif // INGOT_TOOLS_SIMULATORS_CUDA_PTX_MODULE_H
