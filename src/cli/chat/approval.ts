import type { Approval, ApprovalRequest, RunOptions } from '../../agent/options.ts'
import { err, note, safe, safeLine } from '../output.ts'
import { elicitAtTerminal } from '../questions.ts'
import type { Ask } from '../terminal.ts'

const ANSWERS = new Map<string, Approval>([
  ...['y', 'yes', 'o', 'once'].map((word) => [word, 'once'] as const),
  ...['a', 'always'].map((word) => [word, 'always'] as const),
  ...['n', 'no', ''].map((word) => [word, 'no'] as const),
])

/** The options with which a run asks the person at the terminal. */
export function askAtTerminal(read: Ask): Pick<RunOptions, 'onApproval' | 'onElicit'> {
  return {
    onElicit: (params, { server }, signal) => elicitAtTerminal(params, server, signal, read),
    async onApproval(request, signal) {
      note(`${err.cyan('?')} ${err.bold(safeLine(heading(request)))}`)
      for (const line of previewLines(request.preview)) note(`  ${line}`)
      note(err.dim(`  "always" allows ${safeLine(request.always)}, in this conversation.`))
      for (;;) {
        const typed = await read(`  Allow? ${err.dim('[y] once, [a] always, [N] no')} `, { signal })
        const answer = ANSWERS.get(typed?.trim().toLowerCase() ?? '')
        if (answer) return answer
      }
    },
  }
}

function heading({ kind, tool, server, preview }: ApprovalRequest): string {
  if (kind === 'folder') return `${tool} wants to reach outside the workspace`
  if (kind === 'sampling') return `The server ${server} wants to use the model`
  if (preview.type === 'diff') return `${tool} wants to make this change`
  return preview.type === 'command' ? `${tool} wants to run` : `The model wants to call ${tool}`
}

/** Nothing is cut, and no run of blank space can push a part of a command off the screen. */
function previewLines({ type, text }: ApprovalRequest['preview']): string[] {
  const shown = safe(text).trimEnd()
  if (type === 'diff') return shown.split('\n').map(paintDiff)
  const lines = shown.replace(/\s{40,}/g, (blank) => ` <${blank.length} blanks> `).split('\n')
  return type === 'command' || type === 'folder' ? lines.map(err.cyan) : lines
}

function paintDiff(line: string): string {
  if (/^(\+\+\+ |--- |@@ )/.test(line)) return err.dim(line)
  return line.startsWith('+') ? err.green(line) : line.startsWith('-') ? err.red(line) : line
}
