// Recognises the calls in a pickle that stand for tensors of PyTorch and arrays of NumPy.

#ifndef INGOT_LIB_FRONTENDS_CHECKPOINT_PICKLEDTENSORS_H
#define INGOT_LIB_FRONTENDS_CHECKPOINT_PICKLEDTENSORS_H

#include "lib/frontends/checkpoint/Checkpoint.h"
#include "lib/frontends/checkpoint/Pickle.h"

namespace ingot::frontends::checkpoint {

/// Where the bytes of a pickle's tensors are.
struct PickleSource {
  File file;
  /// Torch's storage of a key. Null for a bare pickle, which is taken to be Paddle's.
  std::function<Storage(StringRef key)> findStorage;
};

/// Nothing if the object is no tensor.
std::optional<Tensor> findTensor(const Object &object, const PickleSource &source);

/// A large array that Paddle has cut into flat `slices`.
Tensor joinSlices(const Object &shape, ArrayRef<const Object *> slices, const PickleSource &source);

/// The width of the elements of the storage that a persistent id of torch names. 0 if unknown.
int64_t storageWidth(const Object &persistent);

/// The tensors in nested containers and modules, each named by the path to it.
llvm::Expected<Entries> collectEntries(const Object &root, const PickleSource &source);

} // namespace ingot::frontends::checkpoint

#endif // INGOT_LIB_FRONTENDS_CHECKPOINT_PICKLEDTENSORS_H
