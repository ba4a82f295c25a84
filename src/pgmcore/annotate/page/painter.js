// Draws masks and prompts over the photo.

const COLOURS = ["#38bdf8", "#fbbf24", "#c084fc", "#2dd4bf", "#fb923c", "#f472b6", "#a3e635", "#818cf8"];
export const strokeColour = (foreground) => (foreground ? "#4ade80" : "#fb7185");
export const objectColour = (index) => COLOURS[index % COLOURS.length];

const paths = new WeakMap();

function pathOf(outlines) {
  if (!paths.has(outlines)) {
    const path = new Path2D();
    for (const outline of outlines) {
      path.moveTo(outline[0], outline[1]);
      for (let i = 2; i < outline.length; i += 2) path.lineTo(outline[i], outline[i + 1]);
      path.closePath();
    }
    paths.set(outlines, path);
  }
  return paths.get(outlines);
}

function chequerboard(context) {
  const tile = new OffscreenCanvas(20, 20).getContext("2d");
  tile.fillStyle = "#2a2e37";
  tile.fillRect(0, 0, 20, 20);
  tile.fillStyle = "#363b46";
  tile.fillRect(0, 0, 10, 10);
  tile.fillRect(10, 10, 10, 10);
  return context.createPattern(tile.canvas, "repeat");
}

export class Painter {
  constructor(canvas, view) {
    this.context = canvas.getContext("2d");
    this.view = view;
    this.chequers = chequerboard(this.context);
  }

  // `active` is one of `objects`, and is drawn last.
  paint(objects, active, isolated) {
    this.#clear();
    if (!active) return;
    const colour = objectColour(objects.indexOf(active));
    if (isolated && active.outlines.length) {
      this.#isolate(active);
    } else {
      objects.forEach((object, index) => object !== active && this.#mask(object, objectColour(index), 0.16));
      this.#mask(active, colour, 0.38);
      active.strokes.forEach((stroke) => this.#stroke(stroke));
    }
    if (active.box) this.#box(active.box, colour);
  }

  objectAt(objects, position) {
    const [x, y] = position.map((value) => value * devicePixelRatio);
    return objects.findLast((object) => this.context.isPointInPath(pathOf(object.outlines), x, y, "evenodd"));
  }

  #clear() {
    const { context, view } = this;
    const { canvas } = context;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.round(side * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    context.reset();
    context.scale(devicePixelRatio, devicePixelRatio);
    context.transform(view.scale, 0, 0, view.scale, view.x, view.y);
  }

  #mask({ outlines }, colour, opacity) {
    const { context } = this;
    Object.assign(context, { fillStyle: colour, strokeStyle: colour, globalAlpha: opacity });
    context.fill(pathOf(outlines), "evenodd");
    // Lines up to one screen pixel wide are drawn many times faster than wider ones.
    Object.assign(context, { globalAlpha: 1, lineWidth: 0.99 / (this.view.scale * devicePixelRatio) });
    context.stroke(pathOf(outlines));
  }

  #isolate({ outlines }) {
    const outside = new Path2D(pathOf(outlines));
    // A pixel wider than the photo, whose edge the browser rounds.
    const pixel = 1 / this.view.scale;
    outside.rect(-pixel, -pixel, ...this.view.size.map((side) => side + 2 * pixel));
    this.chequers.setTransform(new DOMMatrix().scale(pixel));
    this.context.fillStyle = this.chequers;
    this.context.fill(outside, "evenodd");
  }

  #stroke({ points, foreground, radius }) {
    const { context } = this;
    const lineWidth = Math.max(2 * radius, 1);
    Object.assign(context, { strokeStyle: strokeColour(foreground), lineWidth, globalAlpha: 0.8 });
    Object.assign(context, { lineCap: "round", lineJoin: "round" });
    context.beginPath();
    // The nudge makes a click, which has no length, show as a dot.
    context.moveTo(points[0][0] + 0.49, points[0][1] + 0.5);
    for (const [x, y] of points) context.lineTo(x + 0.5, y + 0.5);
    context.stroke();
  }

  #box([x0, y0, x1, y1], colour) {
    const { context } = this;
    const pixel = 1 / this.view.scale;
    Object.assign(context, { globalAlpha: 1, lineJoin: "miter", fillStyle: "#fff" });
    for (const [strokeStyle, width] of [["#0007", 3], ["#fff", 1]]) {
      Object.assign(context, { strokeStyle, lineWidth: width * pixel });
      context.strokeRect(x0, y0, x1 - x0, y1 - y0);
    }
    Object.assign(context, { strokeStyle: colour, lineWidth: 1.5 * pixel });
    for (const [x, y] of [[x0, y0], [x1, y0], [x0, y1], [x1, y1]]) {
      const handle = [x - 4 * pixel, y - 4 * pixel, 8 * pixel, 8 * pixel];
      context.fillRect(...handle);
      context.strokeRect(...handle);
    }
  }
}
