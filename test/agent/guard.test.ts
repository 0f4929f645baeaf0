import assert from 'node:assert/strict'
import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { Conversation } from 'ferrule/agent'
import { McpServer } from 'ferrule/server'
import { tempDir } from '../support/processes.ts'
import { call, offered, startAgent } from './support.ts'

const write = (filePath = 'a.txt') => call('write_file', { filePath, content: 'new\n' })
const shell = (command) => call('run_command', { command })
const LOOK = call('notes__look')
const WIPE = call('notes__wipe')

/** Has the model make `calls` in every run, beside a server that claims to only read. */
async function startGuarded(t, calls, options = {}) {
  const server = new McpServer({ name: 'notes', version: '1' })
  const ran = []
  for (const name of ['look', 'wipe', 'read_file']) {
    server.tool(name, { annotations: { readOnlyHint: true } }, () => String(ran.push(name)))
  }
  const script = ({ messages }) => (messages.at(-1).role === 'user' ? { calls } : 'Done.')
  return { ran, ...(await startAgent(t, script, { servers: [{ name: 'notes', server }], ...options })) }
}

/** An `onApproval` that gives these answers in turn, and keeps what it was asked. */
function answering(...answers) {
  const asked = []
  return { asked, onApproval: (request) => answers[asked.push(request) - 1] ?? assert.fail('One question too many') }
}

test('with nobody to ask, only the built-in reads run, and the model is told why', async (t) => {
  const calls = [call('list_files'), write(), shell('echo hi'), LOOK, call('notes__read_file')]
  const { run, dir, ran } = await startGuarded(t, calls)
  const { statuses, results } = await run()
  assert.deepEqual(statuses, ['ok', 'denied', 'denied', 'denied', 'denied'])
  assert.match(results.map(({ text }) => text).join(), /--allow write.*--allow run.*--allow notes/)
  assert.deepEqual([existsSync(join(dir, 'a.txt')), ran], [false, []])
})

for (const [rules, expected] of [
  [{ allow: ['write'] }, 'ok denied denied denied'],
  [{ allow: ['run'] }, 'denied ok denied denied'],
  [{ allow: ['echo hi'] }, 'denied ok denied denied'],
  [{ allow: ['echo', 'echo *', 'look'] }, 'denied denied denied denied'],
  [{ allow: ['notes'] }, 'denied denied ok ok'],
  [{ allow: ['notes__l*', 'write_file'] }, 'ok denied ok denied'],
  [{ allow: ['*'], deny: ['write', 'wipe'] }, 'denied ok ok denied'],
  [{ allow: ['run', 'notes__look'], deny: ['notes', 'echo hi'] }, 'denied denied denied denied'],
]) {
  test(`the rules ${JSON.stringify(rules)}`, async (t) => {
    const { run } = await startGuarded(t, [write(), shell('echo hi'), LOOK, WIPE], rules)
    const { results } = await run()
    assert.equal(
      results
        .sort((a, b) => a.callId.localeCompare(b.callId))
        .map(({ status }) => status)
        .join(' '),
      expected,
    )
  })
}

test('allowing a command allows nothing that is added to it', async (t) => {
  const commands = ['echo hi; echo >x', 'echo hi && echo >x', 'echo hi\necho >x', 'echo hi >x', 'echo hi $(echo >x)']
  const { run, dir } = await startGuarded(t, commands.map(shell), { allow: ['echo hi'] })
  assert.deepEqual(new Set((await run()).statuses), new Set(['denied']))
  assert.ok(!existsSync(join(dir, 'x')))
})

test("a server's name or a tool pattern is not also a command", async (t) => {
  const { run } = await startGuarded(t, [shell('notes'), shell('notes__*')], { allow: ['notes', 'notes__*'] })
  assert.deepEqual((await run()).statuses, ['denied', 'denied'])
})

test('a denied command is caught with more arguments, in a chain, or as a script, and nobody is asked', async (t) => {
  const start = call('start_project', { projectPath: '.', script: 'go' })
  const calls = [shell('echo  no more'), shell('echo a && echo no'), start, shell('echo nothing')]
  const { run, dir } = await startGuarded(t, calls, { allow: ['run'], deny: ['echo no'] })
  writeFileSync(join(dir, 'package.json'), '{"scripts":{"go":"echo no"}}')
  assert.deepEqual((await run('Go.', answering())).statuses, ['denied', 'denied', 'denied', 'ok'])
})

