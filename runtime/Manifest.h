// What an artifact says about its model, as plain structures. The writer turns them into the
// flatbuffer of Artifact.fbs, and the reader turns that back into them.

#ifndef INGOT_RUNTIME_MANIFEST_H
#define INGOT_RUNTIME_MANIFEST_H

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ingot::artifact {

/// Numbered as in the schema and in the C API.
enum class ElementType : uint8_t {
  Bool,
  I8,
  I16,
  I32,
  I64,
  U8,
  U16,
  U32,
  U64,
  F16,
  BF16,
  F32,
  F64
};
inline constexpr int kElementTypeCount = 13;

/// A size that the inputs decide at run time. Its bounds are inclusive.
struct Symbol {
  std::string name;
  int64_t min = 0;
  int64_t max = std::numeric_limits<int64_t>::max();

  bool operator==(const Symbol &) const = default;
};

struct Extent {
  /// The size where it is static, and -1 otherwise.
  int64_t size = -1;
  /// An index into the signature's symbols where the extent is exactly one symbol, and -1
  /// otherwise. An input's extent is always static or a symbol.
  int32_t symbol = -1;
  /// A dynamic extent as people read it, such as "2*seq". A symbol needs none.
  std::string text;

  bool operator==(const Extent &) const = default;
};

struct Tensor {
  std::string name;
  ElementType type = ElementType::F32;
  std::vector<Extent> shape;
  /// The logical device on which the code reads an input, or writes an output.
  uint32_t device = 0;

  bool operator==(const Tensor &) const = default;
};

/// Names are unique among the inputs and among the outputs, and some input binds every symbol.
struct Signature {
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  std::vector<Symbol> symbols;
  /// How many outputs, at the end, serve only replicas. Each is one float: a mean's weight, or
  /// with the relation Min, an index that must not be negative for the `reason` of its role.
  uint32_t internalOutputs = 0;

  /// The outputs that callers see.
  std::span<const Tensor> results() const {
    return std::span(outputs).first(outputs.size() - internalOutputs);
  }
  bool operator==(const Signature &) const = default;
};

/// How the tensor of a whole batch is made of those of the replicas that share the batch.
enum class Relation : uint8_t { Mixed, Same, Split, Sum, Mean, Max, Min };
inline constexpr int kRelationCount = 7;

struct BatchRole {
  Relation relation = Relation::Mixed;
  /// Split: the axis along which the parts lie. It is made of `blocks`, a size or a symbol, each
  /// of which holds a piece of every replica in turn. An input has one block, and a symbol there.
  uint32_t axis = 0;
  Extent blocks{1};
  /// Split, of 32- or 64-bit positions: what each sample before a replica's share adds to them.
  /// There is none, one for all, or one for each index along `offsetAxis`.
  std::vector<int64_t> offsets;
  uint32_t offsetAxis = 0;
  /// Mean: the output whose one float weighs each replica, or -1 for its number of samples.
  int32_t weight = -1;
  /// Mixed: the op at fault, and what it does.
  std::string reason;

  bool operator==(const BatchRole &) const = default;
};

/// What the compiler proved about running parts of a batch apart.
struct Batching {
  /// Why the batch cannot be split at all, and what to do. There are no roles then.
  std::string refusal;
  /// The fewest samples that the model's own checks accept.
  int64_t leastShare = 1;
  /// One for each of the signature's. An input is the same for all replicas, or split.
  std::vector<BatchRole> inputs;
  std::vector<BatchRole> outputs;

  bool operator==(const Batching &) const = default;
};

/// Text with run-time values between its pieces: pieces[0], value 0, pieces[1], and so on.
struct Message {
  std::vector<std::string> pieces;

  bool operator==(const Message &) const = default;
};

enum class DeviceKind : uint8_t { Cpu, Cuda, Npu };
inline constexpr int kDeviceKindCount = 3;

/// What it takes to launch one of a CUDA device's kernels.
struct DeviceKernel {
  /// Its entry point, in the device's unit of code numbered `unit`.
  std::string name;
  uint32_t unit = 0;
  uint32_t threads = 0;
  /// Dynamic shared memory for each block.
  uint32_t sharedBytes = 0;

  bool operator==(const DeviceKernel &) const = default;
};

/// Where an input or an output of an NPU's program lies in its scratch memory. They may overlap.
struct NpuPort {
  uint64_t offset = 0;
  uint64_t size = 0;

  bool operator==(const NpuPort &) const = default;
};

/// What it takes to launch one of an NPU's programs, whose code is the unit of the same number.
struct NpuProgram {
  std::vector<NpuPort> inputs;
  std::vector<NpuPort> outputs;
  /// The sizes of its regions 1 and 2. Neither holds anything from one launch to the next.
  uint64_t scratchBytes = 0;
  uint64_t fastScratchBytes = 0;
  /// Whether the program was scheduled for scratch memory in SRAM, where fast scratch always is.
  bool isScratchInSram = false;
  /// The compiler's estimate, or zero.
  uint64_t estimatedCycles = 0;

  bool operator==(const NpuProgram &) const = default;
};

/// CUDA kernels that are loaded together, or one program of an NPU.
struct CodeUnit {
  std::span<const std::byte> ptx;
  /// The same kernels as machine code. May be empty.
  std::span<const std::byte> cubin;
  /// An NPU's command stream, behind the "COP1" header that names its configuration.
  std::span<const std::byte> commands;
  /// Its region 0: encoded weights, scales and tables. May be empty.
  std::span<const std::byte> constants;
};

struct Device {
  DeviceKind kind = DeviceKind::Cpu;
  /// The architecture that the code is for: "x86_64" or "aarch64" for a CPU, "sm_90" for CUDA,
  /// "ethos-u65" for an NPU.
  std::string architecture;
  /// The model that the code was tuned for, such as "znver3" or "ethos-u65-256".
  std::string model;
  /// What the code needs of the device, in LLVM's spelling, such as "avx2".
  std::vector<std::string> features;
  /// This device's share of the model's multiply-adds, from 0 to 1.
  double share = 1;
  /// A CUDA device's. The host's code has a table of its own.
  std::vector<DeviceKernel> kernels;
  /// An NPU's.
  std::vector<NpuProgram> programs;

  bool operator==(const Device &) const = default;
};

/// Starts the key of each property that comes from the model or its user, and not from Ingot.
inline constexpr std::string_view kModelKeyPrefix = "model.";

struct Property {
  std::string key;
  std::string value;

  bool operator==(const Property &) const = default;
};

/// A step of a formula, which works on a stack: it pushes a number, pushes the launch's word of
/// that index, or combines the two topmost values.
struct Term {
  enum class Kind : uint8_t { Number, Word, Add, Multiply, FloorDivide, Min, Max };
  Kind kind = Kind::Number;
  int64_t value = 0;

  bool operator==(const Term &) const = default;
};
/// Only a profile evaluates one, so counting dynamic work costs other runs nothing.
using Formula = std::vector<Term>;

/// A place in the host program that launches a kernel. The fields are those of `ingot_site_info`
/// and `ingot_step`.
struct Site {
  std::string kernel;
  std::string operands;
  std::vector<std::string> layers;
  std::string modulePath;
  std::string source;
  Formula multiplyAdds, bytes, weightBytes;

  bool operator==(const Site &) const = default;
};

struct Manifest {
  Signature signature;
  /// The first is always the host CPU.
  std::vector<Device> devices;
  std::vector<Message> messages;
  /// Identifies the source model, as `ingot_module_fingerprint` says.
  std::string fingerprint;
  std::vector<Property> metadata;
  /// Both are absent from the modules of earlier compilers.
  std::optional<Batching> batching;
  std::vector<Site> sites;

  bool operator==(const Manifest &) const = default;
};

/// Describes the first rule above that `manifest` breaks, if it breaks any.
std::optional<std::string> findDefect(const Manifest &manifest);
/// Likewise, for a device with the code that it was given.
std::optional<std::string> findDefect(const Device &device, std::span<const CodeUnit> units);

size_t elementSize(ElementType type);
/// The size of a dense array, or nothing if an extent is negative or the size passes 63 bits.
std::optional<size_t> byteSize(ElementType type, std::span<const int64_t> shape);

inline bool isFloat(ElementType type) { return type >= ElementType::F16; }

/// NumPy's name, such as "float32", because users' data comes from there.
const char *toString(ElementType type);
/// As the command line spells it, such as "cpu".
const char *toString(DeviceKind kind);
/// "split", "mean" and so on.
const char *toString(Relation relation);
/// "3", "batch" or "2*seq"; "?" for an extent with no name.
std::string toString(const Extent &extent, const Signature &signature);
/// "[batch, 3]".
std::string toString(std::span<const Extent> shape, const Signature &signature);
/// "[1, 3]".
std::string toString(std::span<const int64_t> shape);
/// What would make an array fit `input`, as far as that is plain: clauses that each follow a
/// semicolon.
std::string adviseOn(ElementType type, std::span<const int64_t> shape, const Tensor &input);

} // namespace ingot::artifact

#endif // INGOT_RUNTIME_MANIFEST_H
