// Declares a program's weights to the checkpoint, with all the names of one that is tied.

#include "lib/frontends/torch/Weights.h"
#include "lib/frontends/Limits.h"
#include "lib/frontends/checkpoint/Parameters.h"

namespace ingot::frontends::torch {

/// "a.b" for "a.b.weight".
static StringRef ownerOf(StringRef name) {
  return name.contains('.') ? name.rsplit('.').first : "";
}

/// The graph reads a tied weight by just one of its names. So a module that reads another's
/// parameter, and never its own of the same type, has the two tied.
void separateEmptyWeights(Program &program) {
  llvm::StringMap<StringRef> parameterOf;
  llvm::StringMap<SmallVector<StringRef, 2>> unreadIn;
  for (auto &[name, weight] : program.weights)
    if (weight.isEmpty)
      weight.entry = name;
  for (auto [role, input] : llvm::zip_equal(program.inputs, program.graph.inputs)) {
    auto found = program.weights.find(role.target);
    if (role.kind != "parameter" || found == program.weights.end() || !found->second.isEmpty)
      continue;
    if (program.graph.used.contains(input.text))
      parameterOf[input.text] = role.target;
    else
      unreadIn[ownerOf(role.target)].push_back(role.target);
  }

  for (const Call &call : program.graph.calls) {
    auto unread = unreadIn.find(call.modulePath());
    if (unread == unreadIn.end() || call.moduleStack.empty())
      continue;
    for (const auto &[key, argument] : call.arguments) {
      StringRef read = argument.isNamed() ? parameterOf.lookup(argument.text) : "";
      if (read.empty() || ownerOf(read) == call.modulePath())
        continue;
      for (StringRef name : unread->second)
        if (StoredTensor &own = program.weights[name]; own.meta == program.weights[read].meta)
          own.entry = read;
    }
  }
}

/// The element type stays null for a weight that no constant can stand for, which the importer
/// reports if it is used.
static checkpoint::Parameter declare(MLIRContext *context, const StoredTensor &weight) {
  checkpoint::Parameter parameter{
      .isUsed = false, .isSaved = false, .hasOwnValue = !weight.isEmpty};
  Type element = convertDtype(context, weight.meta.dtype);
  if (weight.isPickled || !element || !findSpan(weight.meta))
    return parameter;
  for (const Size &size : weight.meta.sizes)
    parameter.shape.push_back(*size.example);
  if (!findExcess(Shape(parameter.shape.begin(), parameter.shape.end()), element))
    parameter.element = element;
  return parameter;
}

/// An archive does not record that a tensor which no state dict holds is a view of one that it does
/// hold, as `self.tied = self.fc.weight.data` or a plain list of parameters makes it. It stores the
/// memory twice, just as for a copy.
static void warnOfViews(Location file, Archive &archive, const Program &program) {
  for (auto [role, input] : llvm::zip_equal(program.inputs, program.graph.inputs)) {
    auto own = program.weights.find(role.target);
    if (role.isUsers() || role.isSaved || own == program.weights.end() ||
        !program.graph.used.contains(input.text))
      continue;
    Type element = convertDtype(file.getContext(), own->second.meta.dtype);
    size_t width = element ? graph::byteWidth(element) : 1;
    StringRef bytes = archive.storageOf(own->second);
    // Tensors that repeat one number are equal by chance.
    if (bytes.starts_with(bytes.substr(width)))
      continue;
    auto twin = llvm::find_if(program.inputs, [&](const Role &other) {
      auto saved = program.weights.find(other.target);
      if (!other.isSaved || saved == program.weights.end() ||
          saved->second.entry == own->second.entry)
        return false;
      // Reading an entry checks all of it, so only those of the right size are read.
      auto span = findSpan(saved->second.meta);
      return span && size_t(span->second) == bytes.size() / width &&
             archive.storageOf(saved->second) == bytes;
    });
    if (twin != program.inputs.end())
      emitWarning(file) << "'" << role.target << "' is a view or a copy of '" << twin->target
                        << "' that no state dict holds, so it keeps its value from the export; "
                        << "if it is to follow the checkpoint, read '" << twin->target
                        << "' itself in forward";
  }
}

FailureOr<llvm::StringMap<ElementsAttr>> loadWeights(Location file, Archive &archive,
                                                     const Program &program,
                                                     const WeightsOptions &options) {
  std::vector<checkpoint::Parameter> parameters;
  // The layouts in which an entry is read, and the parameter that each is.
  llvm::StringMap<SmallVector<std::pair<const TensorMeta *, size_t>, 1>> layouts;
  for (auto [role, input] : llvm::zip_equal(program.inputs, program.graph.inputs)) {
    auto found = program.weights.find(role.target);
    if (role.isUsers() || found == program.weights.end())
      continue;
    const StoredTensor &weight = found->second;
    auto &known = layouts[weight.entry];
    auto *tied = llvm::find_if(known, [&](auto other) { return *other.first == weight.meta; });
    if (tied == known.end()) {
      tied = &known.emplace_back(&weight.meta, parameters.size());
      parameters.push_back(declare(file.getContext(), weight));
    }
    checkpoint::Parameter &parameter = parameters[tied->second];
    parameter.names.push_back(role.target.str());
    parameter.isUsed |= parameter.element && program.graph.used.contains(input.text);
    parameter.isSaved |= role.isSaved;
  }

  FailureOr<SmallVector<ElementsAttr>> values =
      checkpoint::loadParameters(file, options, parameters);
  if (failed(values))
    return failure();
  if (!options.path.empty())
    warnOfViews(file, archive, program);
  llvm::StringMap<ElementsAttr> byName;
  for (auto [parameter, value] : llvm::zip_equal(parameters, *values))
    if (value)
      for (const std::string &name : parameter.names)
        byName[name] = value;
  return byName;
}

} // namespace ingot::frontends::torch
