// Values to JSON and back. No test uses `instanceof`, as Jest gives its tests built-ins of their own.
"use strict";
const { types } = require("node:util");
const { showRoot } = require("./workspace.cjs");

const MAX_SIZE = 2_000_000;
const NUMBERS = { nan: NaN, inf: Infinity, "-inf": -Infinity, "-0": -0 };
const BUILT_IN = /^(?:Array|Map|Set|Date|RegExp|Buffer|(?:Big)?(?:Int|Uint|Float)\d+(?:Clamped)?Array)$/;

const isObject = (value) => typeof value === "function" || (typeof value === "object" && value !== null);
const isPublic = (key) => typeof key === "string" && !/^[_#]/.test(key) && key !== "constructor";
const isThenable = (value) => isObject(value) && typeof value.then === "function";

function isClass(fn) {
  if (/^class\b/.test(Function.prototype.toString.call(fn))) return true;
  return isObject(fn.prototype) && Object.getOwnPropertyNames(fn.prototype).length > 1;
}

/** The prototypes of a value, without the one that all objects have. */
function prototypesOf(value) {
  const chain = [];
  for (let link = Object.getPrototypeOf(value); link; link = Object.getPrototypeOf(link)) chain.push(link);
  return chain.filter((link) => !Object.hasOwn(link, "isPrototypeOf"));
}

/** `dict` or the name of a built-in type for data, and nothing for a function or an instance. */
function kindOf(value) {
  if (typeof value === "function") return undefined;
  const prototype = Object.getPrototypeOf(value);
  if (prototype === null || Object.hasOwn(prototype, "isPrototypeOf")) return "dict";
  const type = Object.getOwnPropertyDescriptor(prototype, "constructor")?.value;
  if (typeof type !== "function" || !BUILT_IN.test(type.name)) return undefined;
  const native = Function.prototype.toString.call(type).includes("[native code]");
  return native || Buffer.isBuffer(value) ? type.name : undefined;
}

/** Throws if the value cannot be stored. `special` stores functions and whatever has a name or a ref. */
function encode(root, special, spent) {
  const open = new Set();

  function visit(value) {
    spent.size += typeof value === "string" ? value.length + 3 : 6;
    if (spent.size > MAX_SIZE || typeof value === "symbol" || open.has(value)) throw new Error("not stored");
    if (value === undefined) return { t: "undefined", v: null };
    if (typeof value === "bigint") return { t: "bigint", v: String(value) };
    if (typeof value === "number" && (!Number.isFinite(value) || Object.is(value, -0))) {
      return { t: "number", v: Object.keys(NUMBERS).find((word) => Object.is(NUMBERS[word], value)) };
    }
    if (!isObject(value)) return value;
    open.add(value);
    const stored = special(value) ?? visitData(value);
    open.delete(value);
    return stored;
  }

  function visitField(value, key) {
    const field = Object.getOwnPropertyDescriptor(value, key);
    if (field.get) throw new Error("reading it would run the caller's code");
    return [visit(key), visit(field.value)];
  }

  function visitData(value) {
    const t = types.isProxy(value) ? undefined : kindOf(value);
    if (!t) throw new Error("not data");
    if (t === "Array") return Array.from(value, visit);
    if (t === "dict") return { t, v: Object.keys(value).map((key) => visitField(value, key)) };
    if (t === "Date") return { t, v: visit(value.getTime()) };
    if (t === "RegExp") return { t, v: [value.source, value.flags] };
    if (t === "Buffer" || t === "Uint8Array") return { t, v: visit(Buffer.from(value).toString("latin1")) };
    return { t, v: Array.from(value, visit) };
  }

  return visit(root);
}

/** `special` builds a `name`, a `ref` or a `callback`. */
function decode(value, special) {
  if (typeof value === "string") return showRoot(value);
  if (!isObject(value)) return value;
  if (Array.isArray(value)) return value.map((item) => decode(item, special));
  const { t, v } = value;
  if (t === "name" || t === "ref" || t === "callback") return special(value);
  if (t === "undefined") return undefined;
  if (t === "number") return NUMBERS[v];
  if (t === "bigint") return BigInt(v);
  if (t === "dict") return Object.fromEntries(decode(v, special));
  if (t === "RegExp") return new RegExp(...v);
  if (t === "Buffer") return Buffer.from(showRoot(v), "latin1");
  if (t === "Uint8Array") return new Uint8Array(Buffer.from(showRoot(v), "latin1"));
  if (BUILT_IN.test(t)) return new globalThis[t](decode(v, special));
  throw new Error(`Node has no type ${t}`);
}

/** What people call an export, in steps and in the API alike. */
function exportLabel([module, ...keys], value) {
  if (keys.length > 1 && keys[0] === "default") return keys.slice(1).join(".");
  if (keys.length > 0 && keys[0] !== "default") return keys.join(".");
  const named = typeof value === "function" && typeof value.name === "string" && value.name !== "default";
  return (named && value.name) || module.replace(/^.*\/|\..*$/g, "");
}

module.exports = {
  decode, encode, exportLabel, isClass, isObject, isPublic, isThenable, kindOf, prototypesOf,
};
