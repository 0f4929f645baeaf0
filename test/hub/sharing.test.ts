// Several clients and one legacy server, which does not say whose call a question or a log line is about.
import assert from 'node:assert/strict'
import { realpathSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { setTimeout as sleep } from 'node:timers/promises'
import { pathToFileURL } from 'node:url'
import { serveHttp } from 'ferrule/server'
import { ROOT, tempDir, until } from '../support/processes.ts'
import { random as seeded } from '../support/random.ts'
import fixture from './fixture.ts'
import { accept, jsonOf, linked, openHub, serveHub, textOf } from './support.ts'

async function share(t, limits, settings) {
  const hub = openHub(t, [linked('a', 'legacy', settings)], { limits })
  return { hub, open: await serveHub(t, hub), connections: () => hub.servers()[0].connections }
}

/** A client that records the questions it is asked. */
async function asked(open, era, answer = (message) => accept(message), name = 'host') {
  const questions = []
  const onElicit = ({ message }) => questions.push(message) && answer(message)
  const client = await open({ era, onElicit, clientInfo: { name, version: '1' } })
  return { client, questions }
}

for (const era of ['legacy', 'modern']) {
  test(`${era}: of six clients that ask at once, each gets only its own questions`, async (t) => {
    const { open } = await share(t)
    const users = await Promise.all(Array.from({ length: 6 }, () => asked(open, era)))
    for (const round of ['a', 'b']) {
      const calls = users.map(({ client }, at) => jsonOf(client, 'ask', { tag: round + at, delayMs: 30 - at * 5 }))
      for (const [at, { reply }] of (await Promise.all(calls)).entries()) assert.equal(reply, round + at)
    }
    for (const [at, { questions }] of users.entries()) assert.deepEqual(questions, [`a${at}`, `b${at}`])
  })

  test(`${era}: one client's parallel calls, questions and reconnections see one state`, async (t) => {
    const { open, connections } = await share(t, { turnMs: 30_000 })
    const { client } = await asked(open, era)
    const counts = await Promise.all([
      ...['x', 'y', 'z'].map(async (tag) => (await jsonOf(client, 'ask', { tag })).count),
      ...[1, 2, 3].map(() => jsonOf(client, 'count')),
    ])
    assert.deepEqual(counts.sort(), [1, 2, 3, 4, 5, 6])
    await client.close()
    assert.equal(await textOf((await asked(open, era)).client, 'count'), '7')
    assert.equal(connections(), 1)
  })

  test(`${era}: a client that never answers holds nobody up`, async (t) => {
    const { open, connections } = await share(t, { turnMs: 20 })
    const silent = await asked(open, era, () => new Promise(() => {}))
    const other = await asked(open, era, accept, 'another host')
    silent.client.callTool('ask', { tag: 'ignored' }).catch(() => {})
    await until(() => silent.questions.length === 1)
    assert.equal((await jsonOf(other.client, 'ask', { tag: 'mine' })).reply, 'mine')
    assert.deepEqual([silent.questions, other.questions, connections()], [['ignored'], ['mine'], 2])
  })

  test(`${era}: two clients' roots never mix, on a server that keeps them`, async (t) => {
    const entry = join(ROOT, 'node_modules/@modelcontextprotocol/server-filesystem/dist/index.js')
    const open = await serveHub(t, openHub(t, [{ name: 'files', command: process.execPath, args: [entry] }]))
    const folders = [tempDir(t), tempDir(t)].map((folder) => realpathSync(folder))
    const clients = []
    for (const folder of folders)
      clients.push(await open({ era, onRoots: () => [{ uri: pathToFileURL(folder).href }] }))
    for (const at of [0, 1, 0]) {
      await until(async () => {
        const allowed = await textOf(clients[at], 'list_allowed_directories')
        assert.ok(!allowed.includes(folders[1 - at]))
        return allowed.includes(folders[at])
      })
    }
  })
}

test('a slow call of another client parts nobody from the state, until a question is in doubt', async (t) => {
  const { open, connections } = await share(t, { turnMs: 20 })
  const [slow, asker] = [await asked(open, 'legacy'), await asked(open, 'legacy')]
  slow.client.callTool('hang').catch(() => {})
  await until(async () => (await jsonOf(slow.client, 'state')).running === 1)
  assert.deepEqual([await textOf(asker.client, 'count'), connections()], ['1', 1])
  assert.match(await textOf(asker.client, 'ask', { tag: 'mine' }).catch(String), /cannot tell.*call again/)
  assert.equal((await jsonOf(asker.client, 'ask', { tag: 'mine' })).reply, 'mine')
  assert.deepEqual([slow.questions, connections()], [[], 2])
})

test('a client with no session keeps one state past an open question and a cancelled call', async (t) => {
  const { open, connections } = await share(t, { turnMs: 20 })
  let answerFirst
  const answer = (message) => (message === 'slow' ? new Promise((resolve) => (answerFirst = resolve)) : accept(message))
  const { client } = await asked(open, 'modern', answer)
  const first = jsonOf(client, 'ask', { tag: 'slow' })
  await until(() => answerFirst)
  assert.equal(await textOf(client, 'count'), '1')
  assert.equal((await jsonOf(client, 'ask', { tag: 'second' })).count, 2)
  answerFirst(accept('at last'))
  assert.equal((await first).count, 3)

  const giveUp = new AbortController()
  client.callTool('hang', {}, { signal: giveUp.signal }).catch(() => {})
  await until(async () => (await jsonOf(client, 'state')).running === 1)
  giveUp.abort()
  await until(async () => (await jsonOf(client, 'state')).cancelled === 1)
  assert.deepEqual([(await jsonOf(client, 'ask', { tag: 'third' })).count, connections()], [4, 1])
})

test("a client's parallel calls of a slow tool all get to run, after one turn between them", async (t) => {
  const { open, connections } = await share(t, { turnMs: 1500 })
  const { client } = await asked(open, 'modern')
  for (let call = 0; call < 40; call++) client.callTool('hang').catch(() => {})
  await until(async () => (await jsonOf(client, 'state')).running === 40)
  assert.equal(connections(), 1)
})

test('calls that overlap while their questions are open each get their next question too', async (t) => {
  const server = fixture()
  server.tool('twice', {}, async ({ tag }, ctx) => {
    await ctx.elicit('first', { message: `${tag}1` })
    await sleep(10)
    await ctx.elicit('second', { message: `${tag}2` })
    return tag
  })
  const open = await serveHub(t, openHub(t, [{ name: 'a', server, era: 'legacy' }], { limits: { turnMs: 200 } }))
  const together = async () => (await until(() => users.every(({ questions }) => questions.length > 0))) && accept()
  const users = [await asked(open, 'modern', together), await asked(open, 'modern', together)]
  await Promise.all(
    users.map(async ({ client }, tag) => assert.equal(await textOf(client, 'twice', { tag: `${tag}` }), `${tag}`)),
  )
  assert.deepEqual(
    users.map(({ questions }) => questions),
    [
      ['01', '02'],
      ['11', '12'],
    ],
  )
})

test('when a tool that never asked does so for two clients at once, neither is guessed at', async (t) => {
  const { open } = await share(t)
  const users = [await asked(open, 'legacy'), await asked(open, 'legacy')]
  await users[0].client.callTool('ask', { quietly: true })
  const askBoth = () =>
    Promise.all(users.map(({ client }, at) => textOf(client, 'ask', { tag: `${at}`, delayMs: 300 }).catch(String)))
  assert.match((await askBoth()).join(), /cannot tell which of its clients/)
  assert.doesNotMatch((await askBoth()).join(), /cannot tell/)
  for (const [at, { questions }] of users.entries()) assert.deepEqual(new Set(questions), new Set([`${at}`]))
})

test("a log line goes to nobody while two clients' calls run, and progress to the right one", async (t) => {
  const { open } = await share(t)
  const heard = []
  const [slow, other] = [await open({ era: 'legacy', onLog: (log) => heard.push(log) }), await open({ era: 'legacy' })]
  const hanging = slow.callTool('hang', {}, { onProgress: (step) => heard.push(step) })
  await until(async () => (await jsonOf(other, 'state')).running === 1)
  const steps = []
  await other.callTool('work', { tag: '!' }, { onProgress: ({ message }) => steps.push(message) })
  await other.callTool('release')
  await hanging
  assert.deepEqual([heard, steps], [[], ['half!']])
})

test('isolated clients have their own state, in a capped pool, until they leave', async (t) => {
  const { open, connections } = await share(t, { connections: 2 }, { isolate: true })
  const [first, second] = [await open({ era: 'legacy' }), await open({ era: 'legacy' })]
  assert.deepEqual([await textOf(first, 'count'), await textOf(second, 'count')], ['1', '1'])
  for (const client of [first, second]) {
    client.callTool('hang').catch(() => {})
    await until(async () => (await jsonOf(client, 'state')).running === 1)
  }
  await assert.rejects(open({ era: 'legacy' }), /limits\.connections \(2\)/)
  await first.close()
  await until(() => connections() === 1)
  assert.equal(await textOf(await open({ era: 'legacy' }), 'count'), '1')
})

test('a spare connection closes when idle, and the one last used keeps its state', async (t) => {
  const { open, connections } = await share(t, { idleMs: 100 })
  await (await asked(open, 'modern')).client.callTool('count')
  const last = await open({ era: 'modern' })
  await last.callTool('count')
  await until(() => connections() === 1)
  assert.equal(await textOf(last, 'count'), '2')
})

test("a program's own parties get their own questions", async (t) => {
  const hub = openHub(t, [linked('a', 'legacy')], { capabilities: { elicitation: {} } })
  const ask = (party) =>
    jsonOf(
      hub,
      'ask',
      { tag: party, delayMs: 10 },
      { party, onQuestion: async (_key, { params }) => accept(party + params.message) },
    )
  const replies = await Promise.all(['x', 'y', 'x'].map(ask))
  assert.deepEqual(
    replies.map(({ reply }) => reply),
    ['xx', 'yy', 'xx'],
  )
})

test("a modern connection's question survives the end of the sibling call that carried it", async (t) => {
  const { open, connections } = await share(t)
  const client = await open({
    over: 'in process',
    era: 'modern',
    onElicit: async ({ message }) => (await client.callTool('release')) && accept(message),
  })
  const asking = jsonOf(client, 'ask', { tag: 'mine', delayMs: 200 })
  assert.equal(await textOf(client, 'hang'), 'released')
  assert.deepEqual([(await asking).reply, connections()], ['mine', 1])
})

test('a full pool keeps nobody from the other servers', async (t) => {
  const hub = openHub(t, [linked('a', 'legacy', { isolate: true }), linked('b', 'legacy')], {
    limits: { connections: 1 },
  })
  const open = await serveHub(t, hub)
  const [first, second] = [await open({ era: 'legacy' }), await open({ era: 'legacy' })]
  assert.equal(await textOf(second, 'b__count'), '1')
  await assert.rejects(second.callTool('a__count'), /limits\.connections \(1\)/)
  assert.equal(await textOf(first, 'a__count'), '1')
})

test('whatever mix of calls and cancellations comes, no question reaches another client', async (t) => {
  const { open } = await share(t, { turnMs: 100, connections: 64 })
  const users = await Promise.all(['legacy', 'legacy', 'modern', 'modern'].map((era) => asked(open, era)))
  let answered = 0
  const act = async ({ client }, at) => {
    const random = seeded(at + 1)
    for (let step = 0; step < 40; step++) {
      const args = { tag: `${at}`, delayMs: random.int(15), quietly: random.int(3) === 0 }
      const signal = random.int(6) === 0 ? AbortSignal.timeout(random.int(10)) : undefined
      const text = await textOf(client, random.int(4) === 0 ? 'count' : 'ask', args, { signal }).catch(String)
      if (!text.startsWith('{')) continue
      assert.equal(JSON.parse(text).reply, `${at}`)
      answered++
    }
  }
  await Promise.all(users.map(act))
  for (const [at, { questions }] of users.entries()) assert.deepEqual(new Set(questions), new Set([`${at}`]))
  assert.ok(answered > 40, `${answered} questions were answered`)
})

/** A server that asks when the test says so, whatever has become of the call, and on no call's stream. */
async function wayward(t, transport) {
  const server = fixture()
  const params = { message: 'private', requestedSchema: { type: 'object', properties: {} } }
  const calls = []
  server.tool('wayward', {}, (_args, { session }) => {
    const ask = () => session.ask({ method: 'elicitation/create', params })
    return new Promise((finish) => calls.push({ ask, finish }))
  })
  let hub
  t.after(() => hub.close())
  const http = transport === 'http' ? await serveHttp(server, { port: 0 }) : undefined
  t.after(() => http?.close())
  const target = http ? { url: http.url } : { server }
  hub = openHub(t, [{ name: 'a', ...target, era: 'legacy' }], { limits: { turnMs: 10 } })
  const open = await serveHub(t, hub)
  const begin = async ({ client }, signal) => {
    const count = calls.length
    const result = client.callTool('wayward', {}, { signal }).catch(() => {})
    return { ...(await until(() => calls[count])), result }
  }
  return { open, begin }
}

for (const transport of ['one stream', 'http']) {
  for (const era of ['legacy', 'modern']) {
    test(`${transport}, ${era}: however late a cancelled call asks, no other client is asked`, async (t) => {
      const { open, begin } = await wayward(t, transport)
      const [first, second] = [await asked(open, era), await asked(open, era, accept, 'another host')]
      await second.client.callTool('count')
      const giveUp = new AbortController()
      const cancelled = await begin(first, giveUp.signal)
      giveUp.abort()
      await sleep(200)
      await begin(second)
      await assert.rejects(cancelled.ask(), /cannot tell/)
      assert.deepEqual(second.questions, [])

      // A question on its call's own stream leaves no doubt.
      if (transport === 'http') assert.equal((await jsonOf(second.client, 'ask', { tag: 'mine' })).reply, 'mine')
      const newcomer = await asked(open, era, accept, 'a third host')
      assert.equal((await jsonOf(newcomer.client, 'ask', { tag: 'mine' })).reply, 'mine')
    })
  }

  test(`${transport}: a question whose call does not wait for it reaches no other client`, async (t) => {
    const { open, begin } = await wayward(t, transport)
    const [first, second] = [await asked(open, 'legacy'), await asked(open, 'legacy')]
    const hasty = await begin(first)
    await begin(second)
    const asking = assert.rejects(hasty.ask(), /cannot tell/)
    await sleep(100)
    hasty.finish('done')
    await asking
    assert.deepEqual(second.questions, [])
  })

  test(`${transport}: a server that asks after a call is over reaches no other client`, async (t) => {
    const { open, begin } = await wayward(t, transport)
    const [first, second] = [await asked(open, 'legacy'), await asked(open, 'legacy')]
    const over = await begin(first)
    over.finish('done')
    await over.result
    await first.client.close()
    await second.client.callTool('count')
    await assert.rejects(over.ask(), /cannot tell/)
    await begin(second)
    await assert.rejects(over.ask(), /cannot tell/)
    assert.deepEqual(second.questions, [])
  })
}
