// Stands between the library and its callers, and turns the outermost calls into steps.
"use strict";
const { types } = require("node:util");
const report = require("./report.cjs");
const { urlOfFunction } = require("./scripts.cjs");
const { encode, exportLabel, isClass, isObject, isPublic, kindOf, prototypesOf } = require("./values.cjs");
const { libraryPath } = require("./workspace.cjs");

const wrappers = new WeakMap();
const originals = new WeakMap();
const places = new WeakMap(); // The `name` or `ref` that leads to an object.
const memberKeys = new WeakMap();
const visited = new WeakSet();
const callersOwn = new WeakSet();
const reachedTypes = new WeakSet();
const homes = new Map();
const afterEachCall = [];
let depth = 0;
let leftOut = false;

const unwrap = (value) => originals.get(value) ?? value;
const wrapped = (value) => wrappers.get(value) ?? value;
const sourceOf = (fn) => Function.prototype.toString.call(fn);
const typeName = (value) => String(value?.constructor?.name ?? value);
const isBound = (fn) => String(fn.name).startsWith("bound ");

/** Does the recorder's own work, which must neither be recorded nor fail the command. */
function quietly(work) {
  depth += 1;
  try {
    return work();
  } catch {
    return undefined;
  } finally {
    depth -= 1;
  }
}

function inLibrary(fn) {
  const source = sourceOf(fn);
  if (!homes.has(source)) homes.set(source, Boolean(libraryPath(urlOfFunction(fn))));
  return homes.get(source);
}

/** After an `await`, or in a private function, the library calls itself with no wrapper above it. */
function calledByLibrary() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  try {
    Error.prepareStackTrace = (_error, frames) => frames.map((frame) => frame.getFileName());
    Error.stackTraceLimit = 10;
    return Boolean(libraryPath(new Error().stack.find((file) => file && file !== __filename)));
  } finally {
    Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  }
}

function storeSpecial(given) {
  const value = unwrap(given);
  const place = places.get(value);
  if (place) return { t: place.t, v: place.v };
  if (typeof value === "function" && !inLibrary(value)) {
    callersOwn.add(value);
    return { t: "callback", v: /\[native code\]\s*\}$/.test(sourceOf(value)) ? null : sourceOf(value) };
  }
  if (kindOf(value)) return undefined;
  throw Object.assign(new Error("out of reach"), { leftOut: wasLeftOut(value) });
}

// Tracking the results of calls beyond the limits would slow a benchmark, so their type has to tell.
const wasLeftOut = (value) => leftOut && isObject(value) && reachedTypes.has(Object.getPrototypeOf(value));

function labelOf(object) {
  const type = isObject(object) && typeof object !== "function" && !kindOf(object) && object.constructor;
  return places.get(type)?.label || type?.name || places.get(object)?.label || typeName(object);
}

function begin(action, on, member, args) {
  const place = places.get(on);
  const name = member === undefined ? place.label : `${labelOf(on)}.${member}`;
  if (!report.hasRoom(name, place) || (!place && wasLeftOut(on))) {
    leftOut = true;
    return undefined;
  }
  if (calledByLibrary()) return undefined;
  const spent = { size: 0 };
  try {
    const stored = encode(args, storeSpecial, spent);
    place.uses += 1;
    return { name, do: action, on: { t: place.t, v: place.v }, member, args: stored, options: {} };
  } catch (error) {
    if (!error.leftOut) report.addMissed(name);
    return undefined;
  } finally {
    report.spend(name, spent.size);
  }
}

function beginCall(fn, self, args) {
  const holder = places.get(self);
  const keys = isObject(self) && !holder?.isModule ? (memberKeys.get(fn) ?? []) : [];
  const key = keys.find((candidate) => unwrap(self[candidate]) === fn);
  if (key !== undefined && (holder || !places.has(fn))) return begin("method", self, key, args);
  return places.has(fn) ? begin("call", fn, undefined, args) : undefined;
}

