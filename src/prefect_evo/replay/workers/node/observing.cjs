// What a caller could see in a value, as text that is the same whenever the value is.
"use strict";
const { createHash } = require("node:crypto");
const { inspect, types } = require("node:util");
const { isObject, isPublic, kindOf, prototypesOf } = require("./values.cjs");
const { hideFolders } = require("./workspace.cjs");

const MAX_TEXT = 2000;
const MAX_ITEMS = 200;
const MAX_ENTRIES = 150;
const MAX_DEPTH = 4;
const IDENTIFIER = /^[A-Za-z_$][\w$]*$/;
const ONE_LINE = { breakLength: Infinity, maxStringLength: null };
const PLAIN = /^[\w .,:;=&%+-]*$/;
const exportedClasses = new Map();

function quote(value) {
  if (typeof value !== "string") return inspect(value, ONE_LINE);
  return PLAIN.test(value) ? `'${value}'` : inspect(hideFolders(value), ONE_LINE);
}

const dotted = (base, key) => (IDENTIFIER.test(key) ? `${base}.${key}` : `${base}[${quote(key)}]`);
const isIterator = (value) =>
  typeof value?.next === "function" && Boolean(value[Symbol.iterator] ?? value[Symbol.asyncIterator]);

function shorten(raw) {
  const text = raw.replace(/\p{Surrogate}/gu, (half) => `\\u${half.charCodeAt(0).toString(16)}`);
  if (text.length <= MAX_TEXT) return text;
  const hash = createHash("sha1").update(text, "utf16le").digest("hex").slice(0, 12);
  return `${text.slice(0, MAX_TEXT - 100)}... (${text.length} characters, ${hash})`;
}

/** A minifier deals out its short names anew in each build. */
function className(type) {
  const name = String(type?.name ?? "");
  return name.length > 2 ? name : (exportedClasses.get(type) ?? "(unnamed)");
}

/** The text of a value, and whether that says all, as it does if there is no function or instance in it. */
function write(root) {
  const open = new Set();
  let left = 200_000;
  let isData = true;

  function list(items, writeItem) {
    const parts = [];
    for (const item of items) {
      if (left <= 0) return [...parts, "..."].join(", ");
      parts.push(writeItem(item));
    }
    return parts.join(", ");
  }

  function fields(value, keys) {
    return list(keys, (key) => `${IDENTIFIER.test(key) ? key : quote(key)}: ${visit(value[key])}`);
  }

  function container(value, kind) {
    if (kind === "Date" || kind === "RegExp") return quote(value);
    if (kind === "Buffer" || kind === "Uint8Array") {
      return `${kind}(${quote(Buffer.from(value).toString("latin1"))})`;
    }
    if (kind === "dict") {
      if (isIterator(value)) isData = false;
      const text = `{${fields(value, Object.keys(value))}}`;
      return Object.getPrototypeOf(value) ? text : `[null prototype] ${text}`;
    }
    const items = `[${list(value, visit)}]`;
    if (kind !== "Array") return `${kind}(${items})`;
    const extra = value.length > 10_000 ? [] : Object.keys(value).slice(value.length).filter(isPublic);
    return extra.length > 0 ? `${items} with {${fields(value, extra)}}` : items;
  }

  function visit(value) {
    left -= 1;
    if (!isObject(value)) return quote(value);
    if (open.has(value)) return "[Circular]";
    if (open.size > 200) return "...";
    const kind = kindOf(value);
    if (!kind) {
      isData = false;
      return typeof value === "function" ? "[Function]" : `[${className(value.constructor)}]`;
    }
    open.add(value);
    const text = container(value, kind);
    open.delete(value);
    return text;
  }

  const text = shorten(visit(root));
  return { text, isData };
}

const gettersOfTypes = new WeakMap();
/** Sorted, so that a field may become a getter without a difference. */
function publicKeys(value) {
  const prototype = Object.getPrototypeOf(value);
  if (prototype && !gettersOfTypes.has(prototype)) {
    const fields = prototypesOf(value).map(Object.getOwnPropertyDescriptors).flatMap(Object.entries);
    gettersOfTypes.set(prototype, fields.filter(([, field]) => field.get).map(([key]) => key));
  }
  const getters = typeof value === "function" ? [] : (gettersOfTypes.get(prototype) ?? []);
  return [...new Set([...Object.keys(value), ...getters])].filter(isPublic).sort();
}

