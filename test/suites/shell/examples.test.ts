// Needs sh, curl and jq on PATH.
import assert from 'node:assert/strict'
import { readFileSync, writeFileSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { test } from 'node:test'
import { ferrule, freePort, ROOT, run, start, tempDir, until } from '../../support/processes.ts'

const HOSTS = readFileSync('/etc/hosts', 'utf8')

/** Runs sh with a `ferrule` on PATH, and returns what it printed. */
async function sh(t, args, moreEnv = {}) {
  const bin = tempDir(t)
  const { command, args: words, env } = ferrule()
  const line = [command, ...words].map((word) => `'${word}'`).join(' ')
  writeFileSync(join(bin, 'ferrule'), `#!/bin/sh\nexec ${line} "$@"\n`, { mode: 0o755 })
  const PATH = bin + delimiter + process.env.PATH
  const { code, stdout, stderr } = await run(t, { command: 'sh', args, env }, { cwd: bin, env: { PATH, ...moreEnv } })
  assert.equal(code, 0, stderr)
  return stdout
}

function checkAnswers(texts) {
  const [initialized, listed, ...reads] = texts.map((text) => JSON.parse(text).result)
  assert.equal(initialized.serverInfo.name, 'ferrule')
  assert.ok(listed.tools.some(({ name }) => name === 'analyze_project'))
  return reads.map(({ content }) => content[0].text)
}

test('examples/echo.sh prints three answers', async (t) => {
  const stdout = await sh(t, [join(ROOT, 'examples/echo.sh')])
  assert.deepEqual(checkAnswers(stdout.split(/(?<=^}\n)/m)), [HOSTS])
})

test('examples/curl.sh gets them on the stream, and one more from a single POST', async (t) => {
  const stdout = await sh(t, [join(ROOT, 'examples/curl.sh')], { PORT: String(await freePort()) })
  assert.match(stdout, /^event: endpoint\ndata: \/message\?sessionId=/m)
  assert.deepEqual(checkAnswers(stdout.match(/\{"jsonrpc".*/g)), [HOSTS, HOSTS])
})

test('the curl line that serve prints works as it stands', async (t) => {
  const running = start(t, ferrule('serve', '--http', '0', '--allow', 'write'))
  const line = await until(() => /curl .*\n/.exec(running.stderr)?.[0])
  const { tools } = JSON.parse(await sh(t, ['-c', line])).result
  assert.ok(tools.some(({ name }) => name === 'write_file'))
})
