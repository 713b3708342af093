"""Writes the page of supported operators from the results of a whole run."""

import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Sequence

import onnx

from .runner import ROOT, Outcome, Result

PATH = ROOT / "docs" / "onnx-operators.md"
_NO_BREAK = "\N{NO-BREAK SPACE}"

TEMPLATE = """\
# ONNX operators

<!-- `make conformance ARGS=--update` writes this page. -->

onnx {version} has {total:,} node tests whose inputs and outputs are all tensors of bool, 8- to
64-bit integers, f16, bf16, f32 or f64. Ingot passes **{passes:,} ({share:.1%})**.

| Outcome | Cases | Meaning |
|---|---:|---|
| Passed | {passed:,} | Shapes, types, integers and bools are equal. Floats are within 1e-7 plus \
1e-3 of the expected value, or 2^-6 of it for bf16. |
| Passed with frozen inputs | {frozen:,} | The same, after `--freeze` of an input that names axes. |
| Excused | {excused:,} | It runs, but its expected values cannot be held to, for a reason below. |
| Refused | {refused:,} | It ends with status 1 and a message. |
| Wrong or crashed | {faults:,} | |

`make conformance` runs them all, and `make conformance ARGS='TopK resize_*_cubic'` runs some.
`make test` fails on a wrong result, on a crash, and on any change in which cases pass. A case that
spells an operator out as its function (`_expanded`) counts under that operator. The limits that
these tests do not reach are in [ONNX models](onnx.md).

## Operators that pass every case

The number of cases follows each name.

{complete}

## Operators with cases that do not pass

| Operator | Passed | The rest |
|---|---:|---|
{incomplete}

## Excused cases

| Reason | Cases |
|---|---|
{excuses}
"""


def _reason(result: Result) -> str:
    """The first error, without its advice or what differs from case to case for the same cause."""
    if result.outcome != Outcome.REFUSED:
        return str(result.outcome.value)
    message = result.detail.splitlines()[0].split("error: ", 1)[-1]
    if unknown := re.match(r"\d+ operators? (?:is|are) not supported: (.*)", message):
        names = re.sub(r" \(\d+ nodes?, [^)]*\)", "", unknown[1])
        return "not supported" if names.split(".")[-1] == result.case.operator else f"needs {names}"
    cause = re.sub(rf"^(node \S+|{result.case.operator}): ", "", message).partition("; ")[0]
    return cause.replace("|", "\\|")


def _frozen(results: Sequence[Result]) -> str:
    count = sum(result.outcome == Outcome.FROZEN for result in results)
    return f" ({count} frozen)" if count else ""


def _incomplete_row(operator: str, results: Sequence[Result]) -> str:
    reasons = Counter(_reason(result) for result in results if not result.outcome.passes)
    rest = "<br>".join(f"{count}: {reason}" for reason, count in reasons.items())
    passed = f"{len(results) - reasons.total()} of {len(results)}{_frozen(results)}"
    return f"| {operator} | {passed} | {rest} |"


def render(results: Sequence[Result]) -> str:
    by_operator = defaultdict(list)
    excused = defaultdict(list)
    for result in results:
        by_operator[result.case.operator].append(result)
        if result.outcome == Outcome.EXCUSED:
            excused[result.detail].append(result.case.name)
    complete, incomplete = [], []
    for operator, own in sorted(by_operator.items()):
        if all(result.outcome.passes for result in own):
            complete.append(f"{operator} {len(own)}{_frozen(own)}".replace(" ", _NO_BREAK))
        else:
            incomplete.append(_incomplete_row(operator, own))
    counts = Counter(result.outcome for result in results)
    passes = sum(result.outcome.passes for result in results)
    return TEMPLATE.format(
        version=onnx.__version__,
        total=len(results),
        passes=passes,
        share=passes / len(results),
        faults=sum(result.outcome.is_fault for result in results),
        **{outcome.value: counts[outcome] for outcome in Outcome},
        complete=textwrap.fill(", ".join(complete) + ".", width=100).replace(_NO_BREAK, " "),
        incomplete="\n".join(incomplete),
        excuses="\n".join(f"| {why} | {', '.join(names)} |" for why, names in excused.items()),
    )
