// Usage: node build.mjs FOLDER. Bundles the page into FOLDER/page.html, with the packages in
// FOLDER/node_modules, and writes it gzipped as C in FOLDER/page.inc.
import { createHash } from "node:crypto";
import { writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";

const stage = resolve(process.argv[2]);
const esbuild = createRequire(join(stage, "package.json"))("esbuild");

const { outputFiles } = esbuild.buildSync({
  absWorkingDir: fileURLToPath(new URL(".", import.meta.url)),
  entryPoints: ["src/main.tsx"],
  nodePaths: [join(stage, "node_modules")],
  outdir: stage,
  write: false,
  bundle: true,
  minify: true,
  target: "es2021",
  logLevel: "warning",
  banner: {
    js: "/* Includes Preact (c) Jason Miller and uPlot (c) Leon Sorokin, under the MIT licence. */",
  },
});
const [script, style] = [".js", ".css"].map(
  (ending) => outputFiles.find((file) => file.path.endsWith(ending)).text,
);

const hash = (text) => createHash("sha256").update(text).digest("base64");
const policy = [
  "default-src 'none'",
  `script-src 'sha256-${hash(script)}'`,
  `style-src 'sha256-${hash(style)}'`,
  "img-src data:",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "require-trusted-types-for 'script'",
].join("; ");

const icon =
  "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 24 24'><rect width='24' height='24' rx='6' " +
  "fill='#1668c7'/><path d='M7 17v-5m5 5V7m5 10v-7' stroke='#fff' stroke-width='3' " +
  "stroke-linecap='round'/></svg>";

// The policy is in the file as well as in a header, since a saved report has no headers.
const page = `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>jobmeter</title>
<link rel="icon" href="data:image/svg+xml,${encodeURIComponent(icon)}">
<style>${style}</style>
</head>
<body>
<noscript>This page needs JavaScript. Without it, use <code>jobmeter report</code>.</noscript>
<div id="app"></div>
<script type="application/json" id="saved"></script>
<script>${script}</script>
</body>
</html>
`;

writeFileSync(join(stage, "page.html"), page);
writeFileSync(
  join(stage, "page.inc"),
  `static const char page_policy[] = "${policy}; frame-ancestors 'none'";
static const char page_tag[] = "W/\\"${hash(page).slice(0, 20)}\\"";
static const unsigned char page_gzip[] = {
${gzipSync(page, { level: 9 })
  .join()
  .replace(/(\d+,){24}/g, "$&\n")}};
`,
);
