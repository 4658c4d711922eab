// The JavaScript client of a simwire node. docs/reference/protocol.md defines the wire, and simwire.d.ts documents this module.

import { decode as unpack, encode as pack } from "@msgpack/msgpack";
import { Request } from "zeromq";

const WIRE_VERSION = 1;
const MAX_REQUEST_BYTES = 262144;
const ARRAY_TYPES = new Map(
  Object.entries({
    bool: Uint8Array,
    uint8: Uint8Array,
    uint16: Uint16Array,
    uint32: Uint32Array,
    uint64: BigUint64Array,
    int8: Int8Array,
    int16: Int16Array,
    int32: Int32Array,
    int64: BigInt64Array,
    float16: Uint16Array,
    float32: Float32Array,
    float64: Float64Array,
  }),
);

export class SimwireError extends Error {
  name = this.constructor.name;
}

export class NoReply extends SimwireError {}

export class Refusal extends SimwireError {
  constructor({ code, message, moved, ended }) {
    super(message);
    Object.assign(this, { code, moved, ended });
  }
}

export class Client {
  #endpoint;
  #key;
  #timeout;
  #resendAfter;
  #socket;
  #episode = "";
  #seq = 0;
  #busy = false;

  constructor({ endpoint, key, timeout = 600, resendAfter = 5 } = {}) {
    this.#endpoint = given(endpoint, "SIMWIRE_ENDPOINT");
    this.#key = given(key, "SIMWIRE_ACTOR_KEY");
    this.#timeout = timeout;
    this.#resendAfter = resendAfter;
    this.#connect();
  }

  describe() {
    return this.#request("describe");
  }

  async reset({ task, seed, index } = {}) {
    const after = (await this.describe()).episode ?? undefined;
    const started = await this.#request("reset", { after, task, seed, index });
    this.#episode = started.episode;
    this.#seq = started.next_seq;
    return started;
  }

  async *episodes() {
    for (;;) {
      try {
        yield await this.reset();
      } catch (error) {
        if (error.code === "schedule_done") return;
        throw error;
      }
    }
  }

  async step(actions, { usage, provider, log, clipped = 0 } = {}) {
    // As an array part, since msgpack would turn -0 into the integer 0, and the simulator's state tells them apart.
    const rows = rowsOf(actions);
    if (!rows) return this.#call("step", { usage, provider, log, actions, clipped }); // the node names what is wrong
    const reference = { $part: 1, dtype: "float64", shape: [rows.length, rows[0].length] };
    return this.#call("step", { usage, provider, log, actions: reference, clipped }, Float64Array.from(rows.flat()));
  }

  observe() {
    return this.#call("observe");
  }

  restart() {
    return this.#call("restart");
  }

  stop() {
    return this.#call("stop");
  }

  async abort(reason = "") {
    if (!this.#episode) {
      const { episode, next_seq } = await this.describe(); // another process may have left one running
      [this.#episode, this.#seq] = [episode ?? "", next_seq];
    }
    return this.#call("abort", { reason: String(reason).slice(0, 16384) });
  }

  async play(act) {
    for await (const started of this.episodes()) {
      try {
        await this.#playEpisode(started, act);
      } catch (error) {
        if (error instanceof NoReply) throw error;
        console.error(error instanceof SimwireError ? error.message : error);
        if ((await this.describe()).active) await this.abort(error);
      }
    }
  }

  close() {
    this.#socket.close();
  }

  async #playEpisode(started, act) {
    const { clip, low, high } = started.task_spec.action;
    const at = (bound, column) => (Array.isArray(bound) ? bound[column] : bound);
    const beyond = (value, i) => Number.isFinite(value) && (value < at(low, i) || value > at(high, i));
    const clamp = (value, i) => (beyond(value, i) ? Math.min(at(high, i), Math.max(at(low, i), value)) : value);
    let progress = { observation: started.observation, step: started.step ?? 0, delay: started.delay, done: false };
    while (!progress.done) {
      const actions = await act(progress.observation, { step: progress.step, delay: progress.delay ?? 0, started });
      const rows = clip === "host" && rowsOf(actions);
      if (actions === null) progress = await this.stop();
      else if (!rows) progress = await this.step(actions);
      else {
        const clipped = rows.filter((row) => row.some(beyond)).length;
        progress = await this.step(rows.map((row) => row.map(clamp)), { clipped });
      }
    }
  }

