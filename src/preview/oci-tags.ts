/** Chooses the tag for an OCIRepository's `ref.semver`, as source-controller does. Helm ignores tags such as `v1.2.0`. */
import { execFile } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import type { Environment } from '../app/cluster.js';
import { parseJson, stringAt, stringsAt } from '../domain/json.js';
import { TraceFailure } from '../domain/trace/failure.js';
import { runContained } from '../tracer/render/subprocess.js';
import type { Workspace } from '../tracer/workspace.js';
import type { ChartAddress } from './chart-address.js';

const TIMEOUT_MS = 60_000;
const VERSION = /^v?\d+\.\d+\.\d+(-[\dA-Za-z-]+(\.[\dA-Za-z-]+)*)?(\+[\dA-Za-z-]+(\.[\dA-Za-z-]+)*)?$/;
/** Helm's template functions use the libraries that source-controller uses, for ranges and for regular expressions. */
const CHOICE = `{{- $best := dict }}{{ range $tag, $version := .Values.versions }}
{{- if and (mustRegexMatch $.Values.filter $tag) (semverCompare $.Values.range $version) }}
{{- if or (not $best) (gt ((semver $version).Compare (semver $best.version)) 0) }}
{{- $best = dict "tag" $tag "version" $version }}{{ end }}{{ end }}{{ end }}
chosen: {{ $best.tag | default "" | quote }}`;

export async function chooseTag(address: ChartAddress, space: Workspace, env: Environment): Promise<string> {
  const { version: range, tags: rules } = address;
  const versions = (await listTags(address, space.signal, env))
    .map((tag) => [tag, rules?.underscoreIsPlus ? tag.replaceAll('_', '+') : tag] as const)
    // Helm would fail on a pre-release number with a leading zero, which source-controller skips.
    .filter(([, version]) => VERSION.test(version) && !/^[^+]*-([^+]*\.)?0\d+($|[.+])/.test(version));
  const chart = space.unique('choice');
  await space.write(`${chart}/Chart.yaml`, '{apiVersion: v2, name: choice, version: 0.0.0}');
  await space.write(`${chart}/templates/choice.yaml`, CHOICE);
  await space.write(
    `${chart}/values.yaml`,
    JSON.stringify({ ...rules, range, versions: Object.fromEntries(versions) }),
  );
  const exit = await runContained(space, { program: 'helm', args: ['template', `./${chart}`] });
  if (!exit.ok) throw failure('ref.semver or ref.semverFilter is not valid');
  const tag = /^chosen: "(.+)"$/m.exec(exit.stdout)?.[1];
  if (tag === undefined) throw failure('no tag is in that range');
  return tag;
}

async function listTags(
  { url, insecure }: ChartAddress,
  aborted: AbortSignal,
  env: Environment,
): Promise<string[]> {
  const [host = '', ...path] = url.replace('oci://', '').split('/');
  const origin = `${insecure ? 'http' : 'https'}://${host.replace(/^(index\.)?docker\.io$/, 'registry-1.docker.io')}`;
  const signal = AbortSignal.any([aborted, AbortSignal.timeout(TIMEOUT_MS)]);
  const get = (target: string | URL, authorization?: string): Promise<Response> =>
    fetch(target, { signal, headers: authorization ? { authorization } : {} }).catch(() => {
      throw failure('the registry cannot be reached to list its tags');
    });
  const logIn = async (challenge: string): Promise<string | undefined> => {
    const basic = await basicAuth(host, env);
    const [realm = '', service = ''] = ['realm', 'service'].map(
      (key) => new RegExp(`${key}="(.*?)"`).exec(challenge)?.[1],
    );
    if (!/^bearer /i.test(challenge) || !(realm.startsWith('https://') || insecure)) return basic;
    const query = new URLSearchParams({ service, scope: `repository:${path.join('/')}:pull` }).toString();
    const answer = parseJson(await (await get(`${realm}?${query}`, basic)).text());
    return `Bearer ${stringAt(answer, 'token') ?? stringAt(answer, 'access_token') ?? ''}`;
  };

  const tags: string[] = [];
  let authorization: string | undefined;
  for (let page: string | undefined = `/v2/${path.join('/')}/tags/list`; page !== undefined;) {
    let reply: Response = await get(origin + page, authorization);
    if (reply.status === 401)
      reply = await get(
        origin + page,
        (authorization = await logIn(reply.headers.get('www-authenticate') ?? '')),
      );
    if (!reply.ok) throw failure(`the registry answered ${reply.status} to the request for its tags`);
    tags.push(...stringsAt(parseJson(await reply.text()), 'tags'));
    // Only the path of the next page is used, so the credentials stay with this registry.
    page = /<(?:https?:\/\/[^/]*)?(\/[^>]*)>/.exec(reply.headers.get('link') ?? '')?.[1];
  }
  return tags;
}

/** What `helm registry login` or `docker login` has saved for the host. */
async function basicAuth(host: string, env: Environment): Promise<string | undefined> {
  const run = (program: string, args: string[], input = ''): Promise<string> => {
    const running = promisify(execFile)(program, args, { env, timeout: TIMEOUT_MS });
    running.child.stdin?.on('error', () => undefined).end(input);
    return running.then(
      ({ stdout }) => stdout.trim(),
      () => '',
    );
  };
  const key = /^(index\.|registry-1\.)?docker\.io$/.test(host) ? 'https://index.docker.io/v1/' : host;
  const docker = join(env.DOCKER_CONFIG ?? join(homedir(), '.docker'), 'config.json');
  for (const file of [await run('helm', ['env', 'HELM_REGISTRY_CONFIG']), docker]) {
    const config = parseJson(await readFile(file, 'utf8').catch(() => ''));
    const helper = stringAt(config, 'credHelpers', key) ?? stringAt(config, 'credsStore');
    const saved = helper && parseJson(await run(`docker-credential-${helper}`, ['get'], key));
    const [user = '', secret] = ['Username', 'Secret'].map((name) => stringAt(saved, name));
    const auth = secret
      ? Buffer.from(`${user}:${secret}`).toString('base64')
      : stringAt(config, 'auths', key, 'auth');
    if (auth) return `Basic ${auth}`;
  }
  return undefined;
}

function failure(message: string): TraceFailure {
  return new TraceFailure('ChartUnavailable', message, 'lasting');
}
