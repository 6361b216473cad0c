/** A URL has an IPv6 address in brackets, and Node's sockets take it without. */
export function unbracketed(host: string): string {
  return host.replace(/^\[|]$/g, '');
}
