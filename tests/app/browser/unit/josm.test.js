import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import test from "node:test";
import { URL } from "node:url";

import { openInJosm } from "../../../../app/browser/josm.js";

test("JOSM gets the file whole in a new layer, and each refusal is explained", async () => {
  const loaded = [];
  let status = 200;
  // As JOSM's documentation has it: only GET, and `data` is mandatory.
  const josm = createServer((request, response) => {
    const { pathname, searchParams } = new URL(request.url, "http://localhost");
    const isCommand = request.method === "GET" && pathname === "/load_data" && searchParams.has("data");
    if (isCommand) loaded.push(Object.fromEntries(searchParams));
    response.writeHead(isCommand ? status : 400, { "Access-Control-Allow-Origin": "*", Connection: "close" }).end("OK\r\n");
  }).listen(0, "127.0.0.1");
  await once(josm, "listening");
  const address = `http://127.0.0.1:${josm.address().port}`;
  const xml = '<osm version="0.6"><node id="-1" lat="1" lon="2"><tag k="name" v="A&amp;B + é #1"/></node></osm>';
  try {
    assert.match(await openInJosm(xml, "north & south", address), /open in JOSM/);
    assert.deepEqual(loaded, [{ new_layer: "true", layer_name: "north & south", data: xml }]);
    assert.match(await openInJosm(xml.repeat(20000), "large", address), /Download the file/);
    status = 403;
    assert.match(await openInJosm(xml, "north", address), /did not allow/);
    josm.removeAllListeners("request").on("request", (request) => request.destroy());
    assert.match(await openInJosm(xml, "north", address), /does not answer/);
  } finally {
    josm.close();
  }
});
