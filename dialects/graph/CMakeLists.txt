ingot_tablegen(GraphBase.td GraphDialect.h.inc -gen-dialect-decls -dialect=graph)
ingot_tablegen(GraphBase.td GraphDialect.cpp.inc -gen-dialect-defs -dialect=graph)
ingot_tablegen(GraphBase.td GraphTypes.h.inc -gen-typedef-decls)
ingot_tablegen(GraphBase.td GraphTypes.cpp.inc -gen-typedef-defs)
ingot_tablegen(GraphBase.td GraphAttrs.h.inc -gen-attrdef-decls)
ingot_tablegen(GraphBase.td GraphAttrs.cpp.inc -gen-attrdef-defs)
ingot_tablegen(GraphBase.td GraphInterfaces.h.inc -gen-op-interface-decls)
ingot_tablegen(GraphBase.td GraphInterfaces.cpp.inc -gen-op-interface-defs)
ingot_tablegen(GraphOps.td GraphOps.h.inc -gen-op-decls)
ingot_tablegen(GraphOps.td GraphOps.cpp.inc -gen-op-defs)
ingot_tablegen(GraphOps.td GraphOps.md -gen-op-doc -dialect=graph)

ingot_library(IngotGraph
  Builder.cpp
  Canonicalize.cpp
  Constants.cpp
  ControlFlow.cpp
  Devices.cpp
  Dim.cpp
  GraphDialect.cpp
  GraphOps.cpp
  Literal.cpp
  Locations.cpp
  Metadata.cpp
  Promotion.cpp
  ShapeRules.cpp
  Shapes.cpp
  Signature.cpp
  Syntax.cpp
  Verifiers.cpp
  Work.cpp)
