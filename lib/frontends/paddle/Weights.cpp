// Pairs the parameters of a program with their records.
//
// Records have no names. They lie in the order of the names sorted as plain strings, so only their
// types and their number can show that a file belongs to another program.

#include "dialects/graph/Constants.h"
#include "lib/frontends/Confinement.h"
#include "lib/frontends/Limits.h"
#include "lib/frontends/checkpoint/PaddleRecord.h"
#include "lib/frontends/checkpoint/Parameters.h"
#include "lib/frontends/paddle/Files.h"
#include "lib/support/Contents.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace ingot::frontends::paddle {
namespace fs = llvm::sys::fs;
namespace path = llvm::sys::path;
using checkpoint::Parameter;

static void collectReads(const Body &body, llvm::StringSet<> &values) {
  values.insert_range(body.yielded);
  for (const Op &op : body.ops) {
    for (const Slot &slot : op.inputs)
      values.insert_range(slot.values);
    for (const Body &inner : op.bodies)
      collectReads(inner, values);
  }
}

/// A copy of a layer, which exporters often make, has parameters such as "w_0_deepcopy_12".
static void addOriginalNames(MutableArrayRef<Parameter> parameters) {
  auto originalOf = [](const Parameter &p) {
    return StringRef(p.names[0]).split("_deepcopy_").first.str();
  };
  llvm::StringMap<int64_t> counts;
  for (const Parameter &parameter : parameters)
    ++counts[originalOf(parameter)];
  for (Parameter &parameter : parameters)
    if (std::string name = originalOf(parameter); name != parameter.names[0] && counts[name] == 1)
      parameter.names.push_back(name);
}

/// In the order of their records.
static FailureOr<SmallVector<Parameter, 0>> listParameters(Location file, const Program &program) {
  llvm::StringSet<> read;
  collectReads(program.main, read);
  for (const Port &output : program.outputs)
    read.insert(output.value);

  std::map<std::string, Parameter> sorted;
  for (const Port &port : program.parameters) {
    if (!port.isStored)
      continue;
    Recorded type = recordedType(program, port.value);
    Parameter own{.names = {port.name},
                  .element = checkpoint::paddleElement(file.getContext(), type.dtype),
                  .isUsed = read.contains(port.value)};
    if (type.dims)
      own.shape.assign(type.dims->begin(), type.dims->end());
    bool isDense =
        type.dims && own.element && llvm::all_of(own.shape, [](int64_t n) { return n >= 0; });
    if (own.isUsed && (!isDense || findExcess(Shape(ArrayRef(own.shape)), own.element)))
      return emitError(file) << "the parameter '" << port.name
                             << "' is not a dense tensor of a supported type and a fixed shape";
    if (auto [known, isNew] = sorted.try_emplace(port.name, own); !isNew && own.isUsed)
      known->second = own;
  }
  auto parameters = llvm::to_vector_of<Parameter, 0>(llvm::make_second_range(sorted));
  addOriginalNames(parameters);
  return parameters;
}

static std::string besides(StringRef program, StringRef name) {
  SmallString<128> result(path::parent_path(program));
  path::append(result, name);
  return result.str().str();
}

/// The name that Paddle 2 and 3 or Paddle 1 gave the file with all records.
static std::string findRecords(StringRef program) {
  std::string usual = (path::stem(program) + ".pdiparams").str();
  for (StringRef old : {"__params__", "params"})
    if (!fs::exists(besides(program, usual)) && fs::is_regular_file(besides(program, old)))
      return old.str();
  return usual;
}

static std::string describe(Type element, ArrayRef<int64_t> shape) {
  return (element ? graph::elementName(element) : "another type ") + toString(Shape(shape));
}

