// Copies the chart library that package.json pins, and its licence, into the Python package.
// Usage: npm install --prefix scripts && node scripts/vendor_charts.mjs
import { readFileSync, writeFileSync } from "node:fs";

const read = (path) => readFileSync(new URL(path, import.meta.url), "utf8");
const packaged = (path) => read(`node_modules/lightweight-charts/${path}`);
const write = (name, text) => writeFileSync(new URL(`../gateway/charts/${name}`, import.meta.url), text);

const pinned = JSON.parse(read("package.json")).devDependencies["lightweight-charts"];
const { version } = JSON.parse(packaged("package.json"));
if (version !== pinned) throw new Error(`${version} is installed, but ${pinned} is pinned. Run npm install.`);

const script = packaged("dist/lightweight-charts.standalone.production.js");
if (/<\/script|<!--/i.test(script)) throw new Error("This build cannot be inlined in a script element.");
const notice = script.slice(0, script.indexOf("*/") + 2);
write("lightweight-charts.js", script);
write("lightweight-charts.LICENSE.txt", `${notice}\n\n${packaged("LICENSE")}`);
console.log(`lightweight-charts ${version}: ${script.length} bytes`);