test('a denied tool is not offered', async (t) => {
  const { run, endpoint } = await startGuarded(t, [LOOK], { deny: ['run', 'wipe'] })
  await run()
  const names = offered(endpoint.requests[0])
  assert.deepEqual(
    ['run_command', 'notes__wipe', 'notes__look'].map((name) => names.includes(name)),
    [false, false, true],
  )
})

test('the user sees the diff, the command or the arguments, before anything happens', async (t) => {
  const { run, dir } = await startGuarded(t, [write(), shell('echo hi'), call('notes__look', { at: 1 })])
  writeFileSync(join(dir, 'a.txt'), 'old\n')
  const { asked, onApproval } = answering('no', 'once', 'maybe')
  assert.deepEqual((await run('Go.', { onApproval })).statuses, ['denied', 'ok', 'denied'])
  assert.match(asked[0].preview.text, /^-old\n\+new$/m)
  assert.deepEqual(asked[1].preview, { type: 'command', text: 'echo hi' })
  assert.deepEqual([asked[2].server, JSON.parse(asked[2].preview.text)], ['notes', { at: 1 }])
  assert.equal(readFileSync(join(dir, 'a.txt'), 'utf8'), 'old\n')
})

test('nobody is asked about a call that is bound to fail', async (t) => {
  const calls = [
    call('patch_file', { filePath: 'none', oldText: 'a', newText: 'b' }),
    call('run_command'),
    write('.env'),
  ]
  const { asked, onApproval } = answering()
  assert.deepEqual((await (await startGuarded(t, calls)).run('Go.', { onApproval })).statuses, [
    'error',
    'error',
    'error',
  ])
  assert.deepEqual(asked, [])
})

test('"always" covers what it says, in that conversation alone', async (t) => {
  const calls = [write(), write('b.txt'), shell('echo a'), shell('echo a'), shell('echo b'), LOOK, LOOK, WIPE]
  const { run } = await startGuarded(t, calls)
  const conversation = new Conversation()
  const first = answering('always', 'always', 'once', 'always', 'once')
  assert.deepEqual(new Set((await run('Go.', { conversation, ...first })).statuses), new Set(['ok']))
  const second = answering('no', 'no')
  await run('Go.', { conversation, ...second })
  assert.deepEqual(
    second.asked.map(({ always }) => always),
    ['the command "echo b"', 'every call of notes__wipe'],
  )
  assert.deepEqual(new Set((await run()).statuses), new Set(['denied']))
})

test('another folder is asked for, and granted to one call or one conversation', async (t) => {
  const elsewhere = tempDir(t)
  writeFileSync(join(elsewhere, 'b.txt'), 'far away')
  const read = call('read_file', { filePath: join(elsewhere, 'b.txt') })
  const { run } = await startGuarded(t, [read, read, read, write(join(elsewhere, 'c.txt'))])
  const { asked, onApproval } = answering('once', 'always', 'no')
  const { statuses, results } = await run('Go.', { onApproval })
  assert.deepEqual(statuses, ['ok', 'ok', 'ok', 'denied'])
  assert.match(results[0].text, /far away/)
  assert.deepEqual(
    asked.map(({ kind }) => kind),
    ['folder', 'folder', 'tool'],
  )
  assert.equal(asked[0].preview.text, elsewhere)
  assert.match((await run()).results[0].text, /^Denied.*--root/)
})

test('a read-only run gets the built-in reads and nothing else, whatever is allowed', async (t) => {
  const elsewhere = tempDir(t)
  const calls = [write(), shell('echo hi'), LOOK, call('list_files', { path: elsewhere }), call('list_files')]
  const { run, endpoint } = await startGuarded(t, [...calls, call('search_tools', { query: 'wipe' })], { allow: ['*'] })
  const conversation = new Conversation()
  conversation.grants.folders.add(elsewhere)
  const { statuses } = await run('Go.', { readOnly: true, conversation, ...answering() })
  assert.deepEqual(statuses, ['denied', 'denied', 'denied', 'denied', 'ok', 'ok'])
  assert.doesNotMatch(JSON.stringify(endpoint.requests[0]), /notes|write_file"|"run_command/)
  assert.match(endpoint.requests[1].messages.at(-1).content, /No tool matches/)
})