function firstItems(iterable, most = MAX_ITEMS) {
  const items = [];
  for (const item of iterable) if (items.push(item) >= most) break;
  return items;
}

async function consume(iterator, most = MAX_ITEMS) {
  if (iterator[Symbol.iterator]) return firstItems(iterator, most);
  const items = [];
  for await (const item of iterator) if (items.push(item) >= most) break;
  return items;
}

/** The expressions that lead on from an object, each with a function that reads it. */
function partsOf(value, base) {
  const kind = kindOf(value);
  if (kind === "Array") {
    const items = firstItems(value.keys()).map((index) => [`${base}[${index}]`, () => value[index]]);
    return [[`${base}.length`, () => value.length], ...items];
  }
  const parts = publicKeys(value).map((key) => [dotted(base, key), () => value[key]]);
  if (typeof value === "function") return [[`typeof ${base}`, () => "function"], ...parts];
  if (kind !== "dict") parts.unshift([`${base}.constructor.name`, () => className(value.constructor)]);
  if (typeof value.toString === "function" && value.toString !== Object.prototype.toString) {
    parts.push([`String(${base})`, () => String(value)]);
  }
  if (types.isAnyArrayBuffer(value)) parts.push([`Buffer.from(${base})`, () => Buffer.from(value)]);
  if (value[Symbol.iterator] && !isIterator(value)) parts.push([`[...${base}]`, () => firstItems(value)]);
  return parts;
}

/** Adds to `seen`, level by level, so that the limit cuts off what lies deepest. */
function describe(root, expression, seen = {}) {
  const queue = [[expression, () => root, 0]];
  const met = new Set();
  let entries = 0;
  for (const [base, read, depth] of queue) {
    if (entries >= MAX_ENTRIES) break;
    try {
      const value = read();
      if (typeof value === "function" && depth > 0) continue;
      const { text, isData } = write(value);
      if (isData || depth >= MAX_DEPTH || met.has(value)) {
        seen[base] = text;
        entries += 1;
      } else if (queue.length < 10 * MAX_ENTRIES) {
        met.add(value);
        for (const part of partsOf(value, base)) queue.push([...part, depth + 1]);
      }
    } catch (error) {
      seen[base] = `throws ${className(error?.constructor)}`;
    }
  }
  return seen;
}

/** Pairs of expressions, under different roots, for one container that a caller could change. */
function findShared(roots) {
  const owners = new Map();
  const pairs = [];
  for (const [root, start] of roots) {
    const queue = [[root, start]];
    const met = new Set();
    for (const [expression, value] of queue) {
      if (!isObject(value) || typeof value === "function" || met.has(value)) continue;
      met.add(value);
      const kind = kindOf(value);
      const isCollection = kind === "Map" || kind === "Set";
      if (isCollection || ((kind === "dict" || kind === "Array") && !Object.isFrozen(value))) {
        if (owners.has(value)) {
          pairs.push([owners.get(value), expression]);
          continue;
        }
        owners.set(value, expression);
      }
      if (queue.length > 300 || ArrayBuffer.isView(value)) continue;
      if (isCollection) queue.push([`[...${expression}.values()]`, firstItems(value.values())]);
      const keys = kind === "Array" ? firstItems(value.keys()) : Object.keys(value).filter(isPublic);
      for (const key of keys) {
        const part = Object.getOwnPropertyDescriptor(value, key)?.value;
        if (!isObject(part)) continue;
        queue.push([kind === "Array" ? `${expression}[${key}]` : dotted(expression, key), part]);
      }
    }
  }
  return pairs.slice(0, 20);
}

function describeError(error) {
  if (!isObject(error)) return { raised: [typeof error], message: write(error).text };
  const raised = prototypesOf(error).map((link) => className(link.constructor));
  const message = typeof error.message === "string" ? shorten(hideFolders(error.message)) : write(error).text;
  return { raised: raised.length > 0 ? raised : ["Object"], message };
}

module.exports = {
  consume, describe, describeError, exportedClasses, findShared, isIterator, publicKeys, shorten, write,
};
