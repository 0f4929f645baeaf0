import { messageOf } from '../../protocol/errors.ts'
import { parse } from '../args.ts'
import { inspect, type Report } from '../check/inspect.ts'
import { SERVER_HELP, SERVER_OPTIONS } from '../choose.ts'
import { EXIT, exitCodeOf } from '../exit.ts'
import { columns, out, plural, print, printJson, reportError, safeLine } from '../output.ts'
import { withSession } from '../session.ts'

export const help = `Usage: ferrule check [OPTIONS] [-- COMMAND ARGS…]

Finds what is wrong with a server, and says how to fix it. No tool is called.
The exit code is 1 if there is an error.

Options:
      --strict             Fail on warnings too
      --json               An array with a report for each server

${SERVER_HELP}`

export async function run(args: string[]): Promise<number> {
  const parsed = parse(args, { ...SERVER_OPTIONS, strict: { type: 'boolean' }, json: { type: 'boolean' } })
  const { strict, json } = parsed.values
  const reports: (Report | { server: string; error: string })[] = []
  let code: number = EXIT.ok
  await withSession(parsed, async (session) => {
    for (const entry of session.entries) {
      if (!json && reports.length > 0) print()
      try {
        const report = await inspect(session, entry)
        reports.push(report)
        if (!json) show(report)
        if (report.findings.some(({ severity }) => strict || severity === 'error')) code ||= EXIT.failed
      } catch (error) {
        session.signal.throwIfAborted()
        reports.push({ server: entry.name, error: messageOf(error) })
        reportError(`${entry.name} could not be checked. ${messageOf(error)}`)
        code = Math.max(code, exitCodeOf(error))
      }
    }
  })
  if (json) printJson(reports)
  return code
}

function show({
  server,
  serverInfo,
  revisions,
  transports,
  startupMs,
  tools,
  tokens,
  findings,
  ...counts
}: Report): void {
  const section = (title: string, rows: string[][]): void => {
    print(title)
    for (const line of columns(rows, (cell, at) => (at === 0 ? out.dim(cell) : cell))) print(`  ${line}`)
  }
  section(out.bold(safeLine(`${serverInfo?.name ?? server} ${serverInfo?.version ?? ''}`)), [
    ['revisions', revisions.join(', ')],
    ['transports', transports.join(', ')],
    ['start-up', `${startupMs} ms`],
    [
      'offers',
      [plural(tools.length, 'tool'), plural(counts.resources, 'resource'), plural(counts.prompts, 'prompt')].join(', '),
    ],
  ])
  if (tools.length > 0) {
    const rows = tools.map((tool) => [String(tool.tokens).padStart(String(tokens).length), safeLine(tool.name)])
    section(`\n${out.bold('Estimated tokens')} ${tokens} in every request`, rows)
  }
  print()
  for (const { severity, rule, tool, problem, fix } of findings) {
    const label = severity === 'error' ? out.red('error  ') : out.yellow('warning')
    print(
      `${label} ${tool === undefined ? '' : `${out.cyan(safeLine(tool))}: `}${safeLine(problem)} ${out.dim(`[${rule}]`)}`,
    )
    print(`        ${out.dim('fix:')} ${safeLine(fix)}`)
  }
  const errors = findings.filter(({ severity }) => severity === 'error').length
  if (findings.length === 0) print(out.green('No problems found.'))
  else print(`\n${plural(errors, 'error')}, ${plural(findings.length - errors, 'warning')}.`)
}
