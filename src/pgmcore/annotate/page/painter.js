// Draws masks and prompts over the photo.

const COLOURS = ["#38bdf8", "#fbbf24", "#c084fc", "#2dd4bf", "#fb923c", "#f472b6", "#a3e635", "#818cf8"];
export const strokeColour = (foreground) => (foreground ? "#4ade80" : "#fb7185");

export function classColour(classes, name) {
  const place = classes.findIndex((each) => each.name === name);
  return COLOURS[(place < 0 ? classes.length : place) % COLOURS.length];
}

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

  // `active` is one of `objects` or undefined, and is drawn last.
  paint(objects, active, { isolated, classes, markedStroke }) {
    this.#clear();
    const colourOf = ({ name }) => classColour(classes, name);
    if (isolated && active?.outlines.length) {
      this.#isolate(active);
    } else {
      for (const object of objects) if (object !== active) this.#mask(object, colourOf(object), 0.2);
      if (!active) return;
      this.#mask(active, colourOf(active), 0.42);
      for (const stroke of active.strokes) this.#stroke(stroke, stroke.id === markedStroke);
    }
    if (active.box) this.#box(active.box, colourOf(active));
  }

  // Of several under the pointer, the smallest: a larger one can be reached elsewhere.
  objectAt(objects, position) {
    const [x, y] = position.map((value) => value * devicePixelRatio);
    const size = ({ bounds }) => (bounds ? (bounds[2] - bounds[0]) * (bounds[3] - bounds[1]) : 0);
    const hits = objects.filter(({ outlines }) => this.context.isPointInPath(pathOf(outlines), x, y, "evenodd"));
    return hits.sort((a, b) => size(a) - size(b))[0];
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

  #stroke({ points, foreground, radius }, isMarked) {
    const { context } = this;
    const lineWidth = Math.max(2 * radius, 1);
    Object.assign(context, { strokeStyle: isMarked ? "#fff" : strokeColour(foreground), lineWidth, globalAlpha: 0.8 });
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
