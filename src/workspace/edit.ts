import { accessSync, constants } from 'node:fs'
import { appendFile, writeFile as overwrite, truncate } from 'node:fs/promises'
import { writeAtomic } from '../system/files.ts'
import type { Access, Place } from './access.ts'
import { unifiedDiff } from './diff.ts'
import { BOM, encode, isBinary } from './encoding.ts'
import { type Replacement, replaceText } from './replace.ts'
import { formatSize, readWhole, type WholeFile } from './text.ts'
import type { Call, Preview } from './types.ts'

const MAX_FILE_BYTES = 64 * 1024 * 1024

type WriteArguments = { filePath: string; content: string }
type PatchArguments = { filePath: string } & Replacement

/** A change that has been worked out and not yet made. A preview and a write share it. */
interface Edit {
  file: Place
  before: string | undefined
  after: string
  bytes: Buffer
  summary: string
}

/** The latest edit of each real path, while one is under way. */
const queues = new Map<string, Promise<unknown>>()

export function writeFile(args: WriteArguments, call: Call): Promise<string> {
  return apply(args.filePath, call, () => planWrite(args, call.access))
}

export function patchFile(args: PatchArguments, call: Call): Promise<string> {
  return apply(args.filePath, call, () => planPatch(args, call.access))
}

export async function previewWrite(args: WriteArguments, { access }: Call): Promise<Preview> {
  return toPreview(planWrite(args, access))
}

export async function previewPatch(args: PatchArguments, { access }: Call): Promise<Preview> {
  return toPreview(planPatch(args, access))
}

function toPreview({ file, before, after }: Edit): Preview {
  return { kind: 'diff', path: file.shown, text: unifiedDiff(file.shown, before, after) }
}

/** Plans and writes after every earlier edit of the same file, so that none is lost. */
async function apply(filePath: string, { access, ctx }: Call, plan: () => Edit): Promise<string> {
  const { path } = access.locate(filePath, 'write')
  const write = async (): Promise<string> => {
    ctx?.signal.throwIfAborted()
    const { file, bytes, summary } = plan()
    // A rename would part a file from its other hard links.
    if (file.stats && file.stats.nlink > 1) await writeInPlace(file.path, file.stats.size, bytes)
    else await writeAtomic(file.path, bytes)
    return summary
  }
  const turn = (queues.get(path) ?? Promise.resolve()).then(write, write)
  queues.set(path, turn)
  try {
    return await turn
  } finally {
    if (queues.get(path) === turn) queues.delete(path)
  }
}

/** The file grows first, so that a full disk is met before any old byte has changed. */
async function writeInPlace(path: string, oldSize: number, bytes: Buffer): Promise<void> {
  try {
    await appendFile(path, bytes.subarray(oldSize))
  } catch (error) {
    await truncate(path, oldSize)
    throw error
  }
  await overwrite(path, bytes.subarray(0, oldSize), { flag: 'r+' })
  await truncate(path, bytes.length)
}

function planWrite({ filePath, content }: WriteArguments, access: Access): Edit {
  const file = access.locate(filePath, 'write')
  if (/[\\/]$/.test(filePath)) throw new Error(`${filePath} names a folder. Write a file in it, and it will be made.`)
  const old = file.stats && open(file, access)
  const kept = old && !isBinary(old.bytes) ? old : undefined
  // Models write LF whatever they read, so that alone is no wish to convert the file.
  const keepsCrlf = kept?.text.includes('\r\n') && !/(?<!\r)\n/.test(kept.text) && !content.includes('\r')
  let after = keepsCrlf ? content.replaceAll('\n', '\r\n') : content
  if (kept?.bom && after.startsWith(BOM)) after = after.slice(BOM.length)
  const inOldEncoding = kept && encode(kept.bom + after, kept.encoding)
  const bytes = inOldEncoding ?? Buffer.from((kept?.bom ?? '') + after)
  const notes = [
    keepsCrlf && ' It keeps its CRLF line endings.',
    kept && !inOldEncoding && kept.encoding !== 'UTF-8' && ` It is now UTF-8: ${kept.encoding} cannot hold the text.`,
  ]
  return {
    file,
    before: old && (kept?.text ?? `(a binary file of ${formatSize(old.bytes.length)})\n`),
    after,
    bytes,
    summary: `${old ? 'Replaced' : 'Created'} ${file.shown} (${formatSize(bytes.length)}).${notes.filter(Boolean).join('')}`,
  }
}

function planPatch(args: PatchArguments, access: Access): Edit {
  const file = access.existing(args.filePath, 'write')
  const old = open(file, access)
  if (isBinary(old.bytes)) throw new Error(`${file.shown} is a binary file. Only text can be patched.`)
  if (!encode(old.bom + old.text, old.encoding)?.equals(old.bytes)) {
    throw new Error(
      `${file.shown} has bytes that are not valid ${old.encoding}, which an edit would lose. Repair it first.`,
    )
  }
  const { text, where } = replaceText(old.text, args, MAX_FILE_BYTES)
  const bytes = encode(old.bom + text, old.encoding)
  if (!bytes) {
    throw new Error(
      `${file.shown} is ${old.encoding}, which cannot hold all of newText. Use other characters or escapes.`,
    )
  }
  return { file, before: old.text, after: text, bytes, summary: `Patched ${file.shown}: ${where}.` }
}

function open(file: Place, access: Access): WholeFile {
  const whole = readWhole(file.path, MAX_FILE_BYTES, file.shown)
  access.checkText(file, whole.text)
  try {
    // A rename would replace even a read-only file.
    accessSync(file.path, constants.W_OK)
  } catch {
    throw new Error(`${file.shown} is read-only. Ask the user whether it should be made writable.`)
  }
  return whole
}
