// Does what its arguments say with the JavaScript client, and prints each result as a line of JSON.
import { Client, Refusal, SimwireError } from "simwire";

const [mode, argument] = process.argv.slice(2);
const client = new Client(mode === "silence" ? { timeout: 0.3, resendAfter: 0.1 } : {});
const hex = (data) => Buffer.from(data.buffer, data.byteOffset, data.byteLength).toString("hex");
const spell = (_, value) => (value?.dtype ? { dtype: value.dtype, shape: value.shape, hex: hex(value.data) } : value);

async function show(request) {
  try {
    console.log(JSON.stringify(await request, spell));
  } catch (error) {
    if (!(error instanceof SimwireError)) throw error;
    console.log(JSON.stringify(error instanceof Refusal ? error.code : error.name));
  }
}

if (mode === "describe") for (let i = 0; i < Number(argument); i++) await show(client.describe());
if (mode === "silence") await show(client.describe());
if (mode === "session") {
  await show(client.reset({ task: "reach-v3", seed: 2 ** 32 - 1, index: 0 }));
  await show(client.step([[0.1, -0, 1, -1], Float32Array.of(0, 0, 0, 0.5)], { usage: { tokens: 3 }, provider: "model" }));
  for (const verb of ["observe", "restart", "stop"]) await show(client[verb]());
  await show(client.abort("why"));
}
if (mode === "log") await show(client.step([0, 0, 0, 0], { log: { a: 0.5, b: "é", c: [[1, 2.5]], d: [[[0, 9, 255]]] } }));
if (mode === "rough") {
  let episode = 0;
  await client.play((_, { step }) => {
    episode += step === 0;
    if (episode === 1) throw new Error("no plan");
    return episode === 2 ? [0, 0, 0] : step < 4 ? [[7, 0.1, -1, 1], [0.3, 1, 0, -0]] : null;
  });
}
client.close();
