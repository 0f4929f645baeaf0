import { isUtf8 } from 'node:buffer'

export type Encoding = 'UTF-8' | 'UTF-16LE' | 'UTF-16BE' | 'Windows-1252'

/** Bytes 80 to 9F of Windows-1252, the superset of Latin-1 that such files really use. Node 20 decodes them wrongly. */
const WINDOWS_RANGE = '€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8dŽ\x8f\x90‘’“”•–—˜™š›œ\x9džŸ'
const WINDOWS_CHARACTERS = new RegExp(`[${WINDOWS_RANGE}]`, 'g')

export const BOM = '\ufeff'

/** The encoding that a file's first bytes declare. */
export function markedEncoding(start: Buffer): Encoding | undefined {
  if (start[0] === 0xef && start[1] === 0xbb && start[2] === 0xbf) return 'UTF-8'
  // FF FE 00 00 would be UTF-32.
  if (start[0] === 0xff && start[1] === 0xfe) return start[2] === 0 && start[3] === 0 ? undefined : 'UTF-16LE'
  return start[0] === 0xfe && start[1] === 0xff ? 'UTF-16BE' : undefined
}

/** The encoding of bytes with no mark. UTF-8 with a few damaged bytes is still UTF-8. */
export function guessEncoding(bytes: Buffer): Encoding {
  if (isUtf8(bytes)) return 'UTF-8'
  const foreign = bytes.toString().replace(/\p{ASCII}+/gu, '')
  return foreign.replaceAll('\ufffd', '').length * 2 > foreign.length ? 'UTF-8' : 'Windows-1252'
}

/** Git's own test: a NUL near the start, unless the file is UTF-16. */
export function isBinary(start: Buffer): boolean {
  const nul = start.indexOf(0)
  return nul >= 0 && nul < 8000 && !markedEncoding(start)?.startsWith('UTF-16')
}

/** A BOM stays in the text. */
export function decode(bytes: Buffer, encoding = guessEncoding(bytes)): string {
  if (encoding === 'UTF-8') return bytes.toString()
  if (encoding === 'UTF-16LE') return bytes.toString('utf16le')
  if (encoding === 'UTF-16BE') return decode(Buffer.from(bytes.subarray(0, bytes.length & ~1)).swap16(), 'UTF-16LE')
  return bytes.toString('latin1').replace(/[\x80-\x9f]/g, (byte) => WINDOWS_RANGE.charAt(byte.charCodeAt(0) - 0x80))
}

/** The bytes of `text`, or undefined if the encoding cannot hold all of it. */
export function encode(text: string, encoding: Encoding): Buffer | undefined {
  const toByte = (character: string): string => String.fromCharCode(0x80 + WINDOWS_RANGE.indexOf(character))
  const bytes =
    encoding === 'Windows-1252'
      ? Buffer.from(text.replace(WINDOWS_CHARACTERS, toByte), 'latin1')
      : Buffer.from(text, encoding === 'UTF-8' ? 'utf8' : 'utf16le')
  if (encoding === 'UTF-16BE') bytes.swap16()
  return decode(bytes, encoding) === text ? bytes : undefined
}
