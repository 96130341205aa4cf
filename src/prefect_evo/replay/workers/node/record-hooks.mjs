// Hands code outside the library a module that wraps the ES module which it imports.
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import workspace from "./workspace.cjs";

const { MODULE_SYNTAX, findImport, libraryPath } = workspace;
const TAG = /[?&]pevo-wrapper\b=?/;
const EXPORT = String.raw`(?:^|[;}]|\*/)[ \t]*export\b\s*`;
const KEYWORD = String.raw`(?:async\s+)?function\b[\s*]*|(?:abstract\s+)?(?:class|const|let|var)\s+`;
const DECLARED = new RegExp(String.raw`${EXPORT}(?:(default)\b|(?:${KEYWORD}|\*\s*as\s+)([\w$]+))`, "gm");
const LISTED = new RegExp(String.raw`${EXPORT}\{([^}]*)`, "gm");
const PASSED_ON = new RegExp(String.raw`${EXPORT}\*\s*from\s*["']([^"']+)`, "gm");

// What the library itself imports gets no wrappers, which in a cycle would be read before they are filled.
const usedByLibrary = new Set();

/** A name that this misses still reaches the importer through `export *`, but is not recorded. */
function exportedNames(file, seen = new Set()) {
  if (!file || seen.has(file)) return [];
  seen.add(file);
  const source = readFileSync(file, "utf8");
  const names = Array.from(source.matchAll(DECLARED), (match) => match[1] ?? match[2]);
  for (const [, list] of source.matchAll(LISTED)) {
    const entries = list.replace(/\/\/.*|\/\*[^]*?\*\//g, "").split(",");
    names.push(...entries.map((entry) => /^\s*(?:\S+\s+as\s+)?([\w$]+)\s*$/.exec(entry)?.[1]));
  }
  for (const [, specifier] of source.matchAll(PASSED_ON)) {
    names.push(...exportedNames(findImport(specifier, file), seen).filter((name) => name !== "default"));
  }
  return [...new Set(names.filter((name) => name && name !== "enum"))];
}

function needsWrapper({ url, format }, importer) {
  if (!importer || TAG.test(url)) return false;
  if (libraryPath(importer) || usedByLibrary.has(importer)) {
    usedByLibrary.add(url);
    return false;
  }
  if (!libraryPath(url) || format?.startsWith("commonjs") || /\.c[jt]s$/.test(url)) return false;
  return MODULE_SYNTAX.test(readFileSync(fileURLToPath(url), "utf8"));
}

export async function resolve(specifier, context, nextResolve) {
  const importer = context.parentURL;
  const found = await nextResolve(specifier, context);
  try {
    if (!needsWrapper(found, importer)) return found;
  } catch {
    return found;
  }
  const url = new URL(found.url);
  url.search += url.search ? "&pevo-wrapper" : "?pevo-wrapper";
  return { ...found, url: url.href, format: "module" };
}

export async function load(url, context, nextLoad) {
  if (!TAG.test(url)) return nextLoad(url, context);
  const real = JSON.stringify(url.replace(TAG, ""));
  const names = exportedNames(fileURLToPath(url));
  const source = `
    import * as real from ${real};
    export * from ${real};
    ${names.map((name, index) => `let v${index}; export { v${index} as ${name} };`).join("\n")}
    const setters = [${names.map((name, index) => `["${name}", (value) => (v${index} = value)]`)}];
    const bind = globalThis[Symbol.for("pevo.bindExports")];
    if (bind) bind(${JSON.stringify(libraryPath(url))}, real, setters);
    else for (const [name, set] of setters) set(real[name]);`;
  return { format: "module", source, shortCircuit: true };
}
