export type TaskId = string | number;
export type Direction = "max" | "min";

export interface Result {
  score: number;
  tasks: Record<string, number>;
  started_at: string;
  ended_at: string;
  metrics?: Record<string, number>;
  tasks_meta?: Record<string, { direction: Direction }>;
}

export interface Trace {
  experiment_id: string;
  task_id: string;
  status: string;
  score: number;
  [key: string]: unknown;
}

/** Keys beyond these go into the trace as they are. */
export interface Report {
  score: number;
  status?: string;
  passThreshold?: number;
  summary?: string;
  failureReason?: string;
  cost?: unknown;
  startedAt?: string;
  endedAt?: string;
  artifacts?: unknown;
  direction?: Direction;
  [key: string]: unknown;
}

/** Where results go. */
export interface Backend {
  setup(options: { tracesDir?: string; experimentId?: string }): void;
  writeTrace(trace: Trace): void;
  emitResult(result: Result): void | Promise<void>;
  emitGateSummary(summary: { passed: boolean; lines: string[] }): void;
}

/** The files that pevo names in the environment, or else the standard streams. */
export class LocalBackend {}
export interface LocalBackend extends Backend {}
export function defaultBackend(): Backend;

/** One run of a benchmark. */
export class Run {
  constructor(options?: { experimentId?: string; backend?: Backend });
  readonly experimentId: string;
  /** The seed for all that is random in this run. Outside pevo it is 0. */
  readonly seed: number;
  /** Those of the tasks that this run is asked for: all of them, except in a race. */
  selected<T extends TaskId>(taskIds: Iterable<T>): T[];
  /** Report a point of the learning curve. pevo may end a run whose curve is hopeless. */
  progress(step: number, value: number): void;
  /** Keep any JSON value for the task's trace. */
  log(taskId: TaskId, data: unknown): void;
  /** Write the task's trace now. A second report of a task replaces the first. */
  report(taskId: TaskId, report: Report): void;
  /** Publish the result. The score is by default the tasks' mean, or 0 with none. A second call gives `{}`. */
  finish(options?: { score?: number; metrics?: Record<string, number> }): Promise<Partial<Result>>;
}

/** Checks that must all pass. */
export class Gate {
  constructor(options?: { threshold?: number; backend?: Backend });
  /** `passed` decides, or else whether the score reaches the threshold. */
  check(taskId: TaskId, outcome: { score?: number; passed?: boolean; detail?: string }): void;
  /** Print the checks, and exit: with 1 if any failed. */
  finish(): never;
}
