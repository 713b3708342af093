// The graph's view: a camera over the layout, moved by the pointer, the wheel and the keys.

class GraphView {
  constructor() {
    data.kernels.forEach(placeChips);
    steps.forEach(sizeBox);
    this.size = layOut();
    this.shown = [];

    const label = "The graph. The arrow keys move from step to step.";
    const canvas = html("canvas", {
      class: "canvas",
      tabindex: 0,
      role: "application",
      "aria-label": label,
    });
    const hint = `The whole graph; bars show ${this.isTimed ? "time" : "multiply-adds"}`;
    const overview = html("canvas", { class: "overview", title: hint });
    [this.painter, this.overview] = [new Painter(canvas), new Painter(overview)];
    const button = (text, title, onclick) => html("button", { title, onclick }, text);
    this.node = html(
      "div",
      { class: "graph" },
      canvas,
      overview,
      html(
        "div",
        { class: "tools" },
        button("−", "Zoom out", () => this.zoomBy(1 / 1.5)),
        button("+", "Zoom in", () => this.zoomBy(1.5)),
        button("Fit", "Show as much as possible", () => this.fit()),
      ),
      legend(
        devices.map(deviceTag),
        muted("A box is a kernel, and a chip an op. Drag or scroll; Ctrl+scroll zooms."),
      ),
    );

    this.listen(canvas);
    const jump = (event) => {
      if (!event.buttons) return;
      overview.setPointerCapture(event.pointerId);
      const y = (event.offsetY / overview.clientHeight) * this.size.height;
      const nearest = steps.reduce((a, b) => (Math.abs(b.y - y) < Math.abs(a.y - y) ? b : a));
      this.move({ x: nearest.x + BOX_WIDTH / 2, y });
    };
    fill(overview, { onpointerdown: jump, onpointermove: jump }, []);
    new ResizeObserver(() => this.draw()).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw());
  }

  get isTimed() {
    return profile && !isSimulated;
  }

  listen(canvas) {
    let press;
    const onpointerdown = (event) => {
      press = { x: event.clientX, y: event.clientY, camera: { ...this.camera }, isClick: true };
      canvas.setPointerCapture(event.pointerId);
    };
    const onpointermove = (event) => {
      if (!press) {
        const step = this.stepAt(event);
        canvas.style.cursor = step ? "pointer" : "";
        canvas.title = step ? shorten(step.title, 300) : "";
        return;
      }
      const [dx, dy] = [event.clientX - press.x, event.clientY - press.y];
      const { x, y, zoom } = press.camera;
      press.isClick &&= Math.hypot(dx, dy) < 4;
      if (!press.isClick) this.move({ x: x - dx / zoom, y: y - dy / zoom });
    };
    const onpointerup = (event) => {
      if (press?.isClick) select(this.stepAt(event));
      press = undefined;
    };
    const onwheel = (event) => {
      event.preventDefault();
      const { x, y, zoom } = this.camera;
      const unit = event.deltaMode ? 30 : 1;
      if (event.ctrlKey || event.metaKey)
        this.zoomBy(2 ** ((-event.deltaY * unit) / 250), this.pointOf(event));
      else this.move({ x: x + (event.deltaX * unit) / zoom, y: y + (event.deltaY * unit) / zoom });
    };
    const onkeydown = (event) => {
      const from = selected ?? this.shown[0] ?? steps[0];
      const nearest = (list) =>
        list.toSorted((a, b) => Math.abs(a.row - from.row) - Math.abs(b.row - from.row))[0];
      const beside = (side) =>
        steps
          .filter((step) => step.row === from.row && side * step.x > side * from.x)
          .sort((a, b) => side * (a.x - b.x))[0];
      const moves = {
        ArrowUp: () => nearest(from.inputs),
        ArrowDown: () => nearest(from.outputs),
        ArrowLeft: () => beside(-1),
        ArrowRight: () => beside(1),
      };
      if (!(event.key in moves)) return;
      event.preventDefault();
      reveal((selected && moves[event.key]()) ?? from);
    };
    const onpointercancel = () => (press = undefined);
    fill(
      canvas,
      { onpointerdown, onpointermove, onpointerup, onpointercancel, onwheel, onkeydown },
      [],
    );
  }

  pointOf({ offsetX, offsetY }) {
    const { x, y, zoom } = this.camera;
    const { width, height } = this.painter;
    return { x: x + (offsetX - width / 2) / zoom, y: y + (offsetY - height / 2) / zoom };
  }

  stepAt(event) {
    const { x, y } = this.pointOf(event);
    return this.shown.find(
      (step) => x >= step.x && x <= step.x + BOX_WIDTH && y >= step.y && y <= step.y + step.height,
    );
  }

  /** The graph never leaves the view altogether. */
  move(changes) {
    const { x, y, zoom } = { ...this.camera, ...changes };
    const within = (value, high) => Math.max(0, Math.min(high, value));
    this.camera = { x: within(x, this.size.width), y: within(y, this.size.height), zoom };
    this.frame ??= requestAnimationFrame(() => this.draw());
  }

  /** The point `around` stays where it is. */
  zoomBy(factor, around = this.camera) {
    const zoom = Math.max(0.02, Math.min(3, this.camera.zoom * factor));
    const shift = (axis) =>
      around[axis] + ((this.camera[axis] - around[axis]) * this.camera.zoom) / zoom;
    this.move({ x: shift("x"), y: shift("y"), zoom });
  }

  get fittingZoom() {
    const { clientWidth, clientHeight } = this.painter.canvas;
    return Math.min(
      1.25,
      (clientWidth - 40) / this.size.width,
      (clientHeight - 110) / this.size.height,
    );
  }

  fit() {
    const zoom = Math.max(0.02, this.fittingZoom);
    this.move({ x: this.size.width / 2, y: this.size.height / 2, zoom });
  }

  centreOn(step) {
    const zoom = Math.max(0.8, this.camera?.zoom ?? 1);
    this.move({ x: step.x + BOX_WIDTH / 2, y: step.y + step.height / 2, zoom });
  }

  /** All of a small graph, or the start of a large one. */
  start() {
    if (this.fittingZoom >= 0.7) return this.fit();
    const { clientWidth, clientHeight } = this.painter.canvas;
    const first = steps.find((step) => step.row === 0);
    const x = this.size.width < clientWidth ? this.size.width / 2 : first.x + BOX_WIDTH / 2;
    this.move({ x, y: clientHeight / 2 - 56, zoom: 1 });
  }

  draw() {
    cancelAnimationFrame(this.frame);
    this.frame = undefined;
    if (!this.node.isConnected) return;
    if (!this.camera) this.start();
    this.shown = this.painter.graph(this.camera);
    const { y, zoom } = this.camera;
    const reach = this.painter.height / 2 / zoom;
    const weightOf = this.isTimed ? (step) => step.time?.seconds ?? 0 : (step) => step.multiplyAdds;
    this.overview.overview(this.size.height, y - reach, y + reach, weightOf);
  }
}
