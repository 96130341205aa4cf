// Keeps mutated calls from doing harm by accident, and notes what they print and leave running.
// This is no sandbox: code that means to get around it can.
"use strict";
const fs = require("node:fs");
const net = require("node:net");
const timers = require("node:timers");

const WRITERS = `appendFile chmod chown copyFile cp lchmod lchown link lutimes mkdir mkdtemp rename rm rmdir
  symlink truncate unlink utimes writeFile`.split(/\s+/);
const { O_WRONLY, O_RDWR, O_CREAT, O_TRUNC } = fs.constants;
const effects = { denied: false, printed: "", running: new Set() };
let guarding = true;
let randomState = 0;

function unguarded(work) {
  guarding = false;
  try {
    return work();
  } finally {
    guarding = true;
  }
}

function deny(holder, names, applies = () => true) {
  for (const name of names.filter((key) => typeof holder[key] === "function")) {
    const original = holder[name];
    holder[name] = function (...args) {
      if (!guarding || !applies(...args)) return Reflect.apply(original, this, args);
      effects.denied = true;
      throw new Error(`pevo does not let replayed code call ${name}`);
    };
  }
}

function opensToWrite(_file, flags) {
  if (typeof flags === "number") return (flags & (O_WRONLY | O_RDWR | O_CREAT | O_TRUNC)) !== 0;
  return typeof flags === "string" && /[wa+]/.test(flags);
}

function denyEffects() {
  for (const holder of [fs, fs.promises]) {
    deny(holder, [...WRITERS, ...WRITERS.map((name) => `${name}Sync`), "createWriteStream"]);
    deny(holder, ["open", "openSync"], opensToWrite);
  }
  const processes = require("node:child_process");
  deny(processes, ["exec", "execFile", "execFileSync", "execSync", "fork", "spawn", "spawnSync"]);
  deny(process, ["abort", "chdir", "execve", "exit", "kill"]);
  deny(net.Socket.prototype, ["connect"]);
  deny(net.Server.prototype, ["listen"]);
  deny(require("node:dgram").Socket.prototype, ["bind", "connect", "send"]);
  deny(globalThis, ["fetch"]);
  const dns = require("node:dns");
  for (const holder of [dns, dns.promises, dns.Resolver.prototype, dns.promises.Resolver.prototype]) {
    deny(holder, Object.getOwnPropertyNames(holder).filter((name) => /^(lookup|resolve|reverse)/.test(name)));
  }
}

function watchEffects() {
  process.stdout.write = (chunk, ...rest) => {
    if (effects.printed.length < 100_000) effects.printed += Buffer.from(chunk).toString();
    rest.find((argument) => typeof argument === "function")?.();
    return true;
  };
  process.stderr.write = () => true;
  // Node's own list of active resources leaves out those that were told not to keep the process alive.
  for (const name of ["setTimeout", "setInterval"]) {
    const apply = (...call) => {
      const timer = Reflect.apply(...call);
      effects.running.add(timer);
      return timer;
    };
    globalThis[name] = timers[name] = new Proxy(timers[name], { apply });
  }
  process.on("worker", (worker) => effects.running.add(worker));
}

function stillRunning() {
  for (const task of effects.running) {
    if (task._destroyed || task.threadId === -1) effects.running.delete(task);
  }
  return [...effects.running];
}

function seedRandom(seed) {
  randomState = seed | 0;
}

/** A counter, scrambled by multiplying and shifting. */
function random() {
  randomState = (randomState + 0x9e3779b9) | 0;
  let bits = Math.imul(randomState ^ (randomState >>> 16), 0x85ebca6b);
  bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
  return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
}

function installGuards() {
  watchEffects();
  denyEffects();
  Math.random = random;
  require("node:module").syncBuiltinESMExports();
}

module.exports = { effects, installGuards, seedRandom, stillRunning, unguarded };
