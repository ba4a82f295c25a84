// Zoom and pan: the map between the photo's pixels and the stage's.

const MARGIN = 24;
const MAX_SCALE = 40;
const FRAMED_SHARE = 0.7;

export class View {
  scale = 1;
  x = 0;
  y = 0;
  size = [1, 1];
  fitted = true;

  constructor(stage, onChange) {
    this.stage = stage;
    this.onChange = onChange;
    new ResizeObserver(() => (this.fitted ? this.fit() : onChange())).observe(stage);
  }

  get fittingScale() {
    const { clientWidth, clientHeight } = this.stage;
    const room = (side) => Math.max(MARGIN, side - 2 * MARGIN);
    return Math.min(room(clientWidth) / this.size[0], room(clientHeight) / this.size[1], MAX_SCALE);
  }

  get centre() {
    return [this.stage.clientWidth / 2, this.stage.clientHeight / 2];
  }

  fit(size = this.size) {
    this.size = size;
    this.scale = this.fittingScale;
    [this.x, this.y] = this.centre.map((middle, axis) => Math.round(middle - (size[axis] * this.scale) / 2));
    this.fitted = true;
    this.onChange();
  }

  // Centres a box, and enlarges it until it fills most of the stage.
  frame([x0, y0, x1, y1]) {
    const filling = FRAMED_SHARE * Math.min(this.stage.clientWidth / (x1 - x0), this.stage.clientHeight / (y1 - y0));
    if (filling <= this.fittingScale) return;
    this.scale = Math.min(filling, MAX_SCALE);
    const [x, y] = this.toStage([(x0 + x1) / 2, (y0 + y1) / 2]);
    this.pan(this.centre[0] - x, this.centre[1] - y);
  }

  // Keeps the photo's pixel under `anchor` where it is.
  zoom(factor, anchor = this.centre) {
    const [x, y] = this.toPhoto(anchor);
    this.scale = Math.min(Math.max(this.scale * factor, this.fittingScale / 2), MAX_SCALE);
    this.pan(anchor[0] - x * this.scale - this.x, anchor[1] - y * this.scale - this.y);
  }

  pan(dx, dy) {
    this.x += dx;
    this.y += dy;
    this.fitted = false;
    this.onChange();
  }

  onStage(event) {
    const { left, top } = this.stage.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  toPhoto([x, y]) {
    return [(x - this.x) / this.scale, (y - this.y) / this.scale];
  }

  toStage([x, y]) {
    return [x * this.scale + this.x, y * this.scale + this.y];
  }
}
