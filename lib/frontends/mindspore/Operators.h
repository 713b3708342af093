// The tables of supported primitives, one for each file in ops/.

#ifndef INGOT_LIB_FRONTENDS_MINDSPORE_OPERATORS_H
#define INGOT_LIB_FRONTENDS_MINDSPORE_OPERATORS_H

#include "lib/frontends/mindspore/Node.h"

namespace ingot::frontends::mindspore {

struct Operator {
  /// Separated by spaces.
  StringLiteral names;
  /// The names of its inputs in their order, separated by spaces. Each may be an attribute instead:
  /// releases from 2.3 on have moved those of most primitives to the end of their inputs.
  ///
  ///   format|data_format   goes by the first name here, and by either as an attribute
  ///   ~momentum            has no bearing on the result, or repeats another argument
  ///   *                    is all inputs, as a tuple
  StringLiteral arguments;
  Item (*import)(Node &node, graph::Builder &b);
};

ArrayRef<Operator> activationOperators();
ArrayRef<Operator> arithmeticOperators();
ArrayRef<Operator> indexingOperators();
ArrayRef<Operator> layerOperators();
ArrayRef<Operator> pythonOperators();
ArrayRef<Operator> reductionOperators();
ArrayRef<Operator> resamplingOperators();
ArrayRef<Operator> shapeOperators();
ArrayRef<Operator> sourceOperators();
ArrayRef<Operator> windowOperators();

/// Every table.
inline SmallVector<ArrayRef<Operator>> allOperators() {
  return {activationOperators(), arithmeticOperators(), indexingOperators(),   layerOperators(),
          pythonOperators(),     reductionOperators(),  resamplingOperators(), shapeOperators(),
          sourceOperators(),     windowOperators()};
}

} // namespace ingot::frontends::mindspore

#endif // INGOT_LIB_FRONTENDS_MINDSPORE_OPERATORS_H
