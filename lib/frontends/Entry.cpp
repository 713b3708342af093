// Builds the signature of an imported model.

#include "lib/frontends/Entry.h"
#include "dialects/graph/Builder.h"

#include "llvm/ADT/StringSet.h"

namespace ingot::frontends {
using namespace graph;

Entry::Entry(OpBuilder &builder, Location location, StringRef promotion)
    : module(ModuleOp::create(location)), builder(builder), location(location) {
  (*module)->setAttr(kPromotionAttr, builder.getStringAttr(promotion));
  builder.setInsertionPointToEnd(module->getBody());
  main = func::FuncOp::create(builder, location, "main", builder.getFunctionType({}, {}));
  builder.setInsertionPointToEnd(main.addEntryBlock());
}

static DictionaryAttr nameAttribute(OpBuilder &builder, StringRef name) {
  return builder.getDictionaryAttr(builder.getNamedAttr(kNameAttr, builder.getStringAttr(name)));
}

SmallVector<Value> Entry::addInputs(ArrayRef<DeclaredInput> inputs, const Signature &signature) {
  if (signature.bounds)
    main->setAttr(kBoundsAttr, signature.bounds);
  Block &body = main.front();
  SmallVector<Value> values;
  SmallVector<DictionaryAttr> names;
  for (auto [input, type, frozen] : llvm::zip_equal(inputs, signature.types, signature.constants)) {
    if (frozen) {
      values.push_back(graph::Builder(builder, location).constant(frozen));
      continue;
    }
    values.push_back(type ? body.addArgument(type, location) : nullptr);
    if (type)
      names.push_back(nameAttribute(builder, input.name));
  }
  main.setType(builder.getFunctionType(body.getArgumentTypes(), {}));
  main.setAllArgAttrs(names);
  return values;
}

void Entry::addOutputs(ValueRange values, ArrayRef<std::string> names) {
  llvm::StringSet<> declared, given;
  declared.insert_range(names);
  SmallVector<DictionaryAttr> attributes;
  for (std::string name : names) {
    if (!given.insert(name).second) {
      name += "_" + std::to_string(attributes.size());
      while (declared.contains(name) || !given.insert(name).second)
        name += '_';
    }
    attributes.push_back(nameAttribute(builder, name));
  }
  func::ReturnOp::create(builder, location, values);
  main.setType(builder.getFunctionType(main.getArgumentTypes(), values.getTypes()));
  main.setAllResultAttrs(attributes);
}

} // namespace ingot::frontends
