// Looks each array's name up in the signature, and then among the ops' origins.

#include "tools/ingot/verify/Expected.h"
#include "dialects/graph/Locations.h"
#include "dialects/graph/Signature.h"
#include "tools/ingot/verify/Rewrites.h"

#include "absl/strings/str_join.h"

namespace ingot::cli::verify {
using namespace graph;

static bool mayHaveShape(Value value, std::span<const int64_t> shape) {
  return llvm::equal(shapeOf(value), shape, [](const Dim &extent, int64_t size) {
    return extent.asConstant().value_or(size) == size;
  });
}

/// Where no value has the shape, any serves to show that.
static Value findInner(func::FuncOp function, StringRef name, std::span<const int64_t> shape) {
  Value ofNode, ofModule;
  for (Operation &op : function.front()) {
    Origin origin = Origin::of(op.getLoc());
    StringRef path = origin.modulePath;
    bool isInside = path.consume_front(name) && (path.empty() || path.starts_with("."));
    if (isa<ConstantOp>(op) || (origin.node != name && !isInside))
      continue;
    Value &found = origin.node == name ? ofNode : ofModule;
    for (Value result : op.getResults())
      if (!found || mayHaveShape(result, shape) || !mayHaveShape(found, shape))
        found = result;
  }
  return ofNode ? ofNode : ofModule;
}

absl::StatusOr<Expected> Expected::match(const Arrays &arrays, ModuleOp model) {
  SmallVector<Signature::Port> ports = Signature(functionOf(model)).outputs;
  Expected expected{std::vector<const Array *>(ports.size())};
  llvm::StringMap<size_t> numbers;
  for (size_t number = 0; number < ports.size(); ++number)
    numbers["arr_" + std::to_string(number)] = number;
  std::vector<std::string> names;
  for (const Signature::Port &port : ports) {
    numbers[port.name] = names.size();
    names.push_back("'" + port.name + "'");
  }

  absl::Status status = arrays.empty() ? failure("--expected holds no array") : absl::OkStatus();
  for (const auto &[name, array] : arrays)
    if (auto number = numbers.find(name); number != numbers.end())
      expected.outputs[number->second] = &array;
    else if (Value value =
                 name.empty() ? Value() : findInner(functionOf(model), name, array.view().shape))
      expected.inner.push_back({value, &array});
    else
      accumulate(status, failure("--expected has an array '", name,
                                 "', but no output, node or module has that name; the outputs are ",
                                 absl::StrJoin(names, ", ")));
  INGOT_RETURN_IF_ERROR(status);
  llvm::sort(expected.inner, [](const Inner &a, const Inner &b) {
    return a.value.getDefiningOp()->isBeforeInBlock(b.value.getDefiningOp());
  });
  return expected;
}

} // namespace ingot::cli::verify
