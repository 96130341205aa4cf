// Starts V8's own profiler in each Node process of one command, and writes $PEVO_PROFILE.PID when it ends.
const { readFileSync, writeFileSync } = require("fs");
const { Session } = require("inspector");
const { SourceMap } = require("module");
const { pathToFileURL } = require("url");
const { BroadcastChannel, Worker, threadId } = require("worker_threads");

const target = `${process.env.PEVO_PROFILE}.${process.pid}.${threadId}`;
const memory = process.env.PEVO_PROFILE_MODE === "memory";
const session = new Session();

session.connect();
if (memory) {
  session.post("HeapProfiler.startSampling", {
    includeObjectsCollectedByMajorGC: true,
    includeObjectsCollectedByMinorGC: true,
  });
} else {
  session.post("Profiler.enable");
  session.post("Profiler.start");
}

function write() {
  process.off("exit", write);
  session.post(memory ? "HeapProfiler.stopSampling" : "Profiler.stop", (error, result) => {
    if (error) return;
    const maps = sourceMaps();
    const nodes = result.profile.nodes ? [...result.profile.nodes] : [result.profile.head];
    for (const node of nodes) {
      if (!result.profile.nodes) nodes.push(...node.children);
      const map = maps(node.callFrame.scriptId);
      if (map) moveToSource(node, map);
    }
    writeFileSync(target, JSON.stringify({ ...result.profile, samples: [], timeDeltas: [] }));
  });
}

// The debugger also knows the maps of code that was compiled in memory, as tsx and Vitest do.
function sourceMaps() {
  const scripts = new Map();
  session.on("Debugger.scriptParsed", ({ params }) => scripts.set(params.scriptId, params));
  session.post("Debugger.enable");
  session.post("Debugger.disable");
  const maps = new Map();
  return (id) => {
    if (!maps.has(id)) maps.set(id, readMap(scripts.get(id)));
    return maps.get(id);
  };
}

function readMap(script) {
  if (!script?.sourceMapURL || script.url.includes("/node_modules/")) return null;
  try {
    const home = script.url.startsWith("file:") ? script.url : pathToFileURL(script.url);
    const address = new URL(script.sourceMapURL, home);
    const isInline = address.protocol === "data:";
    const text = isInline ? Buffer.from(address.href.split(",").pop(), "base64") : readFileSync(address);
    const payload = JSON.parse(text);
    const root = (payload.sourceRoot || "").replace(/[^/]$/, "$&/");
    payload.sources = payload.sources.map((name) => {
      const path = (root + name).replace(/^webpack:\/\/[^/]*\//, `${process.cwd()}/`);
      return new URL(path, isInline ? home : address).href;
    });
    return new SourceMap(payload);
  } catch {
    return null; // Its frames keep their places in the built file.
  }
}

const MINIFIED = 500;

function moveToSource(node, map) {
  const frame = node.callFrame;
  const start = map.findEntry(frame.lineNumber, frame.columnNumber);
  if (!start.originalSource) return;
  Object.assign(frame, { url: start.originalSource, lineNumber: start.originalLine });
  // V8 counts ticks by line alone, which says nothing where one line holds the whole program.
  node.positionTicks = (node.positionTicks || []).flatMap((tick) => {
    const end = map.findEntry(tick.line - 1, Number.MAX_SAFE_INTEGER);
    const isKnown = end.generatedColumn < MINIFIED && end.originalSource === start.originalSource;
    return isKnown ? [{ line: end.originalLine + 1, ticks: tick.ticks }] : [];
  });
}

process.once("exit", write);
// Test runners end their workers with a signal, and a process that dies of one has no exit event.
for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) {
  process.prependOnceListener(signal, () => {
    write();
    if (!process.listenerCount(signal)) process.kill(process.pid, signal);
  });
}

// Nor has a thread that is terminated, so it is first given a second to write.
const requests = new BroadcastChannel("pevo-profile");
requests.onmessage = ({ data }) => {
  if (data.threadId !== threadId) return;
  write();
  Atomics.store(data.written, 0, 1);
  Atomics.notify(data.written, 0);
};
requests.unref();
const terminate = Worker.prototype.terminate;
Worker.prototype.terminate = function (...given) {
  if (this.threadId > 0) {
    const written = new Int32Array(new SharedArrayBuffer(4));
    requests.postMessage({ threadId: this.threadId, written });
    Atomics.wait(written, 0, 0, 1000);
  }
  return terminate.apply(this, given);
};
