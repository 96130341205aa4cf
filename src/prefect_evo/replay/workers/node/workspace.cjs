// Where the workspace is, and how its files are named and found.
"use strict";
const { existsSync, readFileSync, realpathSync, statSync } = require("node:fs");
const path = require("node:path");
const { fileURLToPath } = require("node:url");

const GIVEN_ROOT = path.resolve(process.env.PEVO_WORKTREE || ".");
const ROOT = existsSync(GIVEN_ROOT) ? realpathSync(GIVEN_ROOT) : GIVEN_ROOT;
const KIT = path.dirname(__dirname);
const SCRIPT = /\.[cm]?[jt]sx?$/;
const TYPESCRIPT = /\.[cm]?tsx?$/;
const MODULE_SYNTAX = /(?:^|[;}])[ \t]*(?:export\b\s*[\w{*]|import\b\s*[\w{*"'])/m;
// A build may hold the tests too, and Vite leaves a compiled copy of its settings for a moment.
const NOT_BUILT = /(?:^|[/._-])(?:tests?|specs?|bench|benchmarks?)[/._-]|\.timestamp-/;

const hideRoot = (text) => text.replaceAll(ROOT, "{worktree}").replaceAll(GIVEN_ROOT, "{worktree}");
// Each version runs in folders of its own.
const hideFolders = (text) => hideRoot(text).replaceAll(path.dirname(ROOT) + path.sep, "{workspace}/");
const showRoot = (text) => text.replaceAll("{worktree}", () => ROOT);

/** The path from the root of one of the project's own scripts, given its file name or URL. */
function projectPath(location) {
  const file = location?.startsWith("file:") ? fileURLToPath(location) : location;
  if (!file?.startsWith(ROOT + path.sep) || file.startsWith(KIT + path.sep)) return undefined;
  const relative = file.slice(ROOT.length + 1);
  if (!SCRIPT.test(relative) || relative.split(path.sep).includes("node_modules")) return undefined;
  return relative;
}

let recording;
function readRecording() {
  recording ??= JSON.parse(readFileSync(path.join(KIT, "recording.json"), "utf8"));
  return recording;
}

const libraryPaths = new Map();
/** Like `projectPath`, but only for the editable files and what is built from them. */
function libraryPath(location) {
  if (!libraryPaths.has(location)) {
    const { files, tracked } = readRecording();
    const relative = projectPath(location);
    const built = relative && tracked && !tracked.includes(relative) && !NOT_BUILT.test(relative);
    libraryPaths.set(location, built || files.includes(relative) ? relative : undefined);
  }
  return libraryPaths.get(location);
}

/** The file that a bundler would take for a relative import. */
function findImport(specifier, importer) {
  if (!specifier.startsWith(".")) return undefined;
  const base = path.resolve(path.dirname(importer), specifier);
  const endings = [".ts", ".tsx", ".js", ".jsx", ".mts", ".mjs"];
  const candidates = [
    base,
    base.replace(/\.([cm]?)js(x?)$/, ".$1ts$2"),
    ...endings.map((ending) => base + ending),
    ...endings.map((ending) => path.join(base, `index${ending}`)),
  ];
  return candidates.find((file) => existsSync(file) && statSync(file).isFile());
}

module.exports = {
  MODULE_SYNTAX, ROOT, TYPESCRIPT, findImport, hideFolders, hideRoot, libraryPath, projectPath, readRecording,
  showRoot,
};
