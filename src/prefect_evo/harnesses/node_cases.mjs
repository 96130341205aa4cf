// Gives the cases of tinybench and Benchmark.js little time, and prints them in Bencher's format.
// $PEVO_CASES is a pattern for the names of those to measure. The others run once, since the script may
// expect a result of each. Without it, all run once, and each says whether it entered the project's code.
import { existsSync, realpathSync, writeSync } from "node:fs";
import { Session } from "node:inspector";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import { pathToFileURL } from "node:url";

const MILLISECONDS = 200;
const NOT_THE_LIBRARY = /(^|\/)(node_modules|tests?|perf)\/|bench/i;
const wanted = process.env.PEVO_CASES ? new RegExp(process.env.PEVO_CASES) : null;
const root = `${realpathSync(process.env.PEVO_WORKTREE ?? ".")}/`;
const seen = new Map();
const titles = new Set();
const session = wanted ? null : new Session();

session?.connect();
session?.post("Profiler.enable");
session?.post("Profiler.startPreciseCoverage", { callCount: true });

function hasEnteredSinceAsked() {
  let scripts = [];
  session.post("Profiler.takePreciseCoverage", (_, answer) => (scripts = answer.result));
  return scripts.some(({ url, functions }) => {
    const path = url.startsWith("file://") ? decodeURI(url.slice(7)) : url;
    const isOurs = path.startsWith(root) && !NOT_THE_LIBRARY.test(path.slice(root.length));
    return isOurs && functions.some((one) => one.ranges[0].count);
  });
}

function named(...parts) {
  const name = parts.filter(Boolean).join(" ").replace(/\s+/g, " ").replace(/[. ]+$/, "") || "case";
  seen.set(name, (seen.get(name) ?? 0) + 1);
  return seen.get(name) > 1 ? `${name} (${seen.get(name)})` : name;
}

function start() {
  if (session) hasEnteredSinceAsked();
}

function report(name, seconds) {
  if (session) {
    writeSync(1, `\npevo: ${hasEnteredSinceAsked() ? "own" : "other"} case: ${name}\n`);
  } else if (wanted.test(name) && seconds > 0) {
    writeSync(1, `\n${JSON.stringify({ [name]: { latency: { value: seconds * 1e9 } } })}\n`);
  }
}

// The script's own rows for these cases say the same again, or come from a single run.
function hideRowsOf(title) {
  if (!titles.size) {
    const write = process.stdout.write.bind(process.stdout);
    const isRow = (text) => /ops\/s/.test(text) && [...titles].some((one) => String(text).includes(one));
    process.stdout.write = (text, ...rest) => write(isRow(text) ? "" : text, ...rest);
  }
  titles.add(title);
}

function patchBenchmarkJs(Benchmark) {
  const run = Benchmark.prototype.run;
  Benchmark.prototype.run = function (...given) {
    if (!this._original) {
      const name = named(this.name);
      hideRowsOf(this.name);
      const seconds = wanted?.test(name) ? MILLISECONDS / 1000 : 0;
      const limits = { maxTime: seconds, minTime: seconds / 10 || 1e-4, minSamples: seconds ? 5 : 1 };
      Object.assign(this.options, limits); // Each run starts from these.
      this.on("complete", () => report(name, this.error ? 0 : Math.min(...this.stats.sample)));
      start();
    }
    return run.apply(this, given);
  };
}

function patchTinybench(Bench) {
  const add = Bench.prototype.add;
  Bench.prototype.add = function (title, ...given) {
    const result = add.call(this, title, ...given);
    const [task, name] = [this.getTask(title), named(this.name, title)];
    hideRowsOf(title);
    const time = wanted?.test(name) ? MILLISECONDS : 0;
    const limits = { time, warmupTime: time / 4, iterations: time ? 5 : 2, warmupIterations: 1 };
    for (const method of ["warmup", "warmupSync", "run", "runSync"].filter((one) => task[one])) {
      const original = task[method];
      task[method] = (...rest) => {
        Object.assign(this.opts ?? this, limits);
        if (method.startsWith("warmup")) return original.apply(task, rest);
        const done = (value) => (report(name, (task.result?.latency ?? task.result)?.mean / 1000), value);
        start();
        return method === "run" ? original.apply(task, rest).then(done) : done(original.apply(task, rest));
      };
    }
    return result;
  };
}

const require = createRequire(resolve(process.argv[1] ?? "script.js"));

function installed(name) {
  try {
    return require.resolve(name);
  } catch {
    return null;
  }
}

const [benchmarkJs, tinybench] = ["benchmark", "tinybench"].map(installed);
if (benchmarkJs) patchBenchmarkJs(require(benchmarkJs));
// Up to version 4 it comes as two modules, of which the script may load either.
for (const file of tinybench ? ["index.js", "index.cjs"].map((one) => join(dirname(tinybench), one)) : []) {
  if (existsSync(file)) patchTinybench(file.endsWith("cjs") ? require(file).Bench : (await import(pathToFileURL(file))).Bench);
}
