import js from '@eslint/js';
import { createTypeScriptImportResolver } from 'eslint-import-resolver-typescript';
import { importX } from 'eslint-plugin-import-x';
import { defineConfig } from 'eslint/config';
import ts from 'typescript-eslint';

/** Each folder of src, and those that it may import beside the domain. */
const imports = {
  flux: [],
  gates: [],
  kube: [],
  record: ['kube', 'report'],
  report: [],
  targets: [],
  telemetry: ['report'],
  tracer: ['flux'],
};
const layers = Object.keys(imports);

/** The parts of the tracer. Each may import only those before it. */
const steps = [
  ...[
    'ports.ts',
    'workspace.ts',
    'load',
    'render',
    'compare',
    'inputs',
    'dry-run',
    'caches.ts',
    'request.ts',
  ],
  ...['upgrade', 'harms', 'diff', 'plan', 'trace.ts', 'worker'],
];

/** The import directions of docs/architecture.md. */
const zones = [
  { target: 'streams', from: 'src' },
  { target: 'src/domain', from: 'src', except: ['./domain'] },
  ...layers.map((layer) => ({
    target: `src/${layer}`,
    from: 'src',
    except: ['domain', layer, ...imports[layer]].map((folder) => `./${folder}`),
  })),
  ...steps.map((step, index) => ({
    target: `src/tracer/${step}`,
    from: 'src/tracer',
    except: steps.slice(0, index + 1).map((earlier) => `./${earlier}`),
  })),
  { target: ['src/main.ts', ...['domain', ...layers].map((layer) => `src/${layer}`)], from: 'streams' },
  { target: ['src', 'streams'], from: 'tests' },
];

export default defineConfig(
  { ignores: ['dist', '.tools', 'coverage'] },
  js.configs.recommended,
  ts.configs.recommended,
  {
    files: ['src/**/*.ts', 'streams/**/*.ts'],
    extends: [ts.configs.strictTypeChecked, importX.flatConfigs.typescript],
    languageOptions: { parserOptions: { projectService: true } },
    settings: { 'import-x/resolver-next': [createTypeScriptImportResolver()] },
    rules: {
      'import-x/no-restricted-paths': ['error', { zones }],
      'import-x/no-cycle': ['error', { ignoreExternal: true }],
      '@typescript-eslint/consistent-type-assertions': ['error', { assertionStyle: 'never' }],
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-confusing-void-expression': ['error', { ignoreArrowShorthand: true }],
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
      '@typescript-eslint/switch-exhaustiveness-check': [
        'error',
        { considerDefaultExhaustiveForUnions: true },
      ],
    },
  },
  {
    files: ['src/domain/**/*.ts'],
    rules: {
      'no-restricted-imports': [
        'error',
        { patterns: [{ regex: '^[^.]', message: 'The domain imports no package.' }] },
      ],
    },
  },
);
