ingot_tablegen(PlanOps.td PlanDialect.h.inc -gen-dialect-decls -dialect=plan)
ingot_tablegen(PlanOps.td PlanDialect.cpp.inc -gen-dialect-defs -dialect=plan)
ingot_tablegen(PlanOps.td PlanTypes.h.inc -gen-typedef-decls -typedefs-dialect=plan)
ingot_tablegen(PlanOps.td PlanTypes.cpp.inc -gen-typedef-defs -typedefs-dialect=plan)
ingot_tablegen(PlanOps.td PlanOps.h.inc -gen-op-decls)
ingot_tablegen(PlanOps.td PlanOps.cpp.inc -gen-op-defs)
ingot_tablegen(PlanOps.td PlanOps.md -gen-op-doc -dialect=plan)

ingot_library(IngotPlan PlanOps.cpp LINK IngotGraph)