function finish(step, result, raised) {
  const entry = report.addStep({ ...step, gave: result !== undefined }, raised);
  if (!entry) {
    leftOut = true;
    return;
  }
  const keep = (value) => quietly(() => adopt(value, { t: "ref", v: [entry.id], label: `${step.name}()` }));
  if (!types.isPromise(result)) keep(result);
  else Promise.prototype.then.call(result, keep, (error) => quietly(() => entry.reject(typeName(error))));
}

function outermost(describe, call) {
  const step = report.isFull() ? undefined : quietly(describe);
  depth += 1;
  try {
    const result = call();
    if (step) quietly(() => finish(step, result, ""));
    return wrapped(result);
  } catch (error) {
    if (step) quietly(() => finish(step, undefined, typeName(error)));
    throw error;
  } finally {
    for (const refresh of afterEachCall) refresh();
    depth -= 1;
  }
}

const TRAPS = {
  apply(fn, receiver, args) {
    const self = unwrap(receiver);
    if (depth > 0) return Reflect.apply(fn, self, args);
    return outermost(() => beginCall(fn, self, args), () => Reflect.apply(fn, self, args.map(unwrap)));
  },
  construct(fn, args, newTarget) {
    const type = unwrap(newTarget);
    if (depth > 0 || type !== fn) return Reflect.construct(fn, args, type);
    return outermost(() => begin("new", fn, undefined, args), () => new fn(...args.map(unwrap)));
  },
  get(target, key, receiver) {
    const value = Reflect.get(target, key, unwrap(receiver));
    if (!isObject(value) || !isPublic(key) || key === "prototype") return value;
    const field = Reflect.getOwnPropertyDescriptor(target, key);
    if (field?.writable === false && !field.configurable) return value; // A proxy may not replace it.
    if (!visited.has(value)) quietly(() => adoptMember(target, key, value, Boolean(field)));
    return wrapped(value);
  },
  set(target, key, value, receiver) {
    if (isObject(value) && !originals.has(value)) callersOwn.add(value);
    return Reflect.set(target, key, unwrap(value), unwrap(receiver));
  },
  defineProperty(target, key, field) {
    if (isObject(field.value) && !originals.has(field.value)) callersOwn.add(field.value);
    return Reflect.defineProperty(target, key, field);
  },
};

function wrap(value, traps = TRAPS) {
  if (!wrappers.has(value)) {
    wrappers.set(value, new Proxy(value, traps));
    originals.set(wrappers.get(value), value);
  }
  return wrappers.get(value);
}

function wrapAccessor(fn, action, key) {
  if (!fn || originals.has(fn) || !inLibrary(fn)) return fn;
  const apply = (_fn, self, args) => {
    if (depth > 0) return Reflect.apply(fn, self, args);
    return outermost(() => begin(action, self, key, args), () => Reflect.apply(fn, self, args));
  };
  return wrap(fn, { apply });
}

function noteMember(fn, key) {
  const keys = memberKeys.get(fn) ?? [];
  if (!keys.includes(key)) memberKeys.set(fn, [...keys, key]);
}

const isOurs = (fn) => !callersOwn.has(fn) && (isBound(fn) || inLibrary(fn));

/** Wraps the members of an object in place, as a proxy would break its private fields and its identity. */
function patch(holder, { methods = true, isResult = false } = {}) {
  let found = false;
  for (const key of Object.getOwnPropertyNames(holder).filter(isPublic)) {
    const { value, get, set } = Object.getOwnPropertyDescriptor(holder, key);
    const fn = unwrap(value);
    if (get || set) {
      const accessors = { get: wrapAccessor(get, "get", key), set: wrapAccessor(set, "set", key) };
      Reflect.defineProperty(holder, key, accessors);
      found = true;
    } else if (methods && typeof fn === "function" && isOurs(fn)) {
      found = true;
      // In a result, a class or an export is rather a tag, which the library may compare by identity.
      if (isResult && (isClass(fn) || places.get(fn)?.t === "name")) continue;
      noteMember(fn, key);
      Reflect.defineProperty(holder, key, { value: wrap(fn) });
    }
  }
  return found;
}

