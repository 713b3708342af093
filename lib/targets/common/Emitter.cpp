// Emits indices, loops and memory accesses.

#include "lib/targets/common/Emitter.h"
#include "lib/targets/common/Numbers.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace ingot::codegen {
using Kind = Dim::Atom::Kind;

void loadEmitterDialects(MLIRContext &context) {
  context.loadDialect<arith::ArithDialect, cf::ControlFlowDialect, LLVM::LLVMDialect,
                      math::MathDialect, scf::SCFDialect, vector::VectorDialect>();
}

//===----------------------------------------------------------------------===//
// Indices
//===----------------------------------------------------------------------===//

void Emitter::bindSymbol(StringRef name, Value value) { computed[Dim::symbol(name)] = value; }

Dim Emitter::variable(Value value, std::optional<Dim> extent) {
  Dim dim = Dim::variable(variables++, std::move(extent));
  computed[dim] = value;
  return dim;
}

/// No step in computing `dim` has a larger magnitude. Infinite where a symbol has a say.
static double magnitude(const Dim &dim) {
  double sum = std::abs(double(dim.constant()));
  for (const Dim::Term &term : dim.terms()) {
    double factor = std::abs(double(term.coefficient));
    for (const Dim::AtomRef &atom : term.atoms) {
      double bound = atom->extent ? magnitude(*atom->extent) : HUGE_VAL;
      if (!atom->isLeaf())
        bound = std::max(magnitude(atom->lhs), magnitude(atom->rhs));
      if (atom->kind == Kind::FloorDiv && atom->rhs.isConstant() && bound < INT32_MAX)
        bound = std::ceil(bound / double(atom->rhs.constant()));
      factor *= std::max(bound, 1.0);
    }
    sum += factor;
  }
  return sum;
}

Type Emitter::indexType(ArrayRef<Dim> dims) const {
  auto fits = [](const Dim &dim) { return magnitude(dim) < INT32_MAX; };
  return traits.narrowsIndices && llvm::all_of(dims, fits) ? builder.getI32Type() : i64();
}

Value Emitter::resize(Value index, Type type) {
  if (index.getType() == type)
    return index;
  return type == i64() ? Value(create<arith::ExtSIOp>(type, index))
                       : create<arith::TruncIOp>(type, index);
}

Dim Emitter::pin(const Dim &dim, std::optional<Dim> extent) {
  if (!extent && indexType(dim) != i64())
    extent = int64_t(magnitude(dim)) + 1;
  return dim.isConstant() ? dim : variable(value(dim), std::move(extent));
}

Shape Emitter::pinAxes(const Dim &position, ArrayRef<Dim> shape) {
  Shape index = delinearize(position, shape);
  for (auto [i, extent] : llvm::zip_equal(index, shape))
    i = pin(i, extent);
  return index;
}

Dim Emitter::lane(int64_t width) {
  if (width == 1)
    return 0;
  return lanes.try_emplace(width, Dim::variable(variables++, width)).first->second;
}

int64_t Emitter::widthOf(ArrayRef<Dim> index) const {
  for (const auto &[width, lane] : lanes)
    if (llvm::any_of(index, [&](const Dim &dim) { return dim.dependsOn(lane); }))
      return width;
  return 1;
}

Shape Emitter::atLane(ArrayRef<Dim> index, const Dim &which) {
  Dim variable = lane(widthOf(index));
  return llvm::map_to_vector<4>(index, [&](const Dim &d) { return d.substitute(variable, which); });
}

std::optional<SmallVector<int64_t>> Emitter::laneOffsets(const Dim &dim) {
  Dim first = atLane(dim, 0)[0];
  SmallVector<int64_t> offsets;
  for (int64_t i = 0; i < widthOf(dim); ++i) {
    Dim offset = atLane(dim, i)[0] - first;
    if (!offset.isConstant())
      return std::nullopt;
    offsets.push_back(offset.constant());
  }
  return offsets;
}

