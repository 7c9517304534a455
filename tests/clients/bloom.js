// Drives a filter through node-redis's own BF calls. Usage: bloom.js PORT PROTOCOL
const assert = require("node:assert/strict");
const { createClient, RESP_TYPES } = require("redis");

async function main() {
  const [port, protocol] = process.argv.slice(2);
  const client = await createClient({ url: `redis://127.0.0.1:${port}`, RESP: +protocol }).connect();
  const { bf } = client;

  assert.equal(await bf.reserve("f", 0.001, 1000, { EXPANSION: 4 }), "OK");
  assert.equal(await bf.add("f", "a"), true);
  assert.deepEqual(await bf.mAdd("f", ["a", "b", Buffer.from([0, 255])]), [false, true, true]);
  assert.equal(await bf.exists("f", "b"), true);
  assert.deepEqual(await bf.mExists("f", ["a", "z"]), [true, false]);
  assert.equal(await bf.card("f"), 3);
  const options = { CAPACITY: 5, ERROR: 0.01, NONSCALING: true };
  assert.deepEqual(await bf.insert("g", ["x", "x"], options), [true, false]);

  const info = await bf.info("f");
  const names = ["Capacity", "Number of filters", "Number of items inserted", "Expansion rate"];
  assert.deepEqual(names.map((name) => info[name]), [1000, 1, 3, 4]);

  const binary = client.withTypeMapping({ [RESP_TYPES.BLOB_STRING]: Buffer }).bf;
  let { iterator, chunk } = await binary.scanDump("f", 0);
  while (iterator) {
    await bf.loadChunk("copy", iterator, chunk);
    ({ iterator, chunk } = await binary.scanDump("f", iterator));
  }
  assert.deepEqual(await bf.mExists("copy", ["a", "z"]), [true, false]);

  await bf.info("missing").catch((error) => console.log(error.message.replace("ERR ", "")));
  await client.close();
}

main();