/// Reads a file that holds exactly `parameters`, and fills the places of `values` that are null.
static LogicalResult readRecords(FileLineColLoc program, StringRef name,
                                 ArrayRef<Parameter> parameters,
                                 MutableArrayRef<ElementsAttr> values) {
  llvm::Expected<std::shared_ptr<MappedFile>> file = openBeside(program.getFilename(), name);
  if (!file)
    return emitError(program) << "cannot read the parameters from '"
                              << besides(program.getFilename(), name)
                              << "': " << llvm::toString(file.takeError());
  auto refuse = [&] { return emitError(program) << "'" << name << "' "; };
  StringRef rest = (*file)->bytes();
  if (std::optional<std::string_view> standIn = support::describeStandIn(rest))
    return refuse() << "is " << StringRef(*standIn);
  for (auto [index, parameter, value] : llvm::enumerate(parameters, values)) {
    if (rest.empty())
      return refuse() << "has " << index << " records, but the program has " << parameters.size()
                      << " parameters; it is truncated, or belongs to another program";
    llvm::Expected<checkpoint::PaddleRecord> record =
        checkpoint::readPaddleRecord(program.getContext(), rest);
    if (!record)
      return refuse() << "cannot be read: the record of '" << parameter.names[0] << "' "
                      << llvm::toString(record.takeError())
                      << (index == 0 ? "; if the file is encrypted, decrypt it first" : "");
    // Such as the state of a dropout, whose size no program knows.
    bool holdsNothing = !parameter.isUsed && (record->bytes.empty() || parameter.shape.empty());
    if (!holdsNothing && (record->element != parameter.element || record->shape != parameter.shape))
      return refuse() << "belongs to another program: the parameter '" << parameter.names[0]
                      << "' is " << describe(parameter.element, parameter.shape)
                      << ", but its record is " << describe(record->element, record->shape);
    if (parameter.isUsed && !value)
      value = graph::makeElements(
          graph::TensorType::get(Shape(ArrayRef(record->shape)), record->element),
          (*file)->share(record->bytes), parameter.names[0]);
  }
  if (!rest.empty())
    return refuse() << "belongs to another program: " << rest.size()
                    << " bytes follow the records of all " << parameters.size() << " parameters";
  return success();
}

FailureOr<llvm::StringMap<ElementsAttr>> loadWeights(FileLineColLoc file, const Program &program,
                                                     const WeightsOptions &options) {
  FailureOr<SmallVector<Parameter, 0>> parameters = listParameters(file, program);
  if (failed(parameters))
    return failure();
  StringRef name = file.getFilename();
  std::string records = findRecords(name);
  bool areJoined = fs::exists(besides(name, records));
  // Paddle 1 wrote a file for each. A name that is a path is not even looked for here.
  bool areSeparate = !areJoined && llvm::any_of(*parameters, [&](const Parameter &p) {
    return !StringRef(p.names[0]).contains('/') && fs::is_regular_file(besides(name, p.names[0]));
  });
  bool hasOwn = areJoined || areSeparate;
  for (Parameter &parameter : *parameters)
    parameter.hasOwnValue = hasOwn;

  FailureOr<SmallVector<ElementsAttr>> values =
      checkpoint::loadParameters(file, options, *parameters);
  if (failed(values))
    return failure();
  bool lacksSome = llvm::any_of(llvm::zip_equal(*parameters, *values), [](const auto &pair) {
    return std::get<0>(pair).isUsed && !std::get<1>(pair);
  });
  if (lacksSome && !hasOwn)
    return emitError(file) << "the program's parameters are missing: there is no '"
                           << besides(name, records)
                           << "'; put it there, or give a checkpoint with --weights";
  if (lacksSome && !areSeparate && failed(readRecords(file, records, *parameters, *values)))
    return failure();

  llvm::StringMap<ElementsAttr> weights;
  for (auto [parameter, value] : llvm::zip_equal(*parameters, *values)) {
    if (lacksSome && areSeparate && failed(readRecords(file, parameter.names[0], parameter, value)))
      return failure();
    weights[parameter.names[0]] = parameter.isUsed ? value : nullptr;
  }
  return weights;
}

} // namespace ingot::frontends::paddle
