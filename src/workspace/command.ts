import type { CallToolResult } from '../protocol/types.ts'
import { Tail } from '../system/tail.ts'
import { endedWithin } from './finish.ts'
import { describeExit, plainText, startCommand } from './launch.ts'
import { PAGE_CHARACTERS } from './page.ts'
import { cutAt, formatSize } from './text.ts'
import type { Call, Preview } from './types.ts'

/** The first error and the closing summary are what matter in a long output. */
const HEAD_CHARACTERS = PAGE_CHARACTERS / 3
const TAIL_BYTES = PAGE_CHARACTERS - HEAD_CHARACTERS
const PROGRESS_MS = 5000

interface CommandArguments {
  command: string
  cwd?: string
  timeoutSeconds?: number
}

export async function previewCommand(
  { command, cwd }: CommandArguments,
  { access }: Call,
): Promise<Preview & { cwd: string }> {
  if (command.trim() === '' || command.includes('\0'))
    throw new Error('command is empty or holds a NUL. Give a shell line.')
  return { kind: 'command', cwd: access.folder(cwd).path, text: command }
}

export async function runCommand(args: CommandArguments, call: Call): Promise<CallToolResult> {
  const { command, timeoutSeconds = 120 } = args
  const { cwd } = await previewCommand(args, call)
  const tail = new Tail(TAIL_BYTES)
  let head = ''
  call.ctx?.signal.throwIfAborted()
  const child = startCommand(command, 'shell', { cwd, env: call.env }, (text) => {
    const kept = tail.total === 0 ? cutAt(text, HEAD_CHARACTERS - head.length) : ''
    head += kept
    if (kept.length < text.length) tail.push(text.slice(kept.length))
  })

  // Progress keeps a client's idle timeout from ending a long build.
  let seconds = 0
  const ticker = setInterval(() => {
    seconds += PROGRESS_MS / 1000
    call.ctx?.progress(seconds, undefined, `Running for ${seconds} s`)
  }, PROGRESS_MS)
  const inTime = await endedWithin(child, timeoutSeconds * 1000, call.ctx?.signal).finally(() => clearInterval(ticker))

  const lost = tail.total - TAIL_BYTES
  const gap =
    lost > 0 ? `\n[${formatSize(lost)} left out. To see all, send the output to a file and search that.]\n` : ''
  const ending = inTime
    ? describeExit(child)
    : `timed out after ${timeoutSeconds} s and was stopped. Raise timeoutSeconds, or use start_project for a server`
  const text = `${plainText(head + gap + tail.toString()) || '(no output)'}\n[${ending}]`
  return { content: [{ type: 'text', text }], ...((!inTime || child.exitCode !== 0) && { isError: true }) }
}
