// Compares the module's multiply-adds with the cases in a file, each of which has three operands and their result.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

const mind = { print() {}, fail() {} };
const { exports } = (await WebAssembly.instantiate(readFileSync("case.wasm"), { mind })).instance;
for (const [type, Floats] of [["f32", Float32Array], ["f64", Float64Array]]) {
  const cases = new Floats(Uint8Array.from(readFileSync(type)).buffer);
  for (let at = 0; at < cases.length; at += 4) {
    const [a, b, c, wanted] = cases.subarray(at, at + 4);
    const found = exports[`js.fma.${type}`](a, b, c);
    if (!Object.is(found, wanted)) assert.fail(`${a} * ${b} + ${c} in ${type} is ${wanted}, not ${found}`);
  }
}
