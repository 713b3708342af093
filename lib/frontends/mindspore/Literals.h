// Turns the types, tensors and other literals of a file into those of the importer.

#ifndef INGOT_LIB_FRONTENDS_MINDSPORE_LITERALS_H
#define INGOT_LIB_FRONTENDS_MINDSPORE_LITERALS_H

#include "lib/frontends/DataFiles.h"
#include "lib/frontends/mindspore/Item.h"
#include "lib/frontends/mindspore/Model.h"

namespace ingot::frontends::mindspore {

/// The element type for the data type of a tensor, or null if the graph dialect has none.
Type convertDataType(MLIRContext *context, int64_t dataType);
/// The same for a TypeId, the numbering in which operators take a type as an input.
Type convertTypeId(MLIRContext *context, int64_t typeId);
/// MindSpore's name for the data type of a tensor, such as "complex64".
std::string dataTypeName(int64_t dataType);

class Literals {
public:
  /// `model` names `file`.
  Literals(FileLineColLoc model, std::shared_ptr<MappedFile> file)
      : file(std::move(file)), dataFiles(model) {}

  /// Null after an error at `location`. Each tensor is loaded only once.
  ElementsAttr load(const TensorProto &tensor, StringRef name, Location location);
  Item convert(graph::Builder &b, const Attribute &literal);
  /// Gives back every page that loading touched.
  void releasePages() const;

private:
  ElementsAttr loadAfresh(const TensorProto &tensor, StringRef name, Location location);

  std::shared_ptr<MappedFile> file;
  DataFiles dataFiles;
  DenseMap<const TensorProto *, ElementsAttr> loaded;
};

} // namespace ingot::frontends::mindspore

#endif // INGOT_LIB_FRONTENDS_MINDSPORE_LITERALS_H
