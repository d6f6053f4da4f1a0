// Runs test/*.test.ts under Node's own test runner, which cannot read TypeScript.
import { buildSync } from "esbuild";
import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";

const outfile = "node_modules/.cache/tests.mjs";
const imports = readdirSync("test").map((name) => `import "./test/${name}";`);
buildSync({
  stdin: { contents: imports.join("\n"), resolveDir: "." },
  bundle: true,
  platform: "node",
  format: "esm",
  sourcemap: "inline",
  outfile,
});
const env = { ...process.env, TZ: "UTC" };
const done = spawnSync(process.execPath, ["--enable-source-maps", outfile], {
  stdio: "inherit",
  env,
});
process.exit(done.status ?? 1);
