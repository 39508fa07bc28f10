// What the status line says of the ground: coordinates, and the scale bar's length.

/** [longitude, latitude] at a point, from rows of them on an even grid over the scene. */
export function placeOf([x, y], { width, height, controlPoints }) {
  const cellAndShare = (value, size, count) => {
    const position = (value / size) * (count - 1);
    const index = Math.min(Math.max(Math.floor(position), 0), count - 2);
    return [index, position - index];
  };
  const between = (a, b, share) => a.map((value, axis) => value + (b[axis] - value) * share);
  const [row, down] = cellAndShare(y, height, controlPoints.length);
  const [column, right] = cellAndShare(x, width, controlPoints[0].length);
  const [top, bottom] = controlPoints.slice(row, row + 2).map((line) => between(line[column], line[column + 1], right));
  const [longitude, latitude] = between(top, bottom, down);
  return [((longitude + 540) % 360) - 180, latitude];
}

/** The longest round length, 1, 2 or 5 times a power of ten, that is at most `most`. */
export function roundLength(most) {
  const power = 10 ** Math.floor(Math.log10(most));
  return [5, 2, 1].find((digit) => digit * power <= most) * power;
}
