import assert from 'node:assert/strict'
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { ROOT, run, tempDir } from './processes.ts'

const SUITE = join(ROOT, 'node_modules/@modelcontextprotocol/conformance')

/** The server scenarios of a requirement set: those that it requires, and those that it lists without scoring. */
export function serverScenarios(revision) {
  const yaml = readFileSync(join(SUITE, 'requirements', `${revision}.yaml`), 'utf8')
  const required = [
    ...yaml
      .split(/^server:/m)[1]
      .split(/^client:/m)[0]
      .matchAll(/^ +- (\S+)/gm),
  ].map((match) => match[1])
  const unscored = [...yaml.matchAll(/scenario: (\S+)\s+leg: server/g)].map((match) => match[1])
  return { required, unscored }
}

/** Runs the official suite against a server, and returns a map from each scenario to its checks. */
export async function runServerConformance(t, url, revision) {
  assert.ok(process.env.NODE24, 'Set NODE24 to a Node 24 binary: the conformance suite needs it')
  const output = tempDir(t)
  const args = [join(SUITE, 'dist/index.js'), 'server', '--url', url, '--requirements', revision, '-o', output]
  const { stdout, stderr } = await run(t, { command: process.env.NODE24, args })
  const results = readdirSync(output).map((folder) => [
    folder.replace(/^server-/, '').replace(/-\d{4}-\d\d-\d\dT.*$/, ''),
    JSON.parse(readFileSync(join(output, folder, 'checks.json'), 'utf8')),
  ])
  assert.notEqual(results.length, 0, stdout + stderr)
  return new Map(results)
}

/** The checks that failed or warned, as `id: reason`. */
export function problems(checks) {
  return checks
    .filter(({ status }) => status === 'FAILURE' || status === 'WARNING')
    .map(({ id, errorMessage }) => `${id}: ${errorMessage}`)
}
