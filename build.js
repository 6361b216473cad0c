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

/** The library also loads its SOCKS client for every kubeconfig. This puts that off until one names such a proxy. */
const socksOnDemand = {
  name: 'socks-on-demand',
  setup(bundler) {
    const exported = { socks: 'SocksClient', 'socks-proxy-agent': 'SocksProxyAgent' };
    bundler.onResolve({ filter: /^socks(-proxy-agent)?$/ }, ({ path, importer, resolveDir }) =>
      /client-node.dist.config\.js$/.test(importer)
        ? { path, namespace: 'lazy', pluginData: resolveDir }
        : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: 'lazy' }, ({ path, pluginData }) => ({
      contents: `module.exports = { get ${exported[path]}() { return require('${path}').${exported[path]}; } };`,
      resolveDir: pluginData,
    }));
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
  minifySyntax: true,
  // The code must be one line, and a template literal may span several.
  supported: { 'template-literal': false },
  // For Node, these offer a CommonJS build, from which nothing unused can be left out.
  alias: {
    rxjs: './node_modules/rxjs/dist/esm/index.js',
    'hash-wasm': './node_modules/hash-wasm/dist/index.esm.js',
  },
  plugins: [credentialsOnly, socksOnDemand],
  logLevel: 'warning',
});

/**
 * Compiling the bundle takes about 100 ms at each start, so V8's code is saved beside it. Node compiles an executable
 * before it runs any of it, so the bundle stands in a comment, and a launcher compiles that with the saved code.
 * V8 refuses the code of another version of itself, and compiles as usual. So does the executable if it is copied alone.
 */
const [, code, licenses] = /^(.*)\n(\/\*![^]*)?$/.exec(outputFiles[0].text);
export const source = `(function(require){${code}})`;
// V8 checks neither the processor nor more than the length of the source, so the name has both.
const digest = createHash('sha256').update(source).digest('hex').slice(0, 16);
const launcher = String.raw`#!/usr/bin/env node
const { existsSync, readFileSync } = require('node:fs');
const cache = require('node:path').join(__dirname, process.platform + '-' + process.arch + '-${digest}.v8-cache');
// The controller starts once, and would keep all the code in memory.
const cachedData = process.argv[2] !== 'run' && existsSync(cache) ? readFileSync(cache) : undefined;
// A slice of this file's own text, which Node keeps in memory anyway.
const source = String(bundle).slice('function bundle() {\n//'.length, -'\n}'.length);
const options = { filename: __filename, lineOffset: 10, cachedData };
new (require('node:vm').Script)(source, options).runInThisContext()(require);
function bundle() {
//${source}
}
${licenses ?? ''}`;

// Without this flag, V8 would compile each function only at its first call.
setFlagsFromString('--no-lazy');
const script = new Script(source, { filename: 'rendergate.cjs', lineOffset: 10 });
setFlagsFromString('--lazy');

await mkdir('dist', { recursive: true });
for (const name of await readdir('dist')) if (name.endsWith('.v8-cache')) await rm(`dist/${name}`);
await writeFile(`dist/${platform}-${arch}-${digest}.v8-cache`, script.createCachedData());
await writeFile(outfile, launcher);
await chmod(outfile, 0o755);
