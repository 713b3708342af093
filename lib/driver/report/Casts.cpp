// Compares the casts before and after a pass, and explains each new one by what reads it.

#include "lib/driver/report/Casts.h"
#include "dialects/graph/Constants.h"

#include "mlir/Pass/Pass.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace ingot::driver::report {
using namespace graph;

constexpr StringLiteral kUnify = "ingot-unify-types", kLower = "ingot-lower-precision";

/// The first op that needs the type. Views only lead to it, and a cast back is what serves the
/// others.
static Operation *findReader(Operation *op) {
  auto precedes = [](Operation *a, Operation *b) {
    if (isa<CastOp>(a) != isa<CastOp>(b))
      return isa<CastOp>(b);
    return a->getBlock() == b->getBlock() && a->isBeforeInBlock(b);
  };
  do
    op = std::ranges::min(llvm::to_vector(op->getUsers()), precedes);
  while (op->hasTrait<View>() && !op->use_empty());
  return op;
}

static std::string nameOf(Operation *op) { return op->getName().stripDialect().str(); }

static std::string explainPrecision(CastOp cast, Operation *reader) {
  std::string type = elementName(elementOf(cast));
  if (elementOf(cast).isF32())
    return isa<TensorOp>(reader)
               ? nameOf(reader) + " computes in f32, between a narrow load and a narrow store"
               : "results and carried values keep the model's own type";
  if (isa<CastOp>(reader))
    return "the value is stored once, as " + type + ", for all that read it";
  if (isa<GatherOp, AppendOp>(reader))
    return (isa<GatherOp>(reader) ? "the table" : "the cache") + (" is stored as " + type);
  return nameOf(reader) + " reads its operands as " + type;
}

namespace {
class CastWatcher : public PassInstrumentation {
public:
  explicit CastWatcher(std::vector<InsertedCast> &casts) : casts(casts) {}

  /// Neither pass erases a cast of the model's own, so no new one can take the address of one.
  void runBeforePass(Pass *pass, Operation *root) override {
    if (pass->getArgument() != kUnify && pass->getArgument() != kLower)
      return;
    earlier.clear();
    root->walk([&](CastOp cast) { earlier.insert(cast); });
    rules = root->getAttrOfType<StringAttr>(kPromotionAttr);
  }

  void runAfterPass(Pass *pass, Operation *root) override {
    bool isForPrecision = pass->getArgument() == kLower;
    if (pass->getArgument() != kUnify && !isForPrecision)
      return;
    root->walk([&](CastOp cast) {
      if (earlier.contains(cast) || cast->use_empty())
        return;
      Operation *reader = isForPrecision ? findReader(cast) : *cast->user_begin();
      casts.push_back(
          {(isa<TensorOp>(reader) ? reader : cast.getOperation())->getLoc(),
           typeOf(cast.getInput()), elementOf(cast), isForPrecision, foldsToConstant(cast),
           isForPrecision ? explainPrecision(cast, reader) : explainPromotion(cast, reader)});
    });
  }

private:
  /// "add of si64 and f32 computes in f32, by pytorch's rules"
  std::string explainPromotion(CastOp cast, Operation *reader) const {
    SmallVector<std::string> types;
    for (Value operand : llvm::cast<TensorOp>(reader).getPromotedOperands()) {
      auto added = operand.getDefiningOp<CastOp>();
      std::string type =
          elementName(elementOf(added && !earlier.contains(added) ? added.getInput() : operand));
      if (!llvm::is_contained(types, type))
        types.push_back(type);
    }
    return llvm::formatv("{0} of {1} computes in {2}, by the promotion rules of {3}",
                         nameOf(reader), llvm::join(types, " and "), elementName(elementOf(cast)),
                         rules ? rules.getValue() : "the model");
  }

  std::vector<InsertedCast> &casts;
  DenseSet<Operation *> earlier;
  StringAttr rules;
};
} // namespace

void watchCasts(PassManager &passes, std::vector<InsertedCast> &casts) {
  passes.addInstrumentation(std::make_unique<CastWatcher>(casts));
}

llvm::json::Array describeCasts(ArrayRef<InsertedCast> casts, Origins &origins) {
  llvm::json::Array list;
  for (const InsertedCast &cast : casts)
    list.push_back(llvm::json::Object{{"origin", origins.numberOf(cast.location)},
                                      {"from", text(toString(cast.from))},
                                      {"to", elementName(cast.to)},
                                      {"cause", cast.isForPrecision ? "--precision" : "promotion"},
                                      {"isOfConstant", cast.isOfConstant},
                                      {"why", cast.why}});
  return list;
}

} // namespace ingot::driver::report
