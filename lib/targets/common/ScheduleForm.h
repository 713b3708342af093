// A target's schedule as an attribute: the name of a generator, and the numbers that are not zero.

#ifndef INGOT_LIB_TARGETS_COMMON_SCHEDULEFORM_H
#define INGOT_LIB_TARGETS_COMMON_SCHEDULEFORM_H

#include "dialects/graph/Dim.h"

#include "mlir/IR/Builders.h"

namespace ingot::codegen {

template <typename Schedule>
struct ScheduleForm {
  /// In the order of the enumeration that `Schedule::generator` has.
  ArrayRef<StringLiteral> generators;
  ArrayRef<std::pair<StringLiteral, int64_t Schedule::*>> fields;

  DictionaryAttr write(const Schedule &schedule, MLIRContext *context) const {
    mlir::Builder builder(context);
    NamedAttrList entries;
    entries.append("generator", builder.getStringAttr(generators[size_t(schedule.generator)]));
    for (auto [name, field] : fields)
      if (schedule.*field)
        entries.append(name, builder.getI64IntegerAttr(schedule.*field));
    return entries.getDictionary(context);
  }

  std::optional<Schedule> read(DictionaryAttr attribute) const {
    auto name = attribute ? attribute.getAs<StringAttr>("generator") : nullptr;
    const auto *found = llvm::find(generators, name ? name.getValue() : "");
    if (found == generators.end())
      return std::nullopt;
    Schedule schedule{decltype(Schedule::generator)(found - generators.begin())};
    for (auto [key, field] : fields)
      if (auto value = attribute.getAs<IntegerAttr>(key))
        schedule.*field = value.getInt();
    return schedule;
  }
};

} // namespace ingot::codegen

#endif // INGOT_LIB_TARGETS_COMMON_SCHEDULEFORM_H
