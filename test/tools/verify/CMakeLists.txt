# Copies of the compiler's own sources with one fault each. A test preloads one of these libraries,
# whose functions then take the place of the sound ones.

ingot_add_dynamic_compiler(ingot-dynamic)

function(ingot_plant_fault name source right wrong)
  set(original ${PROJECT_SOURCE_DIR}/${source})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${original})
  file(READ ${original} text)
  string(FIND "${text}" "${right}" place)
  if(place EQUAL -1)
    message(FATAL_ERROR "${source} no longer holds '${right}'; plant the fault '${name}' anew")
  endif()
  string(REPLACE "${right}" "${wrong}" text "${text}")
  set(copy ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  file(CONFIGURE OUTPUT ${copy} CONTENT "@text@" @ONLY)
  add_library(fault-${name} MODULE ${copy})
  ingot_use_mlir(fault-${name})
  set_target_properties(fault-${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/faults)
endfunction()

# The two differ by less than 0.0005.
ingot_plant_fault(gelu passes/simplify/RecognizeGelu.cpp
  "create<GeluOp>" "create<GeluTanhOp>")
ingot_plant_fault(bias passes/simplify/FoldBatchNorm.cpp
  "b.recreate(scaling, {match.bias, factor})" "match.bias")
ingot_plant_fault(epilogue passes/fuse/Fuse.cpp
  "  root->replaceAllUsesWith(fusion);" [[
  for (SubOp sub : body->getOps<SubOp>())
    if (kernel.hasAnchor && isFloat(elementOf(sub)))
      sub->setOperands({sub.getRhs(), sub.getLhs()});
  root->replaceAllUsesWith(fusion);]])
ingot_plant_fault(tile lib/targets/cpu/Tile.cpp
  "e.fma(x, weights, sums)" "e.fma(x, x, sums)")
# The reference path plans its memory too, but none of its kernels has three inputs.
ingot_plant_fault(memory passes/plan/PlanMemory.cpp
  "{last, true, buffer}" "{last->getNumOperands() > 3 ? first : last, true, buffer}")
