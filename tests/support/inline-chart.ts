import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { tempDir } from './processes.js';

/** Writes a chart of one template, and of any further files, and gives its folder. */
export function inlineChart(template: string, files: Record<string, string> = {}): string {
  const folder = tempDir('chart');
  const all = {
    'Chart.yaml': 'apiVersion: v2\nname: app\nversion: 1.0.0\n',
    'templates/all.yaml': template,
    ...files,
  };
  for (const [name, content] of Object.entries(all)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

/** Binds `$input` to the data of the ConfigMap `input`, or to an empty map. */
export const INPUT =
  '{{- $input := (lookup "v1" "ConfigMap" .Release.Namespace "input").data | default dict }}';

/** One document of a template. `body` and `metadata` are YAML, which may hold template actions. */
export function document(type: string, name: string, body = '', metadata = ''): string {
  const apiVersion = type.slice(0, type.lastIndexOf('/'));
  const kind = type.slice(type.lastIndexOf('/') + 1);
  return `\n---\napiVersion: ${apiVersion}\nkind: ${kind}\nmetadata:\n  name: ${name}\n  ${metadata}\n${body}\n`;
}

export function configMap(name: string, data: Record<string, string> = {}, metadata = ''): string {
  return document('v1/ConfigMap', name, block('data', data), metadata);
}

export function secret(name: string, stringData: Record<string, string>, metadata = ''): string {
  return document('v1/Secret', name, block('stringData', stringData), metadata);
}

export function job(name: string, metadata = ''): string {
  const spec = 'spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: none}]} } }';
  return document('batch/v1/Job', name, spec, metadata);
}

/** The Secret `password`, generated once and then kept by looking it up. */
export const KEPT_PASSWORD = `
{{- $old := (lookup "v1" "Secret" .Release.Namespace "password").data | default dict }}
{{- $password := $old.password | default (randAlphaNum 16 | b64enc) | b64dec }}
${secret('password', { password: '$password' })}`;

/** Each value is a template pipeline. */
function block(key: string, entries: Record<string, string>): string {
  const lines = Object.entries(entries).map(
    ([name, pipeline]) => `  ${name}: {{ ${pipeline} | toString | quote }}`,
  );
  return `${key}:\n${lines.join('\n')}`;
}
