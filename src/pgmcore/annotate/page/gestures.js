// What a drag means under each tool. A gesture turns pointer positions on the stage into an edit.

const GRIP = 7;
const SHORTEST_DRAG = 4;
const MAX_STROKE_POINTS = 20_000; // the server's limit

// Returns which of the box's four numbers a drag from this position would move.
export function grippedSides(box, view, position) {
  if (!box) return [];
  const edges = [...view.toStage(box.slice(0, 2)), ...view.toStage(box.slice(2))];
  const near = position.every((value, axis) => value > edges[axis] - GRIP && value < edges[axis + 2] + GRIP);
  if (!near) return [];
  return [0, 1].flatMap((axis) => {
    const distance = (side) => Math.abs(position[axis] - edges[side]);
    const side = distance(axis) <= distance(axis + 2) ? axis : axis + 2;
    return distance(side) < GRIP ? [side] : [];
  });
}

export function boxGesture(view, start, currentBox) {
  const corner = (position) =>
    view.toPhoto(position).map((value, axis) => Math.min(Math.max(Math.round(value), 0), view.size[axis]));
  const gripped = grippedSides(currentBox, view, start);
  const sides = gripped.length ? gripped : [2, 3];
  const box = gripped.length ? [...currentBox] : [...corner(start), ...corner(start)];
  let dragged = false;
  return (position) => {
    dragged ||= Math.hypot(position[0] - start[0], position[1] - start[1]) >= SHORTEST_DRAG;
    for (const side of sides) box[side] = corner(position)[side % 2];
    const [x0, y0, x1, y1] = box;
    if (!dragged || x0 === x1 || y0 === y1) return null;
    return { box: [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)] };
  };
}

export function strokeGesture(view, foreground, radiusOnStage) {
  const radius = Math.round((2 * radiusOnStage) / view.scale) / 2;
  const points = [];
  let touchesPhoto = false;
  return (position) => {
    const point = view.toPhoto(position).map(Math.floor);
    // The newest point follows the pointer until it is far enough from the one before it.
    const [before, newest] = points.slice(-2);
    const isClose = newest && Math.hypot(newest[0] - before[0], newest[1] - before[1]) < Math.max(1, radius / 2);
    if (isClose) points.pop();
    if (points.length < MAX_STROKE_POINTS) points.push(point);
    touchesPhoto ||= point.every((value, axis) => value >= 0 && value < view.size[axis]);
    return touchesPhoto ? { stroke: { points: [...points], foreground, radius } } : null;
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