Value Emitter::atomValue(const Dim::AtomRef &atom, Type type) {
  Value &known = computed[Dim::of(atom)];
  if (atom->isLeaf() || (known && isVisible(known)))
    return resize(known, type);
  Value lhs = compute(atom->lhs, type);
  if (atom->kind != Kind::FloorDiv)
    return known = atom->kind == Kind::Min ? binary<arith::MinSIOp>(lhs, compute(atom->rhs, type))
                                           : binary<arith::MaxSIOp>(lhs, compute(atom->rhs, type));
  // The extent of an empty tensor must not trap as a divisor.
  Value rhs = compute(maxOf(atom->rhs, 1), type);
  return known = atom->lhs.isProvablyNonNegative() ? binary<arith::DivUIOp>(lhs, rhs)
                                                   : binary<arith::FloorDivSIOp>(lhs, rhs);
}

Value Emitter::compute(const Dim &dim, Type type) {
  if (dim.isConstant())
    return integer(dim.constant(), type);
  // The constant comes last, where it folds into an addressing mode.
  if (dim.constant() != 0)
    return add(compute(dim - dim.constant(), type), integer(dim.constant(), type));
  if (auto known = computed.find(dim); known != computed.end() && isVisible(known->second))
    return resize(known->second, type);
  Type own = type == i64() ? indexType(dim) : type;
  Value sum;
  for (const Dim::Term &term : dim.terms()) {
    Value factor = term.coefficient == 1 ? Value() : integer(term.coefficient, own);
    for (const Dim::AtomRef &atom : term.atoms)
      factor = factor ? mul(factor, atomValue(atom, own)) : atomValue(atom, own);
    sum = sum ? add(sum, factor) : factor;
  }
  return resize(computed[dim] = sum, type);
}

Value Emitter::value(const Dim &dim) {
  if (int64_t width = widthOf(dim); width > 1) {
    auto type = VectorType::get({width}, i64());
    auto steps = DenseIntElementsAttr::get(type, llvm::to_vector(llvm::seq<int64_t>(width)));
    if (std::optional<Dim> stride = dim.strideOf(lane(width)))
      return add(mul(constant(steps), value(*stride)), value(atLane(dim, 0)[0]));
    return perLane(dim, i64(), [&](Shape scalar) { return value(scalar[0]); });
  }
  return compute(dim, i64());
}

Value Emitter::isInside(ArrayRef<Dim> index, ArrayRef<Dim> extents) {
  Value inside;
  for (auto [i, extent] : llvm::zip_equal(index, extents))
    if (!i.isProvablyNonNegative() || !provablyLess(i, extent)) {
      Type type = indexType({i, extent});
      Value place = compute(i, type);
      inside = both(inside, compare(arith::CmpIPredicate::ult, place, compute(extent, type)));
    }
  return inside;
}

//===----------------------------------------------------------------------===//
// Control flow
//===----------------------------------------------------------------------===//

bool Emitter::isVisible(Value value) const {
  return value.getParentRegion()->isAncestor(builder.getInsertionBlock()->getParent());
}

Values Emitter::emitFor(Value begin, Value end, const Dim &total, const Values &carried,
                        function_ref<Values(Dim, Values)> body) {
  auto op = create<scf::ForOp>(begin, end, integer(1, end.getType()), carried,
                               [](OpBuilder &, Location, Value, ValueRange) {});
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToEnd(op.getBody());
  create<scf::YieldOp>(body(variable(op.getInductionVar(), total), Values(op.getRegionIterArgs())));
  return op.getResults();
}

Values Emitter::loop(const Dim &count, Values carried, function_ref<Values(Dim, Values)> body) {
  if (count == 0)
    return carried;
  if (count == 1)
    return body(0, carried);
  Type type = indexType(count);
  Value begin = integer(0, type);
  return emitFor(begin, compute(count, type), count, carried, body);
}

void Emitter::loop(const Dim &count, function_ref<void(Dim)> body) {
  loop(count, {}, [&](const Dim &i, const Values &none) { return body(i), none; });
}

void Emitter::loop(Value begin, Value end, const Dim &total, function_ref<void(Dim)> body) {
  emitFor(begin, end, total, {}, [&](const Dim &i, const Values &none) { return body(i), none; });
}

