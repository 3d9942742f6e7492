import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { MindError, load } from "./a%23net.mjs";

const [lines, errors] = [[], []];
console.error = (line) => errors.push(line);
const net = await load({ print: (line) => lines.push(line) });
const vector = (...data) => ({ data, shape: [data.length] });
const line = { "line.slope": 2, "line.offset": vector(10, 20) };
const fails = (code) => (error) => error instanceof MindError && error.code === code;

assert.deepEqual(net.apply({ ...line, x: vector(0, 1, 2) }), { data: Float32Array.of(12, 24), shape: [2] });
assert.deepEqual(net.head({ x: vector(5, 6n, 7), count: 2 }), [
  { data: BigInt64Array.of(5n, 6n), shape: [2] },
  { data: Uint8Array.of(0), shape: [] },
]);
assert.deepEqual([lines, errors], [["of 3 it takes 2"], ["and leaves 1"]]);
assert.deepEqual(Object.keys(net.flat({ n: 300 })), ["slope", "offset"]);

assert.deepEqual(net.spare({ long: vector(1, 2, 3), short: vector(4) }).data, BigInt64Array.of(1n));
assert.throws(() => net.spare({ long: vector(1, 2, 3), short: vector(4, 5) }), /`short` needs shape \[1\], but has \[2\]/);
assert.throws(() => net.apply({ ...line, x: { data: [1], shape: [3] } }), /as many elements/);
assert.throws(() => net.apply({ ...line, x: vector(1, 2, 1e39) }), /cannot hold 1e\+39/);
assert.throws(() => net.apply({ ...line, y: 1 }), /no parameter `y`/);
assert.throws(() => net.apply(line), /`x` needs a value/);
assert.throws(() => net.head({ x: vector(0.5), count: 1 }), /cannot hold 0.5/);
assert.throws(() => net.head({ x: vector(1), count: 2 }), fails(6001));
assert.throws(() => net.flat({ n: 40000 }), fails(6004));
// More than 4 GiB in all, so the memory of each call must come back.
const large = { data: new BigInt64Array(1 << 21), shape: [1 << 21] };
for (let round = 0; round < 300; round++) assert.equal(net.head({ x: large, count: 1 })[0].data.length, 1);

const other = await load({ source: readFileSync("a#net.wasm") });
assert.deepEqual(other.deep({ n: 2 }).data, BigInt64Array.of(4n));
assert.throws(() => other.deep({ n: 1e6 }), fails(6004));
