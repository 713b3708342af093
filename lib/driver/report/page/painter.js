// Draws the part of the graph that is in sight. A canvas stays quick with any number of steps.

const PADDING = 10;
const LINE_HEIGHT = 15;
const CHIP_HEIGHT = 20;
const CHIP_CHARACTER = 6.7;
/** Text is not drawn below this zoom, where it could not be read. */
const LEGIBLE_ZOOM = 0.35;

/** A chip for each op of a kernel, or for each kind of op if there are many. */
function placeChips(kernel) {
  let chips = kernel.ops.map((op) => ({ text: op.name, isAnchor: op.isAnchor }));
  if (chips.length > 10)
    chips = [...Map.groupBy(kernel.ops, (op) => op.name)].map(([name, ops]) => ({
      text: ops.length > 1 ? `${name} ×${ops.length}` : name,
      isAnchor: ops[0].isAnchor,
    }));
  let [x, y] = [PADDING, 45];
  for (const chip of chips) {
    chip.width = chip.text.length * CHIP_CHARACTER + 10;
    if (x + chip.width > BOX_WIDTH - PADDING) [x, y] = [PADDING, y + CHIP_HEIGHT];
    Object.assign(chip, { x, y });
    x += chip.width + 4;
  }
  Object.assign(kernel, { chips, height: y + CHIP_HEIGHT + 6 });
}

/** A long title takes two lines, and breaks at the separator nearest to its middle. */
function sizeBox(step) {
  const title = shorten(step.title, 84);
  const offCentre = (match) => Math.abs(match.index - title.length / 2);
  const [cut] = [...title.matchAll(/(?<=[/._ ])/g)].sort((a, b) => offCentre(a) - offCentre(b));
  const wraps = step.kernel && cut && title.length > 32;
  step.lines = wraps ? [title.slice(0, cut.index), title.slice(cut.index)] : [title];
  step.height = (step.kernel?.height ?? 42) + LINE_HEIGHT * (step.lines.length - 1);
}

class Painter {
  constructor(canvas) {
    this.canvas = canvas;
    this.pen = canvas.getContext("2d");
  }

  /** Clears the canvas, and fits it to the screen's pixels and to the colour scheme. */
  begin() {
    const { canvas, pen } = this;
    [this.width, this.height] = [canvas.clientWidth, canvas.clientHeight];
    canvas.width = this.width * devicePixelRatio;
    canvas.height = this.height * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    const [style, known] = [getComputedStyle(canvas), {}];
    this.style = (name) => (known[name] ??= style.getPropertyValue(name));
  }

  box(x, y, width, height, radius, colour, alpha = 1) {
    const { pen } = this;
    pen.beginPath();
    pen.roundRect(x, y, width, height, radius);
    pen.fillStyle = this.style(colour);
    const outer = pen.globalAlpha;
    pen.globalAlpha *= alpha;
    pen.fill();
    pen.globalAlpha = outer;
  }

  /** Of the last box. */
  outline(colour, width) {
    Object.assign(this.pen, { strokeStyle: this.style(colour), lineWidth: width }).stroke();
  }

  /** Shortens `text` to `room`, and gives the width that it took. */
  text(text, x, y, room, font, colour, textAlign = "left") {
    const { pen } = this;
    Object.assign(pen, { font, textAlign, fillStyle: this.style(colour) });
    let [shown, width] = [shorten(text, 80), 0];
    while ((width = pen.measureText(shown).width) > room && shown.length > 4)
      shown = shorten(text, Math.min(shown.length - 1, Math.ceil((shown.length * room) / width)));
    pen.fillText(shown, x, y, room);
    return width;
  }

  /** Adds an edge to the path. A long one is cut to the rows from `top` to `bottom`. */
  edge(from, to, top, bottom) {
    const { pen } = this;
    const bend = (x, y, nextX) =>
      pen.bezierCurveTo(x, y + 0.8 * ROW_GAP, nextX, y + 0.1 * ROW_GAP, nextX, y + ROW_GAP - 5);
    let [x, end] = [from.x + BOX_WIDTH / 2, to.x + BOX_WIDTH / 2];
    const isLong = to.row > from.row + 1;
    const turn = to.y - ROW_GAP;
    if (from.rowBottom + ROW_GAP >= top || !isLong) {
      const start = x + (isLong ? Math.sign(from.laneX - x) * BOX_WIDTH * 0.4 : 0);
      pen.moveTo(start, from.y + from.height);
      pen.lineTo(start, from.rowBottom);
      if (isLong) bend(start, from.rowBottom, from.laneX);
    } else {
      pen.moveTo(from.laneX, Math.min(top, turn));
    }
    if (isLong) {
      x = from.laneX;
      pen.lineTo(x, Math.min(turn, bottom));
      if (turn > bottom) return;
    }
    end +=
      Math.max(-0.4, Math.min(0.4, (x - end) / (isLong ? BOX_WIDTH : 4 * BOX_WIDTH))) * BOX_WIDTH;
    bend(x, turn, end);
    pen.lineTo(end, to.y - 1);
    pen.moveTo(end - 3.5, to.y - 6);
    pen.lineTo(end, to.y - 1);
    pen.lineTo(end + 3.5, to.y - 6);
  }

