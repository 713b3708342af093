// Writes a function of TOSA ops as a flatbuffer.

#include "dialects/graph/Constants.h"
#include "lib/targets/npu/Tosa.h"
#include "lib/targets/npu/Tosa_generated.h"

#include "llvm/ADT/StringSwitch.h"

namespace ingot::npu {
using file::Code;
using flatbuffers::Offset;
template <typename T>
using List = Offset<flatbuffers::Vector<T>>;

static Code codeOf(Operation *op) {
  return llvm::StringSwitch<Code>(op->getName().stripDialect())
      .Case("add", Code::Add)
      .Case("clamp", Code::Clamp)
      .Case("concat", Code::Concat)
      .Case("const", Code::Const)
      .Case("const_shape", Code::ConstShape)
      .Case("conv2d", Code::Conv2d)
      .Case("depthwise_conv2d", Code::DepthwiseConv2d)
      .Case("max_pool2d", Code::MaxPool2d)
      .Case("maximum", Code::Maximum)
      .Case("minimum", Code::Minimum)
      .Case("mul", Code::Mul)
      .Case("pad", Code::Pad)
      .Case("rescale", Code::Rescale)
      .Case("reshape", Code::Reshape)
      .Case("slice", Code::Slice)
      .Case("sub", Code::Sub)
      .Case("table", Code::Table)
      .Case("tile", Code::Tile)
      .Case("transpose", Code::Transpose)
      .Default(Code::Unknown);
}

namespace {
class Writer {
public:
  std::string write(func::FuncOp function) {
    Block &body = function.front();
    OperandRange results = body.getTerminator()->getOperands();
    for (auto [number, result] : llvm::enumerate(results))
      names[result] = "output" + std::to_string(number);
    for (BlockArgument argument : body.getArguments()) {
      names[argument] = "input" + std::to_string(argument.getArgNumber());
      declare(argument, {});
    }
    for (Operation &op : body.without_terminator())
      add(&op);

    auto inputs = namesOf(body.getArguments()), outputs = namesOf(results);
    auto block =
        file::CreateBlockDirect(out, "main", &operators, &tensors, &inputs, &outputs, &shapes);
    std::vector blocks{block};
    std::vector regions{file::CreateRegionDirect(out, "main", &blocks)};
    auto version = file::CreateVersion(out, 1, 0, 0, /*draft=*/false);
    file::FinishGraphBuffer(out, file::CreateGraphDirect(out, version, &regions));
    return {reinterpret_cast<const char *>(out.GetBufferPointer()), out.GetSize()};
  }

private:
  std::vector<Offset<flatbuffers::String>> namesOf(ValueRange values) {
    std::vector<Offset<flatbuffers::String>> strings;
    for (Value value : values)
      strings.push_back(out.CreateSharedString(names.at(value)));
    return strings;
  }

  /// The format aligns raw data to 8 bytes.
  List<uint8_t> raw(ArrayRef<char> bytes) {
    out.ForceVectorAlignment(bytes.size(), 1, 8);
    return out.CreateVector(reinterpret_cast<const uint8_t *>(bytes.data()), bytes.size());
  }

  List<int32_t> integers(ArrayRef<int64_t> numbers) {
    return out.CreateVector(std::vector<int32_t>(numbers.begin(), numbers.end()));
  }

  void declare(Value value, ElementsAttr contents) {
    SmallVector<char> storage;
    List<uint8_t> data = contents ? raw(graph::getBytes(contents, storage)) : 0;
    auto name = namesOf(value).front();
    auto type = dyn_cast<RankedTensorType>(value.getType());
    if (!type)
      return shapes.push_back(file::CreateShape(out, name, contents.getNumElements(), data));
    bool isByte = type.getElementType().isInteger(8);
    tensors.push_back(
        file::CreateTensor(out, name, integers(type.getShape()),
                           isByte ? file::ElementType::Int8 : file::ElementType::Int32, data));
  }

  Offset<void> attributesOf(Operation *op) {
    constexpr auto kNans = file::NanMode::Propagate;
    auto list = [&](StringRef name) {
      return integers(op->getAttrOfType<DenseI64ArrayAttr>(name));
    };
    auto number = [&](StringRef name) { return op->getAttrOfType<IntegerAttr>(name).getInt(); };
    switch (codeOf(op)) {
    case Code::Conv2d:
    case Code::DepthwiseConv2d: {
      auto pad = list("pad"), stride = list("stride"), dilation = list("dilation");
      return file::CreateConv(out, pad, stride, dilation, false, file::ElementType::Int32).Union();
    }
    case Code::MaxPool2d: {
      auto kernel = list("kernel"), stride = list("stride"), pad = list("pad");
      return file::CreateMaxPool(out, kernel, stride, pad, kNans).Union();
    }
    case Code::Clamp: {
      auto least = raw(char(number("min_val"))), most = raw(char(number("max_val")));
      return file::CreateClamp(out, least, most, kNans).Union();
    }
    case Code::Maximum:
    case Code::Minimum:
      return file::CreateExtremum(out, kNans).Union();
    case Code::Concat:
      return file::CreateConcat(out, int32_t(number("axis"))).Union();
    case Code::Transpose: {
      ArrayRef<int32_t> order = op->getAttrOfType<DenseI32ArrayAttr>("perms");
      return file::CreateTranspose(out, out.CreateVector(order.data(), order.size())).Union();
    }
    case Code::Rescale:
      return file::CreateRescale(out, /*scale32=*/true, file::Rounding::Single,
                                 op->getAttrOfType<BoolAttr>("per_channel").getValue())
          .Union();
    default:
      return file::CreateEmpty(out).Union();
    }
  }

  void add(Operation *op) {
    Value result = op->getResult(0);
    names.try_emplace(result, (op->getName().stripDialect() + Twine(operators.size())).str());
    declare(result, op->getAttrOfType<DenseElementsAttr>("values"));
    auto inputs = namesOf(op->getOperands()), outputs = namesOf(result);
    operators.push_back(file::CreateOperatorDirect(out, codeOf(op), file::Attributes(codeOf(op)),
                                                   attributesOf(op), &inputs, &outputs));
  }

  flatbuffers::FlatBufferBuilder out;
  DenseMap<Value, std::string> names;
  std::vector<Offset<file::Operator>> operators;
  std::vector<Offset<file::Tensor>> tensors;
  std::vector<Offset<file::Shape>> shapes;
};
} // namespace

std::string serializeTosa(func::FuncOp function) { return Writer().write(function); }

} // namespace ingot::npu
