// Which cells a person may be sent to, in order.

/**
 * The cells of `ranking` to "map" or to "check", from past `current` round to it. `states` and
 * `holders` are by cell. One's own cells that were sent back come first, unless already `visited`.
 */
export function cellsFor(purpose, { ranking, current, states, holders, closing, author, visited }) {
  const start = ranking.indexOf(current) + 1;
  const free = [...ranking.slice(start), ...ranking.slice(0, start)].filter((cell) => !(cell in holders) && !closing.includes(cell));
  const isOwn = (cell) => states[cell].mappers.includes(author);
  if (purpose === "check") return free.filter((cell) => states[cell]?.stage === "mapped" && !isOwn(cell));
  const open = free.filter((cell) => !states[cell] || states[cell].stage === "sent back");
  const isUrgent = (cell) => states[cell] && isOwn(cell) && cell !== current && !visited.has(cell);
  return [...open.filter(isUrgent), ...open.filter((cell) => !isUrgent(cell))];
}
