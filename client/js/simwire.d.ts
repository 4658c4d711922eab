// Field names are those of the wire, which docs/reference/protocol.md explains.

/** Row-major. `bool` comes as a Uint8Array, and `float16` as a Uint16Array of its bits. */
export interface NdArray<Data> {
  dtype: string;
  shape: number[];
  data: Data;
}

export interface Observation {
  instruction: string;
  /** The instruction in its parts, on a task with rounds. */
  round?: { task: string; text: string; index: number };
  /** How the episode stands, such as its score, on a track that tells. */
  feedback?: Record<string, number>;
  /** RGB, of shape [height, width, 3]. */
  images: Record<string, NdArray<Uint8Array>>;
  /** Metres along the optical axis. */
  depth?: Record<string, NdArray<Float32Array>>;
  calibration?: Record<string, { intrinsics: NdArray<Float64Array>; camera_to_world: NdArray<Float64Array> }>;
  /** On a user's Gymnasium env, each array has the `dtype` that the env gave it. */
  state?: Record<string, NdArray<Float64Array>>;
  /** Only on such an env: its own observation. */
  raw?: unknown;
  oracle?: Record<string, unknown>;
}

export interface ObservationContract {
  cameras: Record<string, { width: number; height: number; depth: boolean; orientation: "native" | "rot180" | "vflip" | "hflip" }>;
  images: "always" | "on_request";
  state: Record<string, number[]>;
  aliases?: Record<string, string>;
  feedback?: string[];
  structured_prompt?: boolean;
}

export interface ActionContract {
  size: number;
  dtype: "float32" | "float64";
  /** Each bound is a list only if the columns differ in it. */
  low: number | number[];
  high: number | number[];
  clip: "none" | "host" | "node" | "never";
  max_chunk: number;
  control_hz: number;
  columns?: string[];
  hold?: number[];
  absolute?: string[];
  grippers?: { column: string; open: number; closed: number }[];
  description?: string;
  discrete?: boolean;
}

export interface Limits {
  max_steps: number | null;
  max_policy_calls: number | null;
  replan_interval: number | null;
  episode_seconds: number | null;
}

export interface Description {
  track: string;
  protocol_id: string;
  dev: boolean;
  scored: boolean;
  oracle: string[];
  verbs: string[];
  observation: ObservationContract;
  action: ActionContract;
  limits: Limits;
  bridge_presets: Record<string, unknown>;
  feedback: string[];
  episode: string | null;
  active: boolean;
  next_seq: number;
  evaluator?: Record<string, unknown>;
  one_hot?: Record<string, number>;
  episodes?: number;
  training_seed?: number | null;
  seconds_left?: number;
}

export interface TaskSpec {
  instruction: string;
  observation: ObservationContract;
  action: ActionContract;
  varying: string[];
  limits?: Limits;
  full_action?: { move_m: number; turn_rad: number };
}

export interface Started {
  episode: string;
  next_seq: number;
  seed: number;
  phase: string;
  episode_index: number;
  task_spec: TaskSpec;
  step?: number;
  delay?: number;
  observation: Observation;
}

export interface Progress {
  episode: string;
  next_seq: number;
  done: boolean;
  executed: number;
  /** With `done`: a continued episode has no outcome yet, and the next reset takes it up at its break. */
  diverged?: boolean;
  /** Under a delay: the controls that pass before the next call takes effect. */
  delay?: number;
  step: number;
  feedback: Record<string, unknown>;
  observation?: Observation;
}

export type Action = readonly number[] | Float32Array | Float64Array;
/** Values to keep with a decision. An image is rows of numbers, or of RGB triples from 0 to 255. */
export type Log = Record<string, number | string | number[][] | number[][][]>;
export type Actions = Action | readonly Action[];
type Seen = Progress & { observation: Observation };

/** Return one action, a chunk, or null to stop the episode. `step` is 0 at the start of each episode. */
export type Policy = (
  observation: Observation,
  info: { step: number; delay: number; started: Started },
) => Actions | null | Promise<Actions | null>;

export class SimwireError extends Error {}

/** The node did not answer in time. The request may or may not have run. */
export class NoReply extends SimwireError {}

/** `moved` says whether the simulator may have moved, and `ended` whether the request ended the episode. */
export class Refusal extends SimwireError {
  code: string;
  moved: boolean;
  ended: boolean;
}

/** A connection to one node. Await each call before the next. */
export class Client {
  /**
   * `endpoint` and `key` default to SIMWIRE_ENDPOINT and SIMWIRE_ACTOR_KEY. A request is sent again every
   * `resendAfter` seconds (5), and fails with NoReply once `timeout` seconds (600) have passed.
   */
  constructor(options?: { endpoint?: string; key?: string; timeout?: number; resendAfter?: number });
  /** Play the whole schedule, and clip where the track asks for it. What `act` throws ends only its episode. */
  play(act: Policy): Promise<void>;
  describe(): Promise<Description>;
  /** Start the next scheduled episode or, on a development node, the one that is named. */
  reset(options?: { task?: string; seed?: number; index?: number }): Promise<Started>;
  /** Start each scheduled episode in turn. End one before asking for the next. */
  episodes(): AsyncGenerator<Started, void>;
  step(actions: Actions, report?: { usage?: Record<string, number>; provider?: string; log?: Log; clipped?: number }): Promise<Seen>;
  observe(): Promise<Seen>;
  restart(): Promise<Seen>;
  stop(): Promise<Progress>;
  /** End the episode as a policy error. A client that has started none ends the one that was left running. */
  abort(reason?: string): Promise<Progress>;
  /** Drop the connection. The node and its episode go on. */
  close(): void;
}