Values Emitter::nest(ArrayRef<Dim> shape, Values carried,
                     function_ref<Values(Shape, Values)> body) {
  if (shape.empty())
    return body({}, carried);
  return nest(shape.drop_back(), std::move(carried), [&](const Shape &outer, Values values) {
    return loop(shape.back(), std::move(values), [&](const Dim &i, Values inner) {
      Shape index = outer;
      index.push_back(i);
      return body(index, std::move(inner));
    });
  });
}

void Emitter::forEachWidth(const Dim &length, ArrayRef<int64_t> widths,
                           function_ref<void(const Span &)> visit) {
  Dim done = 0;
  for (int64_t width : widths) {
    Dim count = floorDiv(length - done, width);
    if (count != 0)
      visit({done, count, width});
    done = done + count * width;
  }
}

void Emitter::vectors(const Dim &length, ArrayRef<int64_t> widths, function_ref<void(Dim)> body) {
  forEachWidth(length, widths, [&](const Span &span) {
    loop(span.count, [&](const Dim &i) { body(indexIn(span, i)); });
  });
}

void Emitter::when(Value condition, function_ref<void()> body) {
  if (!condition)
    return body();
  auto op = create<scf::IfOp>(condition, /*withElseRegion=*/false);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPoint(op.thenYield());
  body();
}

Values Emitter::choose(Value condition, function_ref<Values()> ifTrue,
                       function_ref<Values()> ifFalse) {
  if (!condition)
    return ifTrue();
  // The results' types are known only once both branches exist, so they are built in a draft.
  auto draft = create<scf::IfOp>(TypeRange(), condition, /*addThenBlock=*/true,
                                 /*addElseBlock=*/true);
  builder.setInsertionPointToEnd(draft.thenBlock());
  Values first = ifTrue();
  builder.setInsertionPointToEnd(draft.elseBlock());
  Values second = ifFalse();
  auto yield = [&](Block *block, Values &own, const Values &other) {
    builder.setInsertionPointToEnd(block);
    for (auto [value, peer] : llvm::zip_equal(own, other))
      value = splat(value, widthOf(peer));
    create<scf::YieldOp>(own);
  };
  yield(draft.thenBlock(), first, second);
  yield(draft.elseBlock(), second, first);

  builder.setInsertionPointAfter(draft);
  auto op = create<scf::IfOp>(ValueRange(first).getTypes(), condition, /*addThenBlock=*/false,
                              /*addElseBlock=*/false);
  op.getThenRegion().takeBody(draft.getThenRegion());
  op.getElseRegion().takeBody(draft.getElseRegion());
  draft.erase();
  return op.getResults();
}

