// Loads the project's modules in one of four ways. This file is also the import hooks of the last.
//   plain     as Node does
//   commonjs  transpiled to CommonJS, which starts fastest and is as lenient as Jest and Vitest
//   tsx       through the project's tsx, which knows the `paths` of tsconfig.json
//   module    as ES modules, transpiled or with Node's own stripping of types
"use strict";
const fs = require("node:fs");
const Module = require("node:module");
const path = require("node:path");
const { fileURLToPath, pathToFileURL } = require("node:url");
const { unguarded } = require("./guards.cjs");
const { MODULE_SYNTAX, ROOT, TYPESCRIPT, findImport, projectPath } = require("./workspace.cjs");

const fromProject = Module.createRequire(path.join(ROOT, "package.json"));
const TSCONFIG = path.join(ROOT, "tsconfig.json");
const read = (file) => fs.readFileSync(file, "utf8");

/** Finds a package, perhaps as a dependency of a dependency, where pnpm hides it. */
function findPackage(...chain) {
  try {
    let from = fromProject;
    for (const name of chain.slice(0, -1)) from = Module.createRequire(from.resolve(`${name}/package.json`));
    return from(chain.at(-1));
  } catch {
    return undefined;
  }
}

function transpile(file, format) {
  const esbuild =
    findPackage("esbuild") ?? findPackage("tsx", "esbuild") ?? findPackage("vitest", "vite", "esbuild");
  const tsconfig = fs.existsSync(TSCONFIG) ? read(TSCONFIG) : "{}";
  if (esbuild) {
    const loader = path.extname(file).replace(/^\.[cm]?/, "");
    const options = { loader, format, target: `node${process.versions.node}`, tsconfigRaw: tsconfig };
    const { code, warnings } = esbuild.transformSync(read(file), { ...options, sourcefile: file });
    if (warnings.some(({ id }) => id === "empty-import-meta")) throw new Error(`${file} uses import.meta`);
    return code;
  }
  const ts = findPackage("typescript");
  if (!ts?.transpileModule) return undefined;
  const theirs = ts.parseConfigFileTextToJson(TSCONFIG, tsconfig).config?.compilerOptions;
  const module = format === "cjs" ? "commonjs" : "esnext";
  const ours = { module, sourceMap: false, inlineSourceMap: false, verbatimModuleSyntax: false };
  const compilerOptions = { target: "es2022", esModuleInterop: true, ...theirs, ...ours };
  return ts.transpileModule(read(file), { fileName: file, compilerOptions }).outputText;
}

/** Each batch is a new process, and only the job's first should wait for a transpiler. */
function transpileOnce(file, format, cache) {
  const name = require("node:crypto").createHash("sha1").update(`${format} ${file}`).digest("hex");
  const saved = path.join(cache, name);
  if (fs.existsSync(saved)) return read(saved);
  return unguarded(() => {
    const code = transpile(file, format);
    if (code !== undefined) fs.writeFileSync(saved, code);
    return code;
  });
}

function transpileOnRequire(cache) {
  const resolveFilename = Module._resolveFilename;
  Module._resolveFilename = function (request, parent, ...rest) {
    const found = projectPath(parent?.filename) && findImport(request, parent.filename);
    return resolveFilename.call(this, found || request, parent, ...rest);
  };
  const loadScript = Module._extensions[".js"];
  const loadAny = (module, file) => {
    const needed = TYPESCRIPT.test(file) || (projectPath(file) && MODULE_SYNTAX.test(read(file)));
    if (!needed) return loadScript(module, file);
    const code = transpileOnce(file, "cjs", cache);
    if (code === undefined) throw new Error(`The project has neither esbuild nor typescript to load ${file}`);
    return module._compile(code, file, "commonjs");
  };
  for (const ending of [".js", ".jsx", ".mjs", ".ts", ".tsx", ".cts", ".mts"]) {
    Module._extensions[ending] = loadAny;
  }
}

async function prepareLoading(way, cache) {
  if (way === "commonjs") transpileOnRequire(cache);
  if (way === "module") Module.register(pathToFileURL(__filename), { data: cache });
  if (way === "tsx") {
    process.env.TSX_DISABLE_CACHE = "1"; // It would be denied its writes.
    await import(pathToFileURL(fromProject.resolve("tsx")));
  }
}

async function loadModule(module, way) {
  const file = path.join(ROOT, module);
  try {
    if (way !== "module" || !MODULE_SYNTAX.test(read(file))) return require(file);
  } catch (error) {
    if (way !== "tsx" && !/^ERR_REQUIRE_(ESM|ASYNC_MODULE)$/.test(error?.code)) throw error;
  }
  return import(pathToFileURL(file));
}

let hooksCache;
function initialize(cache) {
  hooksCache = cache;
}

function resolve(specifier, context, nextResolve) {
  const found = projectPath(context.parentURL) && findImport(specifier, fileURLToPath(context.parentURL));
  return nextResolve(found ? pathToFileURL(found).href : specifier, context);
}

function load(url, context, nextLoad) {
  const source = TYPESCRIPT.test(url) ? transpileOnce(fileURLToPath(url), "esm", hooksCache) : undefined;
  return source === undefined ? nextLoad(url, context) : { format: "module", source, shortCircuit: true };
}

module.exports = { initialize, load, loadModule, prepareLoading, resolve };
