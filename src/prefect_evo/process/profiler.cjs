// Starts V8's own profiler in each Node process of one command, and writes $PEVO_PROFILE.PID at its exit.
const { writeFileSync } = require("fs");
const { Session } = require("inspector");
const { threadId } = require("worker_threads");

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
process.on("exit", () => {
  session.post(memory ? "HeapProfiler.stopSampling" : "Profiler.stop", (error, result) => {
    if (!error) writeFileSync(target, JSON.stringify({ ...result.profile, samples: [], timeDeltas: [] }));
  });
});
