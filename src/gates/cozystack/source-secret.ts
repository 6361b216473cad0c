import { parseJson, stringAt } from '../../domain/json.js';

/** Says nothing of the values, which go no further than this file. */
export type SourceSecret =
  | { readonly usable: true; readonly hasBucket: boolean }
  | { readonly usable: false; readonly problem: string };

/** Each flat key that is empty falls back to COSI's JSON under `BucketInfo`. */
export function readSourceSecret(secret: unknown): SourceSecret {
  const decode = (key: string): string =>
    Buffer.from(stringAt(secret, 'data', key) ?? '', 'base64').toString();
  const text = decode('BucketInfo');
  const info = parseJson(text);
  const has = (key: string, ...path: readonly string[]): boolean =>
    decode(key) !== '' || stringAt(info, 'spec', ...path) !== undefined;

  const lacking = [
    ...(has('accessKey', 'secretS3', 'accessKeyID') ? [] : ['access key']),
    ...(has('secretKey', 'secretS3', 'accessSecretKey') ? [] : ['secret key']),
  ];
  if (lacking.length === 0) return { usable: true, hasBucket: has('bucketName', 'bucketName') };
  const garbled = text !== '' && info === undefined ? ', and its BucketInfo is not JSON' : '';
  return { usable: false, problem: `has no ${lacking.join(' and no ')}${garbled}` };
}
