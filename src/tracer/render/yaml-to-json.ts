import { TraceFailure } from '../failure.js';
import { runContained } from './subprocess.js';
import type { Workspace } from '../workspace.js';

/** Helm parses what a template prints as YAML once more, so each document goes out as a comment. */
const TEMPLATE = `
{{- range splitList "\\n---\\n" .Values.yaml }}
#={{ printf "%s\\n" . | fromYaml | toJson | b64enc }}
{{- end }}
`;

/**
 * Gives each document of kustomize's output as JSON text. Helm does the parsing: it reads YAML as Flux's Helm does,
 * and a manifest of megabytes then costs neither our event loop nor our heap.
 */
export async function yamlToJson(yaml: string, space: Workspace): Promise<string[]> {
  if (yaml === '') return [];
  const chart = space.unique('to-json');
  await space.write(`${chart}/Chart.yaml`, '{apiVersion: v2, name: to-json, version: 0.0.0}');
  await space.write(`${chart}/templates/documents.yaml`, TEMPLATE);
  await space.write(`${chart}.yaml`, yaml);
  const args = ['template', `./${chart}`, `--set-file=yaml=${chart}.yaml`];
  const exit = await runContained(space, { program: 'helm', args });
  if (!exit.ok) throw new TraceFailure('RenderFailed', 'helm cannot read the manifest');
  return exit.stdout
    .split('\n')
    .flatMap((line) => (line.startsWith('#=') ? Buffer.from(line.slice(2), 'base64').toString() : []));
}
