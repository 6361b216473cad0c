/** A TZif file (RFC 8536) for a fixed offset. Go takes a path in `TZ`, so the image needs no time zone database. */
export function zoneinfo(hours: number): Buffer {
  const name = `${hours < 0 ? '-' : '+'}${String(Math.abs(hours)).padStart(2, '0')}\0`;
  const file = Buffer.alloc(50 + name.length);
  file.write('TZif');
  // Of the header's six counts, only the last two are not zero: local time types, and bytes of their names.
  file.writeUInt32BE(1, 36);
  file.writeUInt32BE(name.length, 40);
  file.writeInt32BE(hours * 3600, 44);
  file.write(name, 50);
  return file;
}
