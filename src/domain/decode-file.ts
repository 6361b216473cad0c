/** The text of a file as editors and PowerShell save it, with plain line ends. */
export function decodeFile(bytes: Uint8Array): string {
  // UTF-16 shows in its byte-order mark, or in the zero byte of a first character that is ASCII.
  const [first, second] = bytes;
  const isBigEndian = first === 0xfe || first === 0;
  const isLittleEndian = first === 0xff || second === 0;
  const units = isBigEndian ? Buffer.from(bytes.subarray(0, bytes.length & ~1)).swap16() : bytes;
  const text = new TextDecoder(isBigEndian || isLittleEndian ? 'utf-16le' : 'utf-8').decode(units);
  // Files that were joined keep their marks.
  return text.replace(/\r\n?/g, '\n').replace(/^\ufeff/gm, '');
}
