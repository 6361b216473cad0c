import { generateKeyPairSync, sign } from 'node:crypto';

const hex = (text: string): Buffer => Buffer.from(text, 'hex');
/** The parts of an X.509 certificate that are always the same, in DER. */
const VERSION_AND_SERIAL = hex('a003020102020101');
const ECDSA_WITH_SHA256 = hex('300a06082a8648ce3d040302');
const NAME = Buffer.concat([hex('30153113301106035504030c0a'), Buffer.from('rendergate')]);
const FROM_2000_TO_9999 = Buffer.from('\x30\x20\x17\x0d000101000000Z\x18\x0f99991231235959Z');
const FOR_127_0_0_1 = hex('a3133011300f0603551d110408300687047f000001');
const [SEQUENCE, BIT_STRING] = [0x30, 0x03];

/** A self-signed certificate for one render's proxy. Node cannot make one, and a library takes 50 ms to load. */
export function makeCertificate(): { readonly cert: string; readonly key: string } {
  const { publicKey, privateKey: key } = generateKeyPairSync('ec', {
    namedCurve: 'P-256',
    publicKeyEncoding: { type: 'spki', format: 'der' },
    privateKeyEncoding: { type: 'sec1', format: 'pem' },
  });
  const fields = [VERSION_AND_SERIAL, ECDSA_WITH_SHA256, NAME, FROM_2000_TO_9999, NAME, publicKey];
  const signed = der(SEQUENCE, ...fields, FOR_127_0_0_1);
  const whole = der(
    SEQUENCE,
    signed,
    ECDSA_WITH_SHA256,
    der(BIT_STRING, hex('00'), sign('sha256', signed, key)),
  );
  return {
    cert: `-----BEGIN CERTIFICATE-----\n${whole.toString('base64')}\n-----END CERTIFICATE-----\n`,
    key,
  };
}

function der(tag: number, ...parts: readonly Buffer[]): Buffer {
  const body = Buffer.concat(parts);
  const size = body.length;
  const length = size < 0x80 ? [size] : size < 0x100 ? [0x81, size] : [0x82, size >> 8, size & 0xff];
  return Buffer.concat([Buffer.from([tag, ...length]), body]);
}