  async #call(verb, fields, ...arrays) {
    const progress = await this.#request(verb, { episode: this.#episode, seq: this.#seq, ...fields }, arrays);
    this.#seq = progress.next_seq;
    return progress;
  }

  async #request(verb, fields, arrays = []) {
    if (this.#busy) throw new SimwireError("a request is still waiting for its reply: await each call");
    const map = pack({ v: WIRE_VERSION, verb, key: this.#key, ...fields }, { ignoreUndefined: true });
    const size = arrays.reduce((sum, array) => sum + array.byteLength, map.byteLength);
    if (size > MAX_REQUEST_BYTES) {
      // Refused here, since the node cannot answer a request with a huge part.
      const message = `the request has ${size} bytes, and the limit is ${MAX_REQUEST_BYTES}`;
      throw new Refusal({ code: "too_large", message, moved: false, ended: false });
    }
    this.#busy = true;
    try {
      const reply = decode(await this.#exchange([map, ...arrays]));
      if (!reply.ok) throw new Refusal(reply.error);
      return reply;
    } finally {
      this.#busy = false;
    }
  }

  async #exchange(parts) {
    const deadline = performance.now() + 1000 * this.#timeout;
    do {
      try {
        await this.#socket.send(parts);
        return await this.#socket.receive();
      } catch (error) {
        if (error.code !== "EAGAIN") throw error;
        this.close(); // and with it any late reply
        this.#connect();
      }
    } while (performance.now() < deadline);
    throw new NoReply(`no reply from ${this.#endpoint} in ${this.#timeout} s: is \`simwire serve\` running there?`);
  }

  #connect() {
    const wait = Math.ceil(1000 * Math.min(this.#resendAfter, this.#timeout));
    this.#socket = new Request({ linger: 0, sendTimeout: wait, receiveTimeout: wait });
    try {
      this.#socket.connect(this.#endpoint);
    } catch (error) {
      this.close();
      const forms = "write tcp://127.0.0.1:PORT or ipc://PATH";
      throw new SimwireError(`cannot use the endpoint '${this.#endpoint}' (${error.message}): ${forms}`);
    }
  }
}

function given(value, variable) {
  const text = (value || process.env[variable] || "").trim();
  if (text) return text;
  throw new SimwireError(`${variable} is not set: run this under \`simwire eval\`, or set it as \`simwire serve\` prints`);
}

/** One action or a chunk as plain rows of equal length, or null if it is not numbers of such a shape. */
function rowsOf(actions) {
  const isList = (value) => (Array.isArray(value) || ArrayBuffer.isView(value)) && value.length > 0;
  if (!isList(actions)) return null;
  const rows = Array.from(isList(actions[0]) ? actions : [actions], (row) => (isList(row) ? Array.from(row) : null));
  const fits = (row) => row?.length === rows[0].length && row.every((value) => typeof value === "number");
  return rows.every(fits) ? rows : null;
}

function decode(parts) {
  let message;
  try {
    message = unpack(parts[0]);
  } catch (error) {
    throw malformed(error.message);
  }
  if (message?.constructor !== Object) throw malformed("its first part is not a map");
  return revive(message, parts);
}

function revive(value, parts) {
  if (value === null || typeof value !== "object" || ArrayBuffer.isView(value)) return value;
  if ("$part" in value) return arrayIn(parts, value);
  for (const key in value) value[key] = revive(value[key], parts);
  return value;
}

function arrayIn(parts, { $part, dtype, shape }) {
  const Type = ARRAY_TYPES.get(dtype);
  const part = Number.isInteger($part) && $part > 0 && parts[$part];
  const sound = Array.isArray(shape) && shape.every((length) => Number.isInteger(length) && length >= 0);
  const count = sound ? shape.reduce((product, length) => product * length, 1) : NaN;
  if (!Type || !part || part.length !== count * Type.BYTES_PER_ELEMENT) throw malformed("an array does not match its part");
  const aligned = part.byteOffset % Type.BYTES_PER_ELEMENT ? new Uint8Array(part) : part;
  return { dtype, shape, data: new Type(aligned.buffer, aligned.byteOffset, count) };
}

function malformed(problem) {
  return new SimwireError(`the reply is malformed (${problem}): is this a simwire node?`);
}
