// Two maps of one scene that pan and zoom together.

import { panSilently } from "./scene_map.js";

/** `onMove(centre, zoom)` is called whenever a move ends. */
export function linkMaps(left, right, onMove = () => {}) {
  let following = false;
  for (const [leader, follower] of [
    [left, right],
    [right, left],
  ]) {
    leader.on("move moveend", ({ type }) => {
      if (following) return;
      following = true;
      const [centre, zoom] = [leader.getCenter(), leader.getZoom()];
      if (zoom !== follower.getZoom()) follower.setView(centre, zoom, { animate: false });
      else panSilently(follower, follower.project(centre).subtract(follower.project(follower.getCenter())).round());
      if (type === "moveend") {
        follower.fire("moveend");
        onMove(centre, zoom);
      }
      following = false;
    });
  }
}
