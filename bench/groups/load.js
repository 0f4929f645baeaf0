// Ferrule's server alone, under loads that are bounded in count. The quick mode takes a tenth of each.
import { once } from 'node:events'
import { connect } from 'node:net'
import { HEADERS, openHttp, openStream, wrk } from '../lib/http.js'
import { median } from '../lib/measure.js'
import { ask, listen, server } from '../lib/processes.js'
import { call, encode, expect, modern } from '../lib/requests.js'
import { openStdio } from '../lib/stdio.js'
import { atLeast, atMost } from '../lib/targets.js'

export const title = 'Load'

const PROBED = ['--expose-gc', '--import', new URL('../lib/memory.js', import.meta.url).href]
const CALL = modern(call())
const MB = 1024 * 1024

const httpServer = () => listen((port) => [...PROBED, ...server('ferrule', { transport: 'http', port })], { ipc: true })

async function repeat(count, inFlight, task) {
  let left = count
  const lane = async () => {
    while (left-- > 0) await task()
  }
  await Promise.all(Array.from({ length: inFlight }, lane))
}

/** By how many bytes `work` grows the child's heap, or another member of `process.memoryUsage()`. */
async function growth(child, work, member = 'heapUsed') {
  const before = await ask(child, 'memory')
  await work()
  return (await ask(child, 'memory'))[member] - before[member]
}

async function openStreams(scale) {
  const { child, url } = await httpServer()
  const request = modern({ method: 'subscriptions/listen', params: { notifications: { toolsListChanged: true } } })
  const streams = []
  const subscribe = async () => {
    const stream = await openStream(url, { ...HEADERS, ...request.headers }, encode(request, 1))
    const [text] = await once(stream.setEncoding('utf8'), 'data')
    expect(text.includes('subscriptions/acknowledged'), text)
    streams.push(stream)
  }
  const bytes = await growth(child, () => repeat(10_000 * scale, 50, subscribe), 'rss')
  await (await openHttp(url, CALL)).send(CALL)
  expect(!streams.some((stream) => stream.closed), 'a stream was closed')
  return bytes / 1024 / streams.length
}

async function callsOverStdio(scale) {
  const { child, send } = await openStdio([...PROBED, ...server('ferrule')], { modern: true, ipc: true })
  await repeat(20_000, 64, () => send(CALL))
  return (await growth(child, () => repeat(1e6 * scale, 64, () => send(CALL)))) / MB
}

async function callsOverHttp(scale) {
  const { child, url } = await httpServer()
  const link = await openHttp(url, CALL)
  const calls = async (count) => {
    for (let done = 0; done < count; ) done += (await wrk(link, CALL, 1000)).calls
  }
  await calls(20_000)
  return (await growth(child, () => calls(1e6 * scale))) / MB
}

/** The first 10,000 sessions fill the server to its limit. */
async function abandonedSessions(scale) {
  const { child, url } = await httpServer()
  await repeat(10_000, 32, () => openHttp(url))
  return (await growth(child, () => repeat(50_000 * scale, 32, () => openHttp(url)))) / MB
}

/** The rate of ordinary calls while others misbehave, as a percentage of the rate before. */
async function amongSlowCallers(scale) {
  const { url, port } = await httpServer()
  const link = await openHttp(url, CALL)
  const callRate = async () => {
    // The first run warms up, and lets the server write what the stalled readers asked for.
    await wrk(link, CALL, 1000)
    const rates = []
    while (rates.length < 3 * scale) rates.push((await wrk(link, CALL, 1000)).perSecond)
    return median(rates)
  }
  const undisturbed = await callRate()

  const open = (length, body) => {
    const headers = Object.entries({ host: `127.0.0.1:${port}`, 'content-length': length, ...HEADERS })
    const socket = connect(port, '127.0.0.1').on('error', () => {})
    socket.write(`POST /mcp HTTP/1.1\r\n${headers.map((header) => header.join(': ')).join('\r\n')}\r\n\r\n${body}`)
    return socket
  }
  const large = encode({ method: 'resources/read', params: { uri: 'bench://large/' } }, 1)
  const senders = Array.from({ length: 500 }, () => open(100_000, '{'))
  const readers = Array.from({ length: 100 }, () => open(large.length, large).pause())
  const trickle = setInterval(() => {
    for (const socket of senders) socket.write(' ')
  }, 250)
  try {
    return (100 * (await callRate())) / undisturbed
  } finally {
    clearInterval(trickle)
    for (const socket of [...senders, ...readers]) socket.destroy()
  }
}

const FLAT = { unit: 'MB', target: atMost(2, 'MB') }

export const measures = [
  { id: 'load/streams', title: 'Resident memory for each of 10,000 open streams', unit: 'KB', run: openStreams },
  { ...FLAT, id: 'load/calls-stdio', title: 'Heap growth over a million calls on stdio', run: callsOverStdio },
  { ...FLAT, id: 'load/calls-http', title: 'Heap growth over a million calls on HTTP', run: callsOverHttp },
  { ...FLAT, id: 'load/sessions', title: 'Heap growth over 50,000 more abandoned sessions', run: abandonedSessions },
  {
    id: 'load/slow-callers',
    title: 'Call rate kept beside 500 slow senders and 100 stalled readers',
    unit: '%',
    target: atLeast(75, '%'),
    run: amongSlowCallers,
  },
].map(({ run, ...measure }) => ({
  ...measure,
  rounds: 1,
  contenders: { ferrule: (options) => () => run(options.quick ? 0.1 : 1) },
}))