  step(step, zoom) {
    const { x, y, height, kernel } = step;
    const [colour, radius] = [step.device.colour, kernel ? 7 : 21];
    const isLegible = zoom >= LEGIBLE_ZOOM;
    this.pen.globalAlpha = search.words.length && !step.isFound && step !== selected ? 0.45 : 1;
    if (step.isFound)
      this.box(x - 5, y - 5, BOX_WIDTH + 10, height + 10, radius + 4, "--match", 0.6);
    if (isLegible) this.box(x, y, BOX_WIDTH, height, radius, "--card");
    this.box(
      x,
      y,
      BOX_WIDTH,
      height,
      radius,
      colour,
      isLegible ? (kernel ? 0.09 : 0) : kernel ? 0.8 : 0.3,
    );
    if (step === selected) this.outline("--text", Math.max(2.5, 2 / zoom));
    else if (isLegible) this.outline(colour, 1.2);
    if (isLegible) this.contents(step);
  }

  contents(step) {
    const { x, kernel, time } = step;
    let { y } = step;
    const [sans, mono] = [this.style("--sans"), this.style("--mono")];
    const room = BOX_WIDTH - 2 * PADDING;
    if (!kernel) {
      const kind = { input: "input ", output: "output " }[step.kind] ?? "";
      const below = step.type || (step.layers[0] ? labelOf(step.layers[0]) : "");
      this.text(
        kind + step.title,
        x + BOX_WIDTH / 2,
        y + 18,
        room - 20,
        `600 12px ${sans}`,
        "--text",
        "center",
      );
      this.text(below, x + BOX_WIDTH / 2, y + 34, room - 20, `11px ${mono}`, "--muted", "center");
      return;
    }
    const [left, right] = [x + PADDING, x + BOX_WIDTH - PADDING];
    const tag = [step.within?.part, step.fallbacks.length ? "fallback" : step.device.name];
    const tagColour = step.fallbacks.length ? "--warn" : step.device.colour;
    let used = this.text(
      tag.filter(Boolean).join(" · "),
      right,
      y + 19,
      room,
      `600 11px ${sans}`,
      tagColour,
      "right",
    );
    this.text(step.lines[0], left, y + 19, room - used - 8, `600 12px ${sans}`, "--text");
    for (const line of step.lines.slice(1))
      this.text(line, left, (y += LINE_HEIGHT) + 19, room, `600 12px ${sans}`, "--text");
    const timed =
      time && !time.isSimulated ? `${duration(time.seconds)} · ${percent(time.share)}` : "";
    used = this.text(timed, right, y + 36, room, `11px ${sans}`, "--text", "right");
    this.text(step.type, left, y + 36, room - used - 8, `11px ${mono}`, "--muted");
    for (const chip of kernel.chips) {
      const alpha = chip.isAnchor ? 1 : 0.18;
      this.box(x + chip.x, y + chip.y, chip.width, CHIP_HEIGHT - 3, 4, step.device.colour, alpha);
      const ink = chip.isAnchor ? "--card" : "--text";
      this.text(
        chip.text,
        x + chip.x + chip.width / 2,
        y + chip.y + 12.5,
        chip.width,
        `11px ${mono}`,
        ink,
        "center",
      );
    }
  }

  /** `camera` has the point that lies in the middle, and the zoom. Gives what it drew. */
  graph({ x, y, zoom }) {
    this.begin();
    const { pen } = this;
    const [reachX, reachY] = [this.width / 2 / zoom, this.height / 2 / zoom];
    const [top, bottom] = [y - reachY, y + reachY];
    pen.transform(zoom, 0, 0, zoom, (reachX - x) * zoom, (reachY - y) * zoom);

    const edges = (pairs, colour, width) => {
      pen.beginPath();
      for (const [from, to] of pairs)
        if (from.y < bottom && to.y > top) this.edge(from, to, top, bottom);
      this.outline(colour, width);
    };
    const into = (step) => step.inputs.map((input) => [input, step]);
    edges((this.edges ??= steps.flatMap(into)), "--edge", 1 / zoom);
    if (selected)
      edges(
        [...into(selected), ...selected.outputs.map((to) => [selected, to])],
        "--text",
        1.6 / Math.min(zoom, 1),
      );

    const shown = steps.filter(
      (step) =>
        step.y < bottom &&
        step.y + step.height > top &&
        step.x < x + reachX &&
        step.x + BOX_WIDTH > x - reachX,
    );
    for (const step of shown) this.step(step, zoom);
    return shown;
  }

  /** The whole height of the graph, with a bar of `weightOf` each step, and the part in sight. */
  overview(graphHeight, top, bottom, weightOf) {
    this.begin();
    const { pen, width, height } = this;
    const scale = height / graphHeight;
    const heaviest = most(launches, weightOf) || 1;
    for (const step of launches) {
      pen.fillStyle = this.style(step.device.colour);
      const length = 4 + ((width - 16) * weightOf(step)) / heaviest;
      pen.fillRect(2, step.y * scale, length, Math.max(1, step.height * scale));
    }
    pen.fillStyle = this.style("--match");
    for (const step of search.steps)
      pen.fillRect(width - 8, step.y * scale, 8, Math.max(2, step.height * scale));
    this.box(0.5, top * scale, width - 1, Math.max(4, (bottom - top) * scale), 2, "--text", 0.08);
    this.outline("--muted", 1);
  }
}
