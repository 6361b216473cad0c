/** `--pull`. Unlike a render, this helm runs with the user's environment, and so with their Helm credentials. */
import { execFile } from 'node:child_process';
import { mkdir, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import type { Environment } from '../app/cluster.js';
import { arrayAt, parseJson, stringAt } from '../domain/json.js';
import { oneLine } from '../domain/text.js';
import { TraceFailure } from '../domain/trace/failure.js';
import type { PullChart, PulledChart } from '../tracer/load/proposal.js';
import type { Workspace } from '../tracer/workspace.js';
import { addressOf, type ChartAddress } from './chart-address.js';
import { chooseTag } from './oci-tags.js';

const TIMEOUT_SECONDS = 120;

/** Pulls each chart once, however many releases need it. */
export function chartPuller(space: Workspace, env: Environment): PullChart {
  const pulls = new Map<string, Promise<PulledChart>>();
  return async (source, template, specOf) => {
    const address = await addressOf(source, template, specOf);
    if (address === undefined) return undefined;
    const key = JSON.stringify(address);
    const pulled = pulls.get(key) ?? pull(address, space, env);
    pulls.set(key, pulled);
    return pulled;
  };
}

async function pull(address: ChartAddress, space: Workspace, env: Environment): Promise<PulledChart> {
  const { url, chart, version, insecure, tags } = address;
  const [folder, cache] = [space.path(space.unique('pulled')), space.path(space.unique('cache'))];
  const helm = (...args: string[]): Promise<{ stdout: string; stderr: string }> =>
    promisify(execFile)('helm', args, {
      env: { ...env, HELM_REPOSITORY_CACHE: cache, HELM_CONTENT_CACHE: cache },
      ...{ signal: space.signal, timeout: TIMEOUT_SECONDS * 1000, killSignal: 'SIGKILL' },
    });
  const bare = (text = ''): string => text.replace(/\/+$/, '');

  // Helm uses the credentials of `helm repo add` only if it is given the repository's name, and not its URL.
  const reference = async (): Promise<string[]> => {
    const plain = insecure ? ['--plain-http'] : [];
    if (tags) return [...plain, '--', `${url}:${await chooseTag(address, space, env)}`];
    const isOci = url.startsWith('oci://');
    // To Flux, `1.0` is a range. Helm would look for a tag of that name.
    const equals = isOci && /^v?\d+(\.\d+)?$/.test(version ?? '') ? '=' : '';
    const wanted = version === undefined ? [] : [`--version=${equals}${version}`];
    if (isOci) return [...plain, ...wanted, '--', chart ? `${bare(url)}/${chart}` : url];
    const { stdout } = await helm('repo', 'list', '--output=json').catch(() => ({ stdout: '' }));
    const added = arrayAt(parseJson(stdout)).find((each) => bare(stringAt(each, 'url')) === bare(url));
    const name = stringAt(added, 'name');
    if (name === undefined) return [...wanted, `--repo=${url}`, '--', chart ?? ''];
    await helm('repo', 'update', '--', name);
    return [...wanted, '--', `${name}/${chart ?? ''}`];
  };

  await mkdir(folder);
  try {
    const { stdout, stderr } = await helm('pull', `--destination=${folder}`, ...(await reference()));
    const [file = ''] = await readdir(folder);
    return { path: join(folder, file), digest: /^Digest: \w+:(\w+)/m.exec(stdout + stderr)?.[1] };
  } catch (error) {
    const what = `cannot pull ${[chart, version, 'from', url].filter(Boolean).join(' ')}: ${causeOf(error)}`;
    // A URL may have a password or a token in it.
    const message = what.replace(/(?<=:\/\/)[^\s/]*@/g, '').replace(/(:\/\/[^\s?]*)\?[^\s"]*/g, '$1');
    throw new TraceFailure('ChartUnavailable', oneLine(message, 600), 'lasting');
  }
}

function causeOf(error: unknown): string {
  if (error instanceof TraceFailure) return error.message;
  if (stringAt(error, 'code') === 'ENOENT') return 'helm is not on PATH';
  if (stringAt(error, 'signal') !== undefined) return `helm did not finish within ${TIMEOUT_SECONDS} s`;
  return /^Error: (.*)/m.exec(stringAt(error, 'stderr') ?? '')?.[1] ?? 'helm failed';
}
