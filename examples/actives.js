// Actives and a Bloom filter with node-redis. Usage: node actives.js PORT
const { createClient } = require("redis");

async function main() {
  const client = await createClient({ url: `redis://127.0.0.1:${process.argv[2]}` }).connect();
  const days = "active:[2024-06-01..2024-06-30]";

  // Ids past 2^53 do not fit a JavaScript number, so send and receive them as strings.
  await client.sendCommand(["BM.ADD", "active:2024-06-01", "7", "1600000000000000001"]);
  console.log(await client.sendCommand(["BM.COUNT", "OR", days]));
  const [, ids] = await client.sendCommand(["BM.MEMBERS", "STRINGS", "OR", days]);
  console.log(ids.join(" "));

  await client.bf.add("seen", "ada@example.com");
  console.log(await client.bf.exists("seen", "ada@example.com"));
  await client.close();
}

main();
