// The public names of the loaded modules, with the parameters that their source shows.
"use strict";
const { exportLabel, isClass, isObject, isPublic, kindOf, prototypesOf } = require("./values.cjs");

const TOKEN = /\/\/.*|\/\*[^]*?\*\/|(["'`])(?:\\.|(?!\1)[^\\])*\1|[^]/g;
const BUILT_IN = /^(Array|Error|Map|RegExp|Set)$/;
const CONSTANTS = { "!0": true, "!1": false, "{}": { t: "dict", v: [] } };

/** The texts between the commas of the parenthesis with which `source` starts. */
function splitParameters(source) {
  const parts = [""];
  let depth = 0;
  for (const [token] of source.slice(1).matchAll(TOKEN)) {
    if ("([{".includes(token)) depth += 1;
    if (")]}".includes(token) && --depth < 0) break;
    if (token === "," && depth === 0) parts.push("");
    else if (!/^\/[/*]/.test(token)) parts[parts.length - 1] += token;
  }
  return parts.map((part) => part.trim()).filter(Boolean);
}

function parseParameter(text, position) {
  const parameter = { name: /^(?:\.\.\.)?([\w$]+)/.exec(text)?.[1] ?? `argument${position}` };
  if (text.startsWith("...")) return { ...parameter, rest: true };
  const fallback = /^(?:[\w$]+|\{[^]*\}|\[[^]*\])\s*=\s*([^]+)$/.exec(text)?.[1];
  if (fallback === undefined) return parameter;
  parameter.optional = true;
  try {
    const isKnown = Object.hasOwn(CONSTANTS, fallback);
    const value = isKnown ? CONSTANTS[fallback] : JSON.parse(fallback.replace(/^'(.*)'$/, '"$1"'));
    return isKnown || !isObject(value) || fallback === "[]" ? { ...parameter, default: value } : parameter;
  } catch {
    return parameter;
  }
}

function parametersOf(fn) {
  const source = Function.prototype.toString.call(fn);
  const lone = /^(?:async\s+)?([\w$]+)\s*=>/.exec(source);
  if (lone) return [{ name: lone[1] }];
  if (!/^class\b/.test(source)) return splitParameters(source.slice(source.indexOf("("))).map(parseParameter);
  const start = source.search(/(?<=[^.\w$]constructor\s*)\(/);
  if (start >= 0) return splitParameters(source.slice(start)).map(parseParameter);
  return parametersOf(Object.getPrototypeOf(fn));
}

/** Each exported function and method, as its module, its label and itself. */
function listExports(modules) {
  const found = [];

  function addMethods(module, label, prototypes) {
    for (const prototype of prototypes.filter((link) => !BUILT_IN.test(link.constructor?.name))) {
      for (const [key, { value }] of Object.entries(Object.getOwnPropertyDescriptors(prototype))) {
        if (isPublic(key) && typeof value === "function") found.push([module, `${label}.${key}`, value]);
      }
    }
  }

  function visit(value, place, holders) {
    if (!isObject(value) || holders.includes(value) || found.length > 5000) return;
    const label = exportLabel(place, value);
    const kind = kindOf(value);
    if (typeof value === "function") {
      found.push([place[0], label, value]);
      if (isClass(value)) addMethods(place[0], label, [value.prototype, ...prototypesOf(value.prototype)]);
    } else if (!kind) {
      addMethods(place[0], value.constructor?.name || label, prototypesOf(value));
    }
    if (place.length > 3 || (kind && kind !== "dict")) return;
    for (const key of Object.getOwnPropertyNames(value).filter(isPublic)) {
      try {
        if (key !== "prototype") visit(value[key], [...place, key], [...holders, value]);
      } catch {
        continue;
      }
    }
  }

  for (const [module, exports] of modules) visit(exports, [module], []);
  return found;
}

function describeApi(modules) {
  const api = {};
  for (const [module, label, fn] of listExports(modules)) api[`${module}:${label}`] ??= parametersOf(fn);
  return api;
}

module.exports = { describeApi, listExports };
