// Line icons on a 24 × 24 grid.

const SVG = "http://www.w3.org/2000/svg";
const PATHS = {
  select: "M6 3l13 9.5-6 1.2-3 6.3z",
  fit: "M4 20L14 10M16 3v3M21 8h-3M19.5 4.5l-2 2M11.5 4.5l1.5 2M19.5 12.5l-2-1.5",
  rectangle: "M4 6h16v12H4z",
  quad: "M6 5l14 2-3 12-13-3z",
  polygon: "M4 4h8v8h8v8H4z",
  cut: "M4 4h16v16H4zM9.5 9.5h5v5h-5z",
  split: "M9 6H4v12h4M16 6h4v12h-5M14 3l-4 18",
  accept: "M5 12.5l5 5L19 7",
  remove: "M6 6l12 12M18 6L6 18",
  square: "M5 4v15h15M5 12h7v7",
  merge: "M4 4h10v6h6v10H10v-6H4z",
  copy: "M9 9h11v11H9zM15 5.5V4H4v11h1.5",
  undo: "M8 5l-4 4 4 4M4 9h10a5 5 0 010 10h-4",
  redo: "M16 5l4 4-4 4M20 9H10a5 5 0 000 10h4",
  rightAngles: "M5 4v16h15zM8.5 13v3.5H12z",
  snapping: "M5 4v9a7 7 0 0014 0V4h-4.5v9a2.5 2.5 0 01-5 0V4zM5 8h4.5M14.5 8H19",
  hidden: "M2.5 12Q12 1 21.5 12Q12 23 2.5 12zM9.5 12a2.5 2.5 0 105 0 2.5 2.5 0 00-5 0M4 20L20 4",
  help: "M8.5 8.5a3.5 3.5 0 115.5 3c-1.5 1-2 1.5-2 3.5M12 19v.1",
  next: "M6 6l8 6-8 6zM18 6v12",
  done: "M4 4h16v16H4zM8 12l3 3 5-6",
  note: "M4 5h16v11h-9l-4 4v-4H4zM8 9h8M8 12h5",
  check: "M4 10.5a6.5 6.5 0 1013 0 6.5 6.5 0 00-13 0M15.5 15.5L21 21",
  back: "M4 4h16v16H4zM16 12H8M11 9l-3 3 3 3",
  validate: "M12 3l8 3v6c0 4-3 7.5-8 9-5-1.5-8-5-8-9V6zM8.5 12l2.5 2.5 4.5-5",
  brightness: "M8.5 12a3.5 3.5 0 107 0 3.5 3.5 0 00-7 0M12 3v2M12 19v2M3 12h2M19 12h2M6 6l1 1M17 17l1 1M6 18l1-1M17 7l1-1",
  contrast: "M12 4a8 8 0 100 16 8 8 0 000-16v16M12 8h6M12 12h8M12 16h6",
};

/** A new SVG element for the icon of that name. */
export function icon(name) {
  const [picture, path] = ["svg", "path"].map((tag) => document.createElementNS(SVG, tag));
  picture.setAttribute("viewBox", "0 0 24 24");
  picture.ariaHidden = true;
  path.setAttribute("d", PATHS[name]);
  picture.append(path);
  return picture;
}
