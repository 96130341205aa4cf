// The recorder, loaded by `--require`. It steps in wherever outside code imports the library:
// in `require`, in `import`, and in the module systems that Jest and Vitest build on `vm`.
"use strict";
const Module = require("node:module");
const { pathToFileURL } = require("node:url");
const vm = require("node:vm");
const { isMainThread, parentPort } = require("node:worker_threads");
const { isObject } = require("./values.cjs");
const { libraryPath, projectPath } = require("./workspace.cjs");

const JEST_WRAPPER = "Object.<anonymous>";
const pathsOfExports = new WeakMap();
let wrapping;

function watchRequire() {
  const load = Module._load;
  Module._load = function (request, parent, isMain) {
    if (!isMain && !parent?.filename && libraryPath(request)) exposeOnceRun(Module._cache[request]);
    const exports = Reflect.apply(load, this, arguments);
    if (isMain || !isObject(exports)) return exports;
    if (libraryPath(parent?.filename)) return wrapping.unwrap(exports);
    const library = libraryPath(resolved(request, parent));
    return library ? wrapping.expose(library, exports) : exports;
  };
}

/** An `import` of CommonJS ignores what `_load` returns, and takes the exports as the module left them. */
function exposeOnceRun(module) {
  if (!module || module.loaded) return;
  module._compile = function (...args) {
    const result = Reflect.apply(Module.prototype._compile, this, args);
    this.exports = wrapping.expose(libraryPath(this.filename), this.exports);
    return result;
  };
}

function resolved(request, parent) {
  try {
    return Module._resolveFilename(request, parent);
  } catch {
    return undefined;
  }
}

function watchImport() {
  globalThis[Symbol.for("pevo.bindExports")] = wrapping.bindExports;
  Module.register?.("./record-hooks.mjs", pathToFileURL(__filename));
}

function imported(exports) {
  return pathsOfExports.has(exports) ? wrapping.expose(pathsOfExports.get(exports), exports) : exports;
}

/** `body` runs one module, and gets its means to import and export as parameters. */
function watchBody(body, file, parameters = /\(([^)]*)\)/.exec(body)?.[1].split(",") ?? []) {
  const names = parameters.map((name) => name.trim());
  const library = libraryPath(file);
  return function (...args) {
    const given = Object.fromEntries(names.map((name, position) => [name, args[position]]));
    if (library) {
      const result = Reflect.apply(body, this, args);
      const exports = given.__vite_ssr_exports__ ?? given.module?.exports;
      if (isObject(exports)) pathsOfExports.set(exports, library);
      return result;
    }
    const watched = args.map((load, position) => {
      if (names[position] === "require" && typeof load === "function") {
        return new Proxy(load, { apply: (...call) => imported(Reflect.apply(...call)) });
      }
      if (!/^__vite_ssr_(dynamic_)?import__$/.test(names[position])) return load;
      return async (...request) => imported(await load(...request));
    });
    return Reflect.apply(body, this, watched);
  };
}

function watchCompiled(result, options, parameters) {
  const file = options?.filename;
  if (typeof file !== "string" || !projectPath(file)) return result;
  if (isObject(result) && Object.hasOwn(result, JEST_WRAPPER)) {
    return { [JEST_WRAPPER]: watchBody(result[JEST_WRAPPER], file) };
  }
  if (typeof result !== "function") return result;
  const isModule = parameters?.includes("require") || String(result).includes("__vite_ssr_import__");
  return isModule ? watchBody(result, file, parameters) : result;
}

function watchVm() {
  const { compileFunction, runInContext, runInThisContext, Script } = vm;
  vm.compileFunction = (...args) => watchCompiled(compileFunction(...args), args[2], args[1]);
  vm.runInContext = (...args) => watchCompiled(runInContext(...args), args[2]);
  vm.runInThisContext = (...args) => watchCompiled(runInThisContext(...args), args[1]);
  const optionsOfScripts = new WeakMap();
  vm.Script = new Proxy(Script, {
    construct(type, args, newTarget) {
      const script = Reflect.construct(type, args, newTarget);
      optionsOfScripts.set(script, args[1]);
      return script;
    },
  });
  for (const method of ["runInContext", "runInThisContext"]) {
    const run = Script.prototype[method];
    Script.prototype[method] = function (...args) {
      return watchCompiled(Reflect.apply(run, this, args), optionsOfScripts.get(this));
    };
  }
  Module.syncBuiltinESMExports();
}

// The thread that runs import hooks loads this file too. It is the only worker without a port.
if (isMainThread || parentPort) {
  try {
    wrapping = require("./wrapping.cjs");
    watchRequire();
    watchVm();
    watchImport();
  } catch {
    // The command goes on, unrecorded.
  }
}
