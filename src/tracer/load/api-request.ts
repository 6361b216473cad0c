/** A request that a render may make. `path` is rebuilt from what was understood, and is all that goes upstream. */
export type ApiRequest =
  | { readonly type: 'discovery'; readonly path: string }
  | {
      readonly type: 'lookup';
      readonly path: string;
      readonly apiVersion: string;
      readonly resource: string;
      readonly namespace?: string;
      readonly name?: string;
    };

/** Returns undefined for all but discovery and a plain get or list: no watch, no subresource, no other path. */
export function parseApiRequest(method: string, url: string): ApiRequest | undefined {
  const [, rawPath] = /^\/([^?#]*)(\?timeout=\w+)?$/.exec(url) ?? [];
  const segments = rawPath?.split('/').map(decodeSegment);
  if (method !== 'GET' || !segments?.every((segment) => segment !== undefined)) return undefined;

  const path = `/${segments.map(encodeURIComponent).join('/')}`;
  const [root] = segments;
  if (path === '/version') return { type: 'discovery', path };
  if (root !== 'api' && root !== 'apis') return undefined;
  const prefix = root === 'api' ? 2 : 3;
  if (segments.length <= prefix) return { type: 'discovery', path };

  const apiVersion = segments.slice(1, prefix).join('/');
  const rest = segments.slice(prefix);
  const namespace = rest.length > 2 && rest[0] === 'namespaces' ? rest[1] : undefined;
  const [resource, name, ...subresource] = rest.slice(namespace === undefined ? 0 : 2);
  if (resource === undefined || resource === 'watch' || resource === 'proxy' || subresource.length > 0) {
    return undefined;
  }
  return { type: 'lookup', path, apiVersion, resource, namespace, name };
}

function decodeSegment(raw: string): string | undefined {
  try {
    const segment = decodeURIComponent(raw);
    return /^\.{0,2}$|[/%]/.test(segment) ? undefined : segment;
  } catch {
    return undefined;
  }
}

export function groupOf(apiVersion: string): string {
  return apiVersion.includes('/') ? (apiVersion.split('/')[0] ?? '') : '';
}
