import { chmod } from 'node:fs/promises';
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

await build({
  entryPoints: ['src/main.ts'],
  outfile,
  bundle: true,
  platform: 'node',
  target: 'node20.19',
  // Node keeps the source in memory. Names stay, for stack traces.
  minifyWhitespace: true,
  lineLimit: 200,
  banner: { js: '#!/usr/bin/env node' },
  // For Node, RxJS offers its CommonJS build, from which no unused operator can be left out.
  alias: { rxjs: './node_modules/rxjs/dist/esm/index.js' },
  plugins: [credentialsOnly],
  logLevel: 'warning',
});
await chmod(outfile, 0o755);
