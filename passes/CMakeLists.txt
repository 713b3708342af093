ingot_tablegen(Passes.td Passes.h.inc -gen-pass-decls -name Ingot)
ingot_tablegen(Passes.td Passes.md -gen-pass-doc)

ingot_library(IngotPasses
  Passes.cpp
  Rewriting.cpp
  types/CheckShapes.cpp
  types/KeepState.cpp
  types/LowerPrecision.cpp
  types/UnifyTypes.cpp
  simplify/ExpandAttention.cpp
  simplify/FoldBatchNorm.cpp
  simplify/FoldConstants.cpp
  simplify/MergeProducts.cpp
  simplify/NarrowProducts.cpp
  simplify/RecognizeAttention.cpp
  simplify/RecognizeGelu.cpp
  simplify/RecognizeLayerNorm.cpp
  quantize/Dequantized.cpp
  quantize/EqualizeLayers.cpp
  quantize/FoldQuantized.cpp
  quantize/FoldScales.cpp
  quantize/Tabulate.cpp
  quantize/InsertQuantization.cpp
  quantize/Layers.cpp
  quantize/Recipe.cpp
  quantize/Sites.cpp
  quantize/WidenLayers.cpp
  quantize/FoldFixedPoint.cpp
  quantize/fixed/Arithmetic.cpp
  quantize/fixed/Elementwise.cpp
  quantize/fixed/Products.cpp
  place/Fallbacks.cpp
  place/FormRegions.cpp
  place/Place.cpp
  fuse/AppendInPlace.cpp
  fuse/ChannelsLast.cpp
  fuse/Fuse.cpp
  fuse/PackOperands.cpp
  fuse/PackWeights.cpp
  fuse/Schedule.cpp
  plan/BuildPlan.cpp
  plan/PlanMemory.cpp
  LINK IngotGraph IngotPlan IngotQuantize IngotSupport)
