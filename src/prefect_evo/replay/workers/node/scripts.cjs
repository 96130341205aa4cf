// What V8 knows of the loaded scripts: their text, the home of a function, and which parts ran.
"use strict";
const { hideRoot, projectPath } = require("./workspace.cjs");

// V8 leaves out a block that ran as often as the code around it, so branches are found in the text.
const BRANCH = /(?:[{}]|\?(?!\.)\??|&&|\|\||\belse\b|\bcase\b[^:\n]*:|\s:|\)(?=\s*[\w$]))\s*(?=[^\s{}])/g;
const urls = new Map();
let session;

function ask(method, parameters) {
  if (!session) {
    session = new (require("node:inspector").Session)();
    session.connect();
    session.on("Debugger.scriptParsed", ({ params }) => params.url && urls.set(params.scriptId, params.url));
    // It stays enabled: turning it off would wipe the counts of a coverage tool.
    ask("Debugger.enable");
    ask("Debugger.setSkipAllPauses", { skip: true });
  }
  let answer;
  session.post(method, parameters, (_error, result) => (answer = result));
  return answer;
}

function urlOfFunction(fn) {
  globalThis.__pevoFunction = fn;
  const { objectId } = ask("Runtime.evaluate", { expression: "__pevoFunction", objectGroup: "pevo" }).result;
  delete globalThis.__pevoFunction;
  const { internalProperties = [] } = ask("Runtime.getProperties", { objectId, ownProperties: true });
  ask("Runtime.releaseObjectGroup", { objectGroup: "pevo" });
  const location = internalProperties.find(({ name }) => name === "[[FunctionLocation]]");
  return urls.get(location?.value.value.scriptId);
}

const sourceOf = (scriptId) => ask("Debugger.getScriptSource", { scriptId }).scriptSource;
const watchScripts = () => ask("Profiler.enable");

function loadedSources() {
  const own = [...urls].filter(([, url]) => projectPath(url));
  return Object.fromEntries(own.map(([id, url]) => [projectPath(url), sourceOf(id)]));
}

/** Starts to count, and returns a function that gives the marks since it was last called. */
function startMarking(other) {
  watchScripts();
  ask("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
  const scripts = new Map();

  function branchesIfChanged(script, { startOffset, endOffset }) {
    const key = `${startOffset}-${endOffset}`;
    if (!script.functions.has(key)) {
      const text = script.source.slice(startOffset, endOffset);
      const changed = text.length < script.source.length && !other[script.path].includes(hideRoot(text));
      const offsetOf = (match) => startOffset + match.index + match[0].length;
      script.functions.set(key, changed && Array.from(text.matchAll(BRANCH), offsetOf));
    }
    return script.functions.get(key);
  }

  function marksIn(script, functions) {
    const extents = functions.map(({ ranges }) => ranges[0]);
    return functions.flatMap(({ ranges }) => {
      const [whole] = ranges;
      const branches = whole.count > 0 && branchesIfChanged(script, whole);
      if (!branches) return [];
      const inner = extents.filter((range) => range.startOffset > whole.startOffset);
      const ran = (offset) => {
        const holds = (range) => range.startOffset <= offset && offset < range.endOffset;
        return ranges.findLast(holds).count > 0 && !inner.some(holds);
      };
      return [whole.startOffset, ...branches.filter(ran)].map((offset) => `${script.path}:${offset}`);
    });
  }

  return () =>
    ask("Profiler.takePreciseCoverage").result.flatMap(({ scriptId, url, functions }) => {
      if (!scripts.has(scriptId)) {
        const path = projectPath(url);
        const differs = path && Object.hasOwn(other, path);
        scripts.set(scriptId, differs && { path, source: sourceOf(scriptId), functions: new Map() });
      }
      return scripts.get(scriptId) ? marksIn(scripts.get(scriptId), functions) : [];
    });
}

module.exports = { loadedSources, startMarking, urlOfFunction, watchScripts };
