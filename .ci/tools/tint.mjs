// Gives each WGSL file to Tint, through a Dawn device that needs no GPU. Tint checks what naga does
// not, above all that every barrier is in uniform control flow.

import { readFileSync } from "node:fs";
import { create } from "webgpu";

const files = process.argv.slice(2);
const dawn = create(["backend=null"]);
const device = await (await dawn.requestAdapter()).requestDevice();

let refused = 0;
for (const file of files) {
  device.pushErrorScope("validation");
  device.createShaderModule({ code: readFileSync(file, "utf8") });
  const error = await device.popErrorScope();
  if (error) {
    console.error(`${file}: ${error.message}`);
    refused += 1;
  }
}
console.log(`Tint accepts ${files.length - refused} of ${files.length} modules`);
// Dawn would keep Node.js running.
process.exit(refused === 0 ? 0 : 1);
