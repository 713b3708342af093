"""int8 on Arm's Ethos-U: quantizes the demo's model, and runs its command stream.

python npu_digits.py            # in the simulator
python npu_digits.py --real     # on a board with the kernel's driver
"""

import argparse

import numpy as np

import digits
import ingot

CALIBRATION_SAMPLES = 64


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--npu", default="ethos-u65-256")
    parser.add_argument("--real", action="store_true", help="use the NPU, not its simulator")
    parser.add_argument("-o", "--output", help="also save the module")
    options = parser.parse_args()

    training, (images, labels) = digits.load()
    model = ingot.compile(
        digits.MODEL,
        target="npu",
        npu=options.npu,
        dim={"batch": 1},  # An NPU's shapes are fixed.
        quantize="int8",
        calibrate=(image[None] for image in training.images[:CALIBRATION_SAMPLES]),
        simulate=not options.real,
    )
    if options.output:
        model.save(options.output)

    on_npu = np.concatenate([model(image[None]) for image in images]).argmax(1)
    in_float = ingot.compile(digits.MODEL)(images).argmax(1)
    npu = model.devices[-1]
    where = f"{npu.name}{' (simulated)' if npu.simulated else ''}"
    print(f"int8 on {where}: {(on_npu == labels).sum()} of {len(labels)} right")
    print(f"f32 on the CPU: {(in_float == labels).sum()} of {len(labels)} right")


if __name__ == "__main__":
    main()
