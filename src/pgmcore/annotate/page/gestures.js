// What a drag means under each tool. A gesture turns pointer positions on the stage into an edit, or into null.

const GRIP = 7;
// A hand moves this far within a click, and a finger twice as far.
const SLIP = 8;
const THINNEST_BOX = 4;
const MAX_STROKE_POINTS = 20_000; // the server's limit

const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
const area = ([x0, y0, x1, y1]) => Math.max(0, x1 - x0) * Math.max(0, y1 - y0);

function overlap(a, b) {
  const shared = area(a.map((value, side) => (side < 2 ? Math.max : Math.min)(value, b[side])));
  return shared / (area(a) + area(b) - shared);
}

// Returns a function that tells whether the pointer has yet left the place where it was pressed.
export function slipGuard(start, pointerType) {
  let hasLeft = false;
  return (position) => (hasLeft ||= distance(position, start) >= (pointerType === "touch" ? 2 : 1) * SLIP);
}

// Returns which of the box's four numbers a drag from this position would move.
export function grippedSides(box, view, position) {
  if (!box) return [];
  const edges = [...view.toStage(box.slice(0, 2)), ...view.toStage(box.slice(2))];
  const near = position.every((value, axis) => value > edges[axis] - GRIP && value < edges[axis + 2] + GRIP);
  if (!near) return [];
  return [0, 1].flatMap((axis) => {
    const gap = (side) => Math.abs(position[axis] - edges[side]);
    const side = gap(axis) <= gap(axis + 2) ? axis : axis + 2;
    return gap(side) < GRIP ? [side] : [];
  });
}

// A box is the selected object's only if it is that object's box, moved or drawn again, or if the object has no
// mask to lose. Any other box starts a new object.
export function boxGesture(view, start, selected) {
  const corner = (position) =>
    view.toPhoto(position).map((value, axis) => Math.min(Math.max(Math.round(value), 0), view.size[axis]));
  const gripped = grippedSides(selected?.box, view, start);
  const sides = gripped.length ? gripped : [2, 3];
  const corners = gripped.length ? [...selected.box] : [...corner(start), ...corner(start)];
  const place = selected?.box ?? selected?.bounds;
  return (position) => {
    for (const side of sides) corners[side] = corner(position)[side % 2];
    const [x0, y0, x1, y1] = corners;
    if (Math.min(Math.abs(x1 - x0), Math.abs(y1 - y0)) * view.scale < THINNEST_BOX) return null;
    const box = [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)];
    const isSelected = gripped.length || selected?.note || (place && overlap(box, place) >= 0.5);
    return isSelected ? { box, object: selected.key } : { box };
  };
}

export function strokeGesture(view, foreground, radiusOnStage, selected) {
  const radius = Math.round((2 * radiusOnStage) / view.scale) / 2;
  const points = [];
  let touchesPhoto = false;
  return (position) => {
    const point = view.toPhoto(position).map(Math.floor);
    // The newest point follows the pointer until it is far enough from the one before it.
    const [before, newest] = points.slice(-2);
    if (newest && distance(newest, before) < Math.max(1, radius / 2)) points.pop();
    const hasMoved = !points.length || distance(point, points.at(-1)) > 0;
    if (hasMoved && points.length < MAX_STROKE_POINTS) points.push(point);
    touchesPhoto ||= point.every((value, axis) => value >= 0 && value < view.size[axis]);
    const stroke = { points: [...points], foreground, radius };
    return touchesPhoto ? { stroke, ...(selected ? { object: selected.key } : { new: true }) } : null;
  };
}

export function panGesture(view, start) {
  let last = start;
  return (position) => {
    view.pan(position[0] - last[0], position[1] - last[1]);
    last = position;
    return null;
  };
}

// Moves the photo as two fingers moved, each given as [from, to].
export function pinch(view, [from, to], [otherFrom, otherTo]) {
  const middle = (a, b) => a.map((value, axis) => (value + b[axis]) / 2);
  const [before, after] = [middle(from, otherFrom), middle(to, otherTo)];
  view.pan(after[0] - before[0], after[1] - before[1]);
  view.zoom(Math.max(1, distance(to, otherTo)) / Math.max(1, distance(from, otherFrom)), after);
}
