import { createHash } from 'node:crypto';
import { chmod, mkdir, readdir, rm, writeFile } from 'node:fs/promises';
import { arch, platform } from 'node:process';
import { setFlagsFromString } from 'node:v8';
import { Script } from 'node:vm';
import { build } from 'esbuild';

/**
 * We use the client library for its credentials alone. That module also imports the generated API classes, undici and
 * a YAML parser, for methods that we never call; left in, they would take a third of the process's memory.
 */
const credentialsOnly = {
  name: 'credentials-only',
  setup(bundler) {
    bundler.onResolve({ filter: /^(undici|js-yaml|\.\/gen\/index\.js)$/ }, ({ path, importer }) =>
      /client-node.dist.(config|exec_credential_policy)\.js$/.test(importer)
        ? { path, namespace: 'unused' }
        : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: 'unused' }, () => ({ contents: 'module.exports = {};' }));
  },
};

const outfile = 'dist/rendergate.cjs';

const { outputFiles } = await build({
  entryPoints: ['src/main.ts'],
  outfile,
  write: false,
  bundle: true,
  platform: 'node',
  target: 'node20.19',
  // Node keeps the source in memory. Names stay, for stack traces.
  minifyWhitespace: true,
  lineLimit: 200,
  // For Node, these offer a CommonJS build, from which nothing unused can be left out.
  alias: {
    rxjs: './node_modules/rxjs/dist/esm/index.js',
    'hash-wasm': './node_modules/hash-wasm/dist/index.esm.js',
  },
  plugins: [credentialsOnly],
  logLevel: 'warning',
});

/**
 * Compiling the bundle takes about 100 ms at each start, so V8's code is saved beside it. Node compiles an executable
 * before it runs any of it, so the bundle stands in a comment, and a launcher compiles that with the saved code.
 * V8 refuses the code of another version of itself, and compiles as usual. So does the executable if it is copied alone.
 */
export const source = `(function(require){${outputFiles[0].text}})`;
// V8 checks neither the processor nor more than the length of the source, so the name has both.
const digest = createHash('sha256').update(source).digest('hex').slice(0, 16);
/** Stands for the slash wherever the bundle would end the comment. */
const SLASH = '\x7f';
if (source.includes(SLASH)) throw new Error('the bundle has the character that the launcher replaces');
const launcher = String.raw`#!/usr/bin/env node
const { existsSync, readFileSync } = require('node:fs');
const cache = require('node:path').join(__dirname, process.platform + '-' + process.arch + '-${digest}.v8-cache');
// The controller starts once, and would keep all the code in memory.
const cachedData = process.argv[2] !== 'run' && existsSync(cache) ? readFileSync(cache) : undefined;
const file = readFileSync(__filename);
const source = file.subarray(file.indexOf('\n/*') + 3, file.lastIndexOf('*/'));
for (let at = 0; (at = source.indexOf(${SLASH.charCodeAt(0)}, at)) !== -1; ) source.write('/', at);
const options = { filename: __filename, lineOffset: 10, cachedData };
new (require('node:vm').Script)(source.toString(), options).runInThisContext()(require);
`;

// Without this flag, V8 would compile each function only at its first call.
setFlagsFromString('--no-lazy');
const script = new Script(source, { filename: 'rendergate.cjs', lineOffset: 10 });
setFlagsFromString('--lazy');

await mkdir('dist', { recursive: true });
for (const name of await readdir('dist')) if (name.endsWith('.v8-cache')) await rm(`dist/${name}`);
await writeFile(`dist/${platform}-${arch}-${digest}.v8-cache`, script.createCachedData());
await writeFile(outfile, `${launcher}/*${source.replaceAll('*/', `*${SLASH}`)}*/\n`);
await chmod(outfile, 0o755);
