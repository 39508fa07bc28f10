/** An element with properties and children. Strings among the children stay text. */
export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** An address under the app's root, wherever that is mounted. */
export function address(path) {
  return new URL("../../", import.meta.url).href + path;
}

export function post(path, body) {
  return fetch(address(path), {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(30000),
  });
}
