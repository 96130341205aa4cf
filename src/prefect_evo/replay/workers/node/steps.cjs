// Builds the values of a step, and makes its call.
"use strict";
const { types } = require("node:util");
const { decode, isObject } = require("./values.cjs");
const { showRoot } = require("./workspace.cjs");

const factories = new Map();
const nothing = () => undefined;

/** The ids that a stored value, or a list of them, refers to. */
function refsIn(value, ids = new Set()) {
  if (Array.isArray(value)) for (const item of value) refsIn(item, ids);
  else if (value?.t === "ref") ids.add(value.v[0]);
  else if (isObject(value)) refsIn(value.v, ids);
  return ids;
}

function evaluate(source) {
  // The second form is for a method. tsx and esbuild put calls of `__name` into the functions they compile.
  for (const expression of [`(${source}\n)`, `Object.values({${source}\n})[0]`]) {
    try {
      if (!factories.has(source)) {
        factories.set(source, new Function("__name", `"use strict"; return ${showRoot(expression)};`));
      }
      return factories.get(source)((fn) => fn);
    } catch {
      continue;
    }
  }
  return undefined;
}

function forgiveLostClosure(error) {
  if (!(error instanceof ReferenceError)) throw error;
}

function buildCallback(source, onCall) {
  const fn = source === null ? undefined : evaluate(source);
  return new Proxy(typeof fn === "function" ? fn : function () {}, {
    apply(target, self, args) {
      onCall(args);
      try {
        const result = Reflect.apply(target, self, args);
        return types.isPromise(result) ? result.catch(forgiveLostClosure) : result;
      } catch (error) {
        return forgiveLostClosure(error);
      }
    },
  });
}

/** The modules and the results that the steps of one program can refer to. */
class Scope {
  constructor(modules, onCallback = nothing) {
    this.modules = modules;
    this.results = new Map();
    this.special = (value) => {
      return value.t === "callback" ? buildCallback(value.v, onCallback) : this.follow(value);
    };
  }

  follow({ t, v }, length = v.length) {
    const starts = t === "name" ? this.modules : this.results;
    if (!starts.has(v[0])) throw new Error(`there is no ${v[0]}`);
    let value = starts.get(v[0]);
    for (let index = 1; index < length; index++) {
      const key = Array.isArray(v[index]) ? this.build(v[index][0]) : v[index];
      value = Array.isArray(v[index]) && types.isMap(value) ? value.get(key) : value[key];
    }
    return value;
  }

  build(value) {
    return decode(value, this.special);
  }

  /** The step's object, and for a plain call the object that holds it, which may be needed as `this`. */
  target(step) {
    const { on } = step;
    const isHeld = step.do === "call" && (on.t === "name" || on.t === "ref") && on.v.length > 1;
    return { on: this.build(on), holder: isHeld ? this.follow(on, on.v.length - 1) : undefined };
  }
}

function perform(step, { on, holder }, args) {
  if (step.do === "call") return Reflect.apply(on, holder, args);
  if (step.do === "method") return on[step.member](...args);
  if (step.do === "new") return new on(...args);
  if (step.do === "get") return on[step.member];
  if (step.do === "value") return args[0];
  on[step.member] = args[0];
  return undefined;
}

module.exports = { Scope, perform, refsIn };
