// Chooses the layers that stay in float, so that the error of every output meets a budget.

#ifndef INGOT_LIB_QUANTIZE_BUDGET_H
#define INGOT_LIB_QUANTIZE_BUDGET_H

#include "llvm/ADT/STLFunctionalExtras.h"

#include <optional>
#include <span>
#include <vector>

namespace ingot::quantize {

/// For each part of the outputs, the energy of its error over its own.
using Noise = std::vector<double>;

struct Candidate {
  /// With this layer alone quantized.
  Noise noise;
  /// Of keeping it in float.
  double cost = 0;
};

/// For each candidate, whether it stays in float.
using Choice = std::vector<bool>;
/// Builds and runs the model. Nothing stands for a reported failure.
using Measure = llvm::function_ref<std::optional<Noise>(const Choice &)>;

/// The cheapest choice found whose measured noise is at most `budget` in every part, or else the
/// one that keeps everything in float. `reached` is the noise with all candidates quantized.
///
/// Errors of different layers are nearly independent, so their energies add, and a choice is a
/// covering problem that is solved greedily. As that is only a model, each choice is measured, and
/// the budget that the model is held to is searched for.
std::optional<Choice> meetBudget(std::span<const Candidate> candidates, const Noise &reached,
                                 double budget, Measure measure);

} // namespace ingot::quantize

#endif // INGOT_LIB_QUANTIZE_BUDGET_H
