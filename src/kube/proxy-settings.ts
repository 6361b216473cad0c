import { BlockList, isIP } from 'node:net';
import { UsageError } from '../domain/usage-error.js';
import { unbracketed } from './unbracketed.js';

const LOOPBACK = ['127.0.0.0/8', '::1'];

/** The proxy through which kubectl would reach a server: the kubeconfig's own, or else that of the environment. */
export function proxyFor(
  server: URL,
  configured: string | undefined,
  env: NodeJS.ProcessEnv,
): string | undefined {
  if (configured) return checked('proxy-url', configured);
  const [variable, proxy] = eitherCase(env, 'HTTPS_PROXY');
  if (!proxy || server.protocol !== 'https:' || server.hostname === 'localhost') return undefined;
  const exceptions = [...LOOPBACK, ...eitherCase(env, 'NO_PROXY')[1].toLowerCase().split(',')];
  if (exceptions.some((exception) => covers(exception.trim(), server))) return undefined;
  return checked(variable, proxy.includes('://') ? proxy : `http://${proxy}`);
}

function eitherCase(env: NodeJS.ProcessEnv, name: string): [variable: string, value: string] {
  const variable = env[name] ? name : name.toLowerCase();
  return [variable, env[variable] ?? ''];
}

/** The error does not quote the address, which may contain a password. */
function checked(setting: string, proxy: string): string {
  if (/^(https?|socks5h?):\/\//.test(proxy) && URL.canParse(proxy)) return proxy;
  throw new UsageError(`${setting}: expected an http, https or socks5 URL`);
}

/** One entry of NO_PROXY, by Go's rules. */
function covers(exception: string, { hostname, port }: URL): boolean {
  if (exception === '*') return true;
  const [, pattern = exception, onlyPort] = /^(\[.*]|[^:]*):(\d+)$/.exec(exception) ?? [];
  if (pattern === '' || (onlyPort !== undefined && onlyPort !== (port || '443'))) return false;
  const address = unbracketed(hostname);
  if (isIP(address) !== 0) return isWithin(address, unbracketed(pattern));
  const subdomains = /^\*?(\..*)/.exec(pattern)?.[1];
  return subdomains === undefined ? `.${hostname}`.endsWith(`.${pattern}`) : hostname.endsWith(subdomains);
}

/** `range` is an address or a CIDR block. */
function isWithin(address: string, range: string): boolean {
  const [, network = '', bits] = /^([^/]*)(?:\/(\d+))?$/.exec(range) ?? [];
  const [family, longest] = isIP(address) === 6 ? (['ipv6', 128] as const) : (['ipv4', 32] as const);
  const length = Number(bits ?? longest);
  if (isIP(network) !== isIP(address) || length > longest) return false;
  const block = new BlockList();
  block.addSubnet(network, length, family);
  return block.check(address, family);
}
