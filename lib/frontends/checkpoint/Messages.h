// The protocol buffers that checkpoints hold, decoded in place.

#ifndef INGOT_LIB_FRONTENDS_CHECKPOINT_MESSAGES_H
#define INGOT_LIB_FRONTENDS_CHECKPOINT_MESSAGES_H

#include "lib/support/Failure.h"

#include <cstdint>
#include <string_view>
#include <vector>

namespace ingot::frontends::checkpoint {

/// Paddle's TensorDesc.
struct PaddleDescription {
  int64_t dtype = -1;
  std::vector<int64_t> dims;
};

/// Nothing if it is malformed.
std::optional<PaddleDescription> decodePaddleDescription(std::string_view bytes);

/// A tensor of a MindSpore checkpoint, or one piece of a large one.
struct MindSporeRecord {
  std::string_view name;
  /// Such as "Float32". Empty for a hash table.
  std::string_view type;
  std::vector<int64_t> dims;
  std::string_view bytes;
};

support::Failure decodeMindSporeRecords(std::string_view bytes,
                                        std::vector<MindSporeRecord> &records);

} // namespace ingot::frontends::checkpoint

#endif // INGOT_LIB_FRONTENDS_CHECKPOINT_MESSAGES_H