function patchPrototypes(prototypes) {
  for (const prototype of prototypes.filter((link) => !visited.has(link))) {
    visited.add(prototype);
    patch(prototype);
  }
}

function placeOfPart({ t, v, label }, key, value) {
  if (t === "name") return { t, v: [...v, key], label: exportLabel([...v, key], value) };
  return { t, v: [...v, key], label: Array.isArray(key) ? label : `${label}.${key}` };
}

function adoptMember(holder, key, value, isOwn) {
  if (!places.has(holder) || (!isOwn && !(typeof value === "function" && inLibrary(value)))) return;
  if (typeof value === "function") noteMember(value, key);
  adopt(value, placeOfPart(places.get(holder), key, value));
}

function adoptFunction(fn, place) {
  const madeElsewhere = place.t === "name" && !isClass(fn) && !sourceOf(fn).includes("[native code]");
  if (!isOurs(fn) && !madeElsewhere) return;
  places.set(fn, { ...place, uses: 0 });
  reachedTypes.add(Object.getPrototypeOf(fn));
  const prototypes = isObject(fn.prototype) ? [fn.prototype, ...prototypesOf(fn.prototype)] : [];
  // Tests compare the classes of errors by identity.
  if (prototypes.some((link) => link.constructor?.name === "Error")) return;
  wrap(fn);
  patch(fn, { methods: false });
  patchPrototypes(prototypes);
}

/** Remembers how to reach an export or a result and its parts, and watches the calls on them. */
function adopt(given, place, budget = { left: 300 }) {
  const value = unwrap(given);
  if (!isObject(value) || visited.has(value) || callersOwn.has(value)) return;
  if (place.t === "name") visited.add(value);
  else if (places.has(value)) return;
  if (typeof value === "function") return adoptFunction(value, place);
  if (types.isProxy(value)) return void places.set(value, { ...place, uses: 0 });
  const kind = kindOf(value);
  const isNamespace = value[Symbol.toStringTag] === "Module" || Object.hasOwn(value, "__esModule");
  if (place.t === "name" && (isNamespace || (kind === "dict" && place.v.length === 1))) {
    places.set(value, { ...place, uses: 0, isModule: true });
    return void wrap(value);
  }
  if (kind && kind !== "dict" && kind !== "Array") return;
  const hasMethods = kind !== "Array" && patch(value, { isResult: place.t === "ref" });
  if (hasMethods || !kind) {
    places.set(value, { ...place, uses: 0 });
    reachedTypes.add(Object.getPrototypeOf(value) ?? value);
    patchPrototypes(prototypesOf(value));
  }
  if (place.v.length > 4 || ArrayBuffer.isView(value)) return;
  const keys = kind === "Array" ? value.keys() : Object.keys(value).filter(isPublic);
  for (const key of keys) {
    if (budget.left-- <= 0) return;
    const part = Object.getOwnPropertyDescriptor(value, key)?.value;
    const link = kind === "Array" && place.t === "ref" ? [key] : String(key);
    if (isObject(part)) adopt(part, placeOfPart(place, link, part), budget);
  }
}

/** What code outside the library gets for a module's exports. */
function expose(module, exports) {
  quietly(() => {
    report.addModule(module);
    adopt(exports, { t: "name", v: [module], label: exportLabel([module], exports) });
  });
  return wrapped(exports);
}

/** Fills the variables of a wrapping ES module, and keeps up those that the library may assign again. */
function bindExports(module, namespace, setters) {
  const exports = expose(module, namespace);
  for (const [name, set] of setters) {
    const refresh = () => quietly(() => set(exports[name]));
    if (typeof refresh() === "function") continue;
    afterEachCall.push(refresh);
    Promise.resolve().then(refresh); // In a cycle of imports, it has no value yet.
  }
}

module.exports = { bindExports, expose, unwrap };
