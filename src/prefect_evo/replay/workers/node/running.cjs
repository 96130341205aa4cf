// The task `run`: plays one program, and says what could be seen.
"use strict";
const { effects } = require("./guards.cjs");
const {
  consume, describe, describeError, findShared, isIterator, shorten, write,
} = require("./observing.cjs");
const { Scope, perform, refsIn } = require("./steps.cjs");
const { isObject, isThenable } = require("./values.cjs");

const MAX_CALLBACKS = 200;
const now = performance.now.bind(performance);

async function runProgram(program, modules) {
  let calls = [];
  const noteCall = (args) => calls.push(calls.length < MAX_CALLBACKS ? write(args).text : "");
  const scope = new Scope(modules, noteCall);
  const outcome = { steps: [], state: {}, arguments: {}, shared: [], marks: [], seconds: 0 };
  const roots = [];
  const instances = [];

  async function call(step, target, args) {
    const start = now();
    try {
      let result;
      for (let count = step.times ?? 1; count > 0; count--) {
        result = perform(step, target, args);
        if (step.do !== "new" && isThenable(result)) result = await result;
      }
      return { result }; // Boxed, or an instance with a `then` would be awaited.
    } finally {
      outcome.seconds += (now() - start) / 1000;
    }
  }

  function isUsedLater(position) {
    return refsIn(program.slice(position + 1).map(({ on, args }) => [on, args])).has(program[position].id);
  }

  async function observe(step, position, target, args) {
    const { result } = await call(step, target, args);
    const name = `r${position}`;
    scope.results.set(step.id, result);
    // A method that returns its own object adds nothing to the state, and shares nothing.
    const isNew = isObject(result) && result !== target.on;
    if (isNew) roots.push([name, result]);
    if (isNew && !write(result).isData) instances.push([name, result]);
    if (step.do === "new") return {};
    if (isIterator(result) && !isUsedLater(position)) return describe(await consume(result), `[...${name}]`);
    return describe(result, name);
  }

  async function play(step, position) {
    let target;
    let args;
    try {
      target = scope.target(step);
      args = scope.build(step.args ?? []);
    } catch {
      scope.results.delete(step.id);
      return null;
    }
    args.forEach((value, index) => {
      const isBuiltHere = !["ref", "name", "callback"].includes(step.args[index]?.t);
      if (isBuiltHere && isObject(value)) roots.push([`a${position}_${index}`, value]);
    });
    calls = [];
    effects.printed = "";
    try {
      const seen = await observe(step, position, target, args);
      if (effects.printed) seen.printed = write(effects.printed).text;
      if (calls.length > 0) seen.callbacks = shorten(`${calls.length}: ${calls.filter(Boolean).join(", ")}`);
      return { seen };
    } catch (error) {
      scope.results.delete(step.id);
      return describeError(error);
    }
  }

  for (const [position, step] of program.entries()) outcome.steps.push(await play(step, position));
  outcome.shared = findShared(roots);
  for (const [name, value] of instances) describe(value, name, outcome.state);
  for (const [name, value] of roots) if (name.startsWith("a")) describe(value, name, outcome.arguments);
  return outcome;
}

module.exports = { runProgram };