Value Emitter::perLane(ArrayRef<Dim> index, Type type, function_ref<Value(Shape)> scalar) {
  int64_t width = widthOf(index);
  Value empty = constant(builder.getZeroAttr(VectorType::get({width}, type)));
  return loop(width, {empty}, [&](const Dim &i, Values vector) -> Values {
    return {create<LLVM::InsertElementOp>(vector[0], scalar(atLane(index, i)), value(i))};
  })[0];
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

Type Emitter::pointerType() const { return LLVM::LLVMPointerType::get(builder.getContext()); }

Buffer Emitter::advance(Buffer buffer, const Dim &position) {
  if (position == 0)
    return buffer;
  buffer.address = create<LLVM::GEPOp>(buffer.address.getType(), storageType(buffer.element),
                                       buffer.address, ValueRange(value(position)));
  uint64_t multiples = position.constant();
  for (const Dim::Term &term : position.terms())
    multiples |= uint64_t(term.coefficient);
  buffer.alignment = llvm::MinAlign(
      buffer.alignment, multiples * (storageType(buffer.element).getIntOrFloatBitWidth() / 8));
  return buffer;
}

/// Loads the runs of neighbours among `offsets`, if they are all of one length. Otherwise null.
Value Emitter::loadRuns(Buffer first, ArrayRef<int64_t> offsets) {
  auto sorted = llvm::to_vector(offsets);
  llvm::sort(sorted);
  sorted.erase(llvm::unique(sorted), sorted.end());
  int64_t count = sorted.size(), length = 1;
  while (length < count && sorted[length] == sorted[0] + length)
    ++length;
  auto continuesRun = [&](int64_t i) { return i % length == 0 || sorted[i] == sorted[i - 1] + 1; };
  if (length == 1 || count % length != 0 || !llvm::all_of(llvm::seq(count), continuesRun))
    return {};

  // A short run is one integer, which machines insert into a vector as they load it.
  Type scalar = storageType(first.element), run = VectorType::get({length}, scalar);
  uint64_t bits = length * scalar.getIntOrFloatBitWidth();
  bool isShort = bits <= 64 && llvm::isPowerOf2_64(bits);
  Values runs;
  for (int64_t i = 0; i < count; i += length) {
    Buffer place = advance(first, sorted[i]);
    runs.push_back(create<LLVM::LoadOp>(isShort ? builder.getIntegerType(bits) : run, place.address,
                                        place.alignment));
  }
  if (isShort)
    runs = {create<LLVM::BitcastOp>(VectorType::get({count}, scalar), vectorOf(runs))};
  return join(runs, llvm::map_to_vector(offsets, [&](int64_t offset) -> int64_t {
                return llvm::lower_bound(sorted, offset) - sorted.begin();
              }));
}

Value Emitter::load(Buffer buffer, const Dim &position) {
  int64_t width = widthOf(position);
  Type scalar = storageType(buffer.element);
  Type type = width == 1 ? scalar : VectorType::get({width}, scalar);
  auto loadLane = [&](Type what, int64_t which) -> Value {
    Buffer place = advance(buffer, atLane(position, which)[0]);
    return create<LLVM::LoadOp>(what, place.address, place.alignment);
  };
  if (width == 1 || position.strideOf(lane(width)) == Dim(1))
    return fromStorage(*this, loadLane(type, 0), buffer.element);
  if (auto offsets = position.strideOf(lane(width)) ? std::nullopt : laneOffsets(position))
    if (Value runs = loadRuns(advance(buffer, atLane(position, 0)[0]), *offsets))
      return fromStorage(*this, runs, buffer.element);
  auto parts =
      llvm::map_to_vector(llvm::seq(width), [&](int64_t i) { return loadLane(scalar, i); });
  return fromStorage(*this, vectorOf(parts), buffer.element);
}

Value Emitter::loadRepeated(Buffer buffer, const Dim &position, int64_t width) {
  // Repeating comes first, because machines can do it as part of the load.
  Value stored =
      create<LLVM::LoadOp>(storageType(buffer.element), advance(buffer, position).address, 1);
  return fromStorage(*this, splat(stored, width), buffer.element);
}

void Emitter::store(Buffer buffer, const Dim &position, Value value) {
  int64_t width = widthOf(position);
  Value stored = splat(toStorage(*this, value, buffer.element), width);
  auto storeLane = [&](Value what, int64_t which) {
    Buffer place = advance(buffer, atLane(position, which)[0]);
    create<LLVM::StoreOp>(what, place.address, place.alignment);
  };
  if (width == 1 || position.strideOf(lane(width)) == Dim(1))
    return storeLane(stored, 0);
  for (int64_t i = 0; i < width; ++i)
    storeLane(create<vector::ExtractOp>(stored, i), i);
}

void Emitter::prefetch(Buffer buffer, const Dim &position) {
  constexpr uint32_t kRead = 0, kSecondLevel = 2, kData = 1;
  create<LLVM::Prefetch>(advance(buffer, position).address, kRead, kSecondLevel, kData);
}

Value Emitter::loadWord(Value words, int64_t index, Type type) {
  return create<LLVM::LoadOp>(type, advance({words, i64()}, index).address);
}

void Emitter::storeWord(Value words, int64_t index, Value value) {
  create<LLVM::StoreOp>(value, advance({words, i64()}, index).address);
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

Value Emitter::number(double value, Value like) {
  Type type = getElementTypeOrSelf(like);
  return isa<FloatType>(type) ? constant(builder.getFloatAttr(type, value))
                              : integer(int64_t(value), type);
}

int64_t Emitter::widthOf(Value value) {
  auto vector = dyn_cast<VectorType>(value.getType());
  return vector ? vector.getNumElements() : 1;
}

Type Emitter::shapedLike(Type element, Value like) {
  return widthOf(like) == 1 ? element : VectorType::get({widthOf(like)}, element);
}

Value Emitter::splat(Value value, int64_t width) {
  if (width == 1 || widthOf(value) > 1)
    return value;
  return create<vector::BroadcastOp>(VectorType::get({width}, value.getType()), value);
}

Value Emitter::vectorOf(ArrayRef<Value> scalars) {
  if (scalars.size() == 1)
    return scalars[0];
  auto type = VectorType::get({int64_t(scalars.size())}, scalars[0].getType());
  return create<vector::FromElementsOp>(type, scalars);
}

Values Emitter::lanesOf(Value value) {
  if (widthOf(value) == 1)
    return {value};
  return llvm::map_to_vector(llvm::seq(widthOf(value)), [&](int64_t i) -> Value {
    return create<vector::ExtractOp>(value, i);
  });
}

Value Emitter::join(Values vectors, ArrayRef<int64_t> order) {
  auto all = llvm::to_vector(llvm::seq<int64_t>(vectors.size() * widthOf(vectors[0])));
  // A shuffle takes two vectors of one width.
  vectors.resize(llvm::PowerOf2Ceil(vectors.size()), vectors[0]);
  for (; vectors.size() > 1; vectors.truncate(vectors.size() / 2))
    for (size_t i = 0; i < vectors.size(); i += 2)
      vectors[i / 2] = create<vector::ShuffleOp>(
          vectors[i], vectors[i + 1], llvm::to_vector(llvm::seq(2 * widthOf(vectors[i]))));
  return create<vector::ShuffleOp>(vectors[0], vectors[0], order.empty() ? ArrayRef(all) : order);
}

Values Emitter::transpose(Values vectors) {
  // Each round moves one bit of a lane's number to the vector's, and one the other way.
  int64_t width = vectors.size(), half = width / 2;
  for (int64_t done = 1; done < width; done *= 2) {
    Values next;
    for (int64_t i = 0; i < width; ++i) {
      auto order = llvm::map_to_vector(llvm::seq(width), [&](int64_t lane) {
        return i % 2 * half + lane / 2 + lane % 2 * width;
      });
      next.push_back(create<vector::ShuffleOp>(vectors[i / 2], vectors[i / 2 + half], order));
    }
    vectors = next;
  }
  return vectors;
}

Values Emitter::toOneWidth(Values operands) {
  int64_t width = 1;
  for (Value operand : operands)
    width = std::max(width, widthOf(operand));
  for (Value &operand : operands)
    operand = splat(operand, width);
  return operands;
}

Value Emitter::fma(Value a, Value b, Value c) {
  if (!isa<FloatType>(getElementTypeOrSelf(a)))
    return add(mul(a, b), c);
  Values operands = toOneWidth({a, b, c});
  return create<LLVM::FMulAddOp>(operands[0], operands[1], operands[2]);
}

Value Emitter::compare(arith::CmpFPredicate predicate, Value a, Value b) {
  Values operands = toOneWidth({a, b});
  return create<arith::CmpFOp>(predicate, operands[0], operands[1]);
}

Value Emitter::compare(arith::CmpIPredicate predicate, Value a, Value b) {
  Values operands = toOneWidth({a, b});
  return create<arith::CmpIOp>(predicate, operands[0], operands[1]);
}

Value Emitter::select(Value condition, Value a, Value b) {
  if (!condition)
    return a;
  Values operands = toOneWidth({splat(a, widthOf(condition)), b});
  return create<arith::SelectOp>(condition, operands[0], operands[1]);
}

Value Emitter::both(Value a, Value b) {
  if (!a || !b)
    return a ? a : b;
  return binary<arith::AndIOp>(a, b);
}

} // namespace ingot::codegen
