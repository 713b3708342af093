// The field numbers are those of Paddle's framework.proto and MindSpore's checkpoint.proto.

#include "lib/frontends/Protobuf.h"
#include "lib/frontends/checkpoint/Messages.h"

namespace ingot::frontends::checkpoint {
using protobuf::Message;

std::optional<PaddleDescription> decodePaddleDescription(std::string_view bytes) {
  PaddleDescription description;
  auto fault = protobuf::decode(bytes, [&](Message in) {
    while (in.next()) {
      if (in.field() == 1)
        description.dtype = in.integer();
      else if (in.field() == 2)
        in.appendIntegers(description.dims);
    }
  });
  return fault ? std::nullopt : std::optional(description);
}

static void readTensor(Message in, MindSporeRecord &record) {
  while (in.next()) {
    if (in.field() == 1)
      in.appendIntegers(record.dims);
    else if (in.field() == 2)
      record.type = in.bytes();
    else if (in.field() == 3)
      record.bytes = in.bytes();
  }
}

static MindSporeRecord readRecord(Message in) {
  MindSporeRecord record;
  while (in.next()) {
    if (in.field() == 1)
      record.name = in.bytes();
    else if (in.field() == 2)
      readTensor(in.message(), record);
  }
  if (record.name.empty())
    throw protobuf::Malformed{"a record has no name"};
  return record;
}

support::Failure decodeMindSporeRecords(std::string_view bytes,
                                        std::vector<MindSporeRecord> &records) {
  auto fault = protobuf::decode(bytes, [&](Message in) {
    while (in.next()) {
      if (in.field() != 1)
        throw protobuf::Malformed{"it has a field that is no tensor"};
      records.push_back(readRecord(in.message()));
    }
  });
  return fault ? support::Failure(fault->describe("a MindSpore checkpoint")) : std::nullopt;
}

} // namespace ingot::frontends::checkpoint
