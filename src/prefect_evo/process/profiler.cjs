// Starts V8's own profiler in each Node process of one command, and writes $PEVO_PROFILE.PID when it ends.
const { writeFileSync } = require("fs");
const { Session } = require("inspector");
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
    if (!error) writeFileSync(target, JSON.stringify({ ...result.profile, samples: [], timeDeltas: [] }));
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
