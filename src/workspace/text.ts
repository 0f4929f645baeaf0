import { closeSync, constants, lstatSync, openSync, readFileSync, readSync, type Stats } from 'node:fs'
import { BOM, decode, type Encoding, guessEncoding, isBinary, markedEncoding } from './encoding.ts'

/** A file that became a pipe or a symlink after it was checked can neither block us nor lead away. */
const READ_FLAGS = constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW

/** Shared by all readers: each decodes what it read before it yields. */
const buffer = Buffer.allocUnsafe(1024 * 1024)

export interface WholeFile {
  bytes: Buffer
  /** Without the BOM. */
  text: string
  encoding: Encoding
  bom: string
}

export function formatSize(bytes: number): string {
  if (bytes < 1024) return `${bytes} bytes`
  return bytes < 1024 ** 2 ? `${Math.round(bytes / 1024)} KiB` : `${Number((bytes / 1024 ** 2).toFixed(1))} MiB`
}

/** Throws unless this is an ordinary file. Opening a pipe or a device can wait, or act. */
export function checkRegular(stats: Stats, shown: string): void {
  if (stats.isDirectory()) throw new Error(`${shown} is a folder. Use list_files to see what is in it.`)
  if (stats.isFile()) return
  const kind = stats.isFIFO() ? 'a named pipe' : stats.isSocket() ? 'a socket' : 'a device or link'
  throw new Error(`${shown} is ${kind}, not a regular file. These tools cannot use it.`)
}

export function readBytes(path: string, maxBytes: number, shown = path): Buffer {
  const stats = lstatSync(path)
  checkRegular(stats, shown)
  if (stats.size > maxBytes) {
    throw new Error(`${shown} is ${formatSize(stats.size)}, over this tool's limit of ${formatSize(maxBytes)}.`)
  }
  const fd = openSync(path, READ_FLAGS)
  try {
    return readFileSync(fd)
  } finally {
    closeSync(fd)
  }
}

export function readWhole(path: string, maxBytes: number, shown = path): WholeFile {
  const bytes = readBytes(path, maxBytes, shown)
  const marked = markedEncoding(bytes)
  const encoding = marked ?? guessEncoding(bytes)
  const bom = marked ? BOM : ''
  return { bytes, text: decode(bytes, encoding).slice(bom.length), encoding, bom }
}

/**
 * The text of a regular file of any size, in pieces of at most `maxBytes` that end with a line,
 * unless the line is longer. A binary file has no pieces, and an empty one has one.
 */
export function* readPieces(path: string, maxBytes = buffer.length): Generator<string, void> {
  const fd = openSync(path, READ_FLAGS)
  try {
    let marked: Encoding | undefined
    for (let position = 0, more = true; more; ) {
      let bytes = fill(fd, position, maxBytes)
      more = bytes.length === maxBytes
      if (position === 0) {
        if (isBinary(bytes)) return
        marked = markedEncoding(bytes)
      }
      if (more) bytes = bytes.subarray(0, pieceEnd(bytes, marked))
      const text = decode(bytes, marked)
      yield marked && position === 0 ? text.slice(BOM.length) : text
      position += bytes.length
    }
  } finally {
    closeSync(fd)
  }
}

function fill(fd: number, position: number, maxBytes: number): Buffer {
  let length = 0
  for (let read = 1; read > 0 && length < maxBytes; length += read) {
    read = readSync(fd, buffer, length, maxBytes - length, position + length)
  }
  return buffer.subarray(0, length)
}

/** After the last line end, or else before the last character, which may be incomplete. */
function pieceEnd(bytes: Buffer, encoding: Encoding | undefined): number {
  if (encoding?.startsWith('UTF-16')) {
    const text = decode(bytes, encoding)
    return 2 * (text.lastIndexOf('\n') + 1 || cutAt(text, text.length - 1).length)
  }
  let end = bytes.length - 1
  while (end > bytes.length - 4 && (bytes[end] as number) >> 6 === 0b10) end--
  return bytes.lastIndexOf(10) + 1 || end
}

/** The first `length` code units, or one fewer where that would split a character. */
export function cutAt(text: string, length: number): string {
  return text.slice(0, (text.codePointAt(length - 1) ?? 0) > 0xffff ? length - 1 : length)
}

export function countNewlines(text: string, from = 0, to = text.length): number {
  let count = 0
  for (let at = text.indexOf('\n', from); at >= 0 && at < to; at = text.indexOf('\n', at + 1)) count++
  return count
}
