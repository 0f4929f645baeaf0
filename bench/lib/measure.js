// A measure is { id, title, unit, contenders, target?, … }. Each contender is a function that sets itself up and
// returns its sampler, `(ms) => figure`. `ferrule` and `floor` are special, `references` are only shown, and the
// rest are peers. Other members:
//   headline   sampled for longer, and drawn in the chart
//   isolate    each contender runs in a process of its own, since it is the one doing the work
//   rounds     how many samples, where not the usual number; 1 also means no warm-up
import { ask, inBench, node, stopAll } from './processes.js'

const MAX_WARM_UP_MS = 2000
const PATIENCE_MS = 180_000

/** A sampler of how many times a second `task` completes, with this many in flight. */
export function rate(task, inFlight = 1) {
  return async (ms) => {
    const started = performance.now()
    let count = 0
    const lane = async () => {
      do {
        await task()
        count++
      } while (performance.now() - started < ms)
    }
    await Promise.all(Array.from({ length: inFlight }, lane))
    return (count / (performance.now() - started)) * 1000
  }
}

/** A sampler of the milliseconds that `task` takes. */
export const duration = (task) => async (ms) => 1000 / (await rate(task)(ms))

/** The same set-up for each of several contenders. */
export const each = (names, setUp) => Object.fromEntries(names.map((name) => [name, () => setUp(name)]))

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1]

async function inWorker(measure, name) {
  const worker = node([inBench('lib/worker.js'), measure.id, name], { ipc: true })
  await ask(worker, 0)
  return (ms) => ask(worker, ms)
}

/** Samples until the figure settles, since a slow contender takes longer to reach the optimizing compiler. */
async function warmUp(sample, ms) {
  const started = performance.now()
  for (let last = 0; performance.now() - started < MAX_WARM_UP_MS; ) {
    const figure = await sample(ms)
    if (Math.abs(figure - last) < 0.1 * figure) return
    last = figure
  }
}

/** Samples the contenders in turn, round after round, so that a noisy moment falls on all of them. */
export async function take(measure, { quick }) {
  const ms = quick ? 50 : measure.headline ? 300 : 200
  const rounds = quick ? 1 : (measure.rounds ?? (measure.headline ? 7 : 5))
  const entries = Object.keys(measure.contenders).map((name) => ({ name, samples: [] }))
  const attempt = async (entry, step) => {
    if (entry.error) return
    const { promise, timer } = deadline()
    await Promise.race([step(), promise]).catch((error) => {
      entry.error = error.message
    })
    clearTimeout(timer)
  }
  for (const entry of entries) {
    await attempt(entry, async () => {
      const { name } = entry
      entry.sample = await (measure.isolate ? inWorker(measure, name) : measure.contenders[name]({ quick }))
      if (rounds > 1) await warmUp(entry.sample, ms)
    })
  }
  for (let round = 0; round < rounds; round++) {
    for (const entry of round % 2 ? entries.toReversed() : entries) {
      await attempt(entry, async () => entry.samples.push(await entry.sample(ms)))
    }
  }
  await stopAll()
  return entries.map(({ name, samples, error }) =>
    error ? { name, error } : { name, samples, value: median(samples) },
  )
}

function deadline() {
  let timer
  const promise = new Promise((_, reject) => {
    timer = setTimeout(() => reject(new Error(`No result in ${PATIENCE_MS / 1000} s`)), PATIENCE_MS)
  })
  return { promise, timer }
}
