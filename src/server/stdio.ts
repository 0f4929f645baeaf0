import { INVALID_REQUEST, RpcError } from '../protocol/errors.ts'
import { type Decoded, decode, encodeError, idOfOversized } from '../protocol/jsonrpc.ts'
import { LineDecoder } from '../protocol/lines.ts'
import type { Core } from './core.ts'
import { overhear, receive } from './dispatch.ts'
import type { Channel, Exchange } from './round.ts'
import { coreOf, type McpServer } from './server.ts'
import { Session } from './session.ts'

/** Replies are gathered into one write, up to this many characters. */
const WRITE_SIZE = 2048
/** Reading stops while this much waits its turn. */
const MAX_QUEUED_SIZE = 1024 * 1024
const MAX_RUNNING_SIZE = 32 * 1024 * 1024
/** Unanswered calls grow by at most this many in each interval, so that the first replies can push back on the rest. */
const RAMP = { calls: 128, ms: 20 }

/**
 * Serves over stdin and stdout, and resolves once it does. All other output to stdout goes to stderr.
 * At the end of input, running calls are answered, the close hooks run, and the process exits.
 */
export async function serveStdio(server: McpServer): Promise<void> {
  const core = coreOf(server)
  const output = new Output(() => intake.admit())
  const session = new Session(core, output)
  const intake = new Intake(core, session, output)
  const exit = async (): Promise<void> => {
    await core.close()
    session.close('The connection closed')
    await output.flushed()
    process.exit()
  }
  core.closingHooks.add(() => session.stopAsking('the server is shutting down'))

  process.stdout.on('error', () => {
    session.close('The client went away')
    exit()
  })
  // A host that has gone takes the reader of stderr with it.
  process.stderr.on('error', () => {})
  process.stdin.on('data', (chunk: Buffer) => intake.push(chunk))
  for (const event of ['end', 'error']) process.stdin.on(event, () => intake.end(exit))
}

/** The private writer of protocol frames. */
class Output implements Channel {
  readonly #stdout = process.stdout
  readonly #write = process.stdout.write.bind(process.stdout)
  #gathered = ''
  #drained: Promise<void> | undefined

  constructor(onDrain: () => void) {
    this.#stdout.on('drain', onDrain)
    this.#stdout.write = (...args: unknown[]) => {
      process.stderr.write(...(args as [string]))
      return true
    }
  }

  get backlog(): number {
    return this.#stdout.writableLength
  }

  get congested(): boolean {
    return this.#stdout.writableNeedDrain
  }

  send(message: string): boolean {
    if (this.#gathered === '') process.nextTick(this.flush)
    this.#gathered += `${message}\n`
    if (this.#gathered.length >= WRITE_SIZE) this.flush()
    return true
  }

  readonly flush = (): void => {
    const text = this.#gathered
    this.#gathered = ''
    if (text !== '') this.#write(text)
  }

  async drained(): Promise<void> {
    // A handler that reports progress and then computes would hold back the tick that writes it.
    this.flush()
    if (!this.congested) return
    this.#drained ??= this.flushed().then(() => {
      this.#drained = undefined
    })
    await this.#drained
  }

  /** Resolves when all that was sent has left the process, or never will. */
  flushed(): Promise<unknown> {
    this.flush()
    return new Promise((resolve) => this.#write('', resolve))
  }
}

interface Waiting {
  decoded: Decoded | Decoded[]
  text: string
}

/** Reads lines and starts their calls, no faster than the client reads the replies. */
class Intake {
  readonly #core: Core
  readonly #session: Session
  readonly #output: Output
  readonly #lines: LineDecoder
  #queue: Waiting[] = []
  #queuedSize = 0
  #running = 0
  #runningSize = 0
  /** How many calls were running when this interval of the ramp began. */
  #rampBase = 0
  #rampTimer: ReturnType<typeof setTimeout> | undefined
  #admitting = false
  #onEmpty: (() => void) | undefined
  #endTimer: ReturnType<typeof setTimeout> | undefined

  constructor(core: Core, session: Session, output: Output) {
    const maxBytes = core.limits.messageBytes
    const tooLarge = new RpcError(
      INVALID_REQUEST,
      `The message is over ${maxBytes} bytes (limits.messageBytes); send less`,
    )
    let refused = false
    this.#core = core
    this.#session = session
    this.#output = output
    this.#lines = new LineDecoder({
      maxBytes,
      onLine: (line) => this.#line(line),
      onOverflow(head) {
        const id = idOfOversized({ head })
        refused = id !== undefined && output.send(encodeError(id, tooLarge))
      },
      onSkipped: (tail) => refused || output.send(encodeError(idOfOversized({ tail }) ?? null, tooLarge)),
    })
  }

  push(chunk: Buffer): void {
    this.#lines.push(chunk)
    this.#output.flush()
    if (this.#queuedSize > MAX_QUEUED_SIZE || this.#output.congested) process.stdin.pause()
  }

  /** Marks the end of input; `onEmpty` is called once every waiting call has started. */
  end(onEmpty: () => void): void {
    this.#lines.end()
    this.#session.stopAsking('the client closed its input')
    this.#onEmpty = onEmpty
    // Calls that hang at the limit would otherwise keep those behind them waiting for ever.
    this.#endTimer = setTimeout(
      () => (this.#output.congested ? this.#endTimer?.refresh() : onEmpty()),
      this.#core.limits.shutdownMs,
    )
    this.admit()
  }

  /** Starts as many waiting calls as there is room for. */
  admit(): void {
    if (this.#admitting) return
    this.#admitting = true
    while (this.#queue.length > 0 && this.#hasRoom) {
      const { decoded, text } = this.#queue.shift() as Waiting
      this.#queuedSize -= text.length
      this.#endTimer?.refresh()
      this.#start(decoded, text)
    }
    this.#admitting = false
    if (this.#queuedSize <= MAX_QUEUED_SIZE && !this.#output.congested) process.stdin.resume()
    if (this.#queue.length > 0 || !this.#onEmpty) return
    // After the calls that have just started have had their first turn.
    setImmediate(this.#onEmpty)
    this.#onEmpty = undefined
  }

  get #hasRoom(): boolean {
    return (
      this.#running < this.#core.limits.concurrentCalls &&
      this.#runningSize < MAX_RUNNING_SIZE &&
      this.#running < this.#rampBase + RAMP.calls &&
      !this.#output.congested
    )
  }

  #line(text: string): void {
    if (text.trim() === '') return
    const decoded = decode(text)
    if (this.#queue.length === 0 && this.#hasRoom) this.#start(decoded, text)
    else if (Array.isArray(decoded) || decoded.kind === 'request' || decoded.kind === 'invalid') {
      this.#queue.push({ decoded, text })
      this.#queuedSize += text.length
    } else {
      // Answers and cancellations are what running calls wait for, so they never queue.
      if (decoded.kind === 'notification' && decoded.message.method === 'notifications/cancelled') {
        this.#dequeue(decoded.message.params?.requestId)
      }
      overhear(this.#core, decoded, this.#session)
    }
  }

  #dequeue(id: unknown): void {
    const index = this.#queue.findIndex(
      ({ decoded }) => !Array.isArray(decoded) && decoded.kind === 'request' && decoded.message.id === id,
    )
    if (index !== -1) this.#queuedSize -= this.#queue.splice(index, 1)[0]?.text.length ?? 0
  }

  #start(decoded: Decoded | Decoded[], text: string): void {
    this.#running++
    this.#runningSize += text.length
    receive(this.#core, decoded, text, new LineExchange(this.#output, this.#ended, text.length), this.#session)
    if (this.#running >= this.#rampBase + RAMP.calls) this.#rampTimer ??= setTimeout(this.#rampUp, RAMP.ms)
  }

  readonly #ended = (size: number): void => {
    this.#running--
    this.#rampBase = Math.min(this.#rampBase, this.#running)
    this.#runningSize -= size
    if (this.#queue.length > 0) this.admit()
  }

  readonly #rampUp = (): void => {
    this.#rampTimer = undefined
    this.#rampBase = this.#running
    if (this.#queue.length > 0) this.admit()
  }
}

class LineExchange implements Exchange {
  readonly #output: Output
  readonly #onEnd: (size: number) => void
  readonly #size: number

  constructor(output: Output, onEnd: (size: number) => void, size: number) {
    this.#output = output
    this.#onEnd = onEnd
    this.#size = size
  }

  get backlog(): number {
    return this.#output.backlog
  }

  send(message: string): boolean {
    return this.#output.send(message)
  }

  drained(): Promise<void> {
    return this.#output.drained()
  }

  end(response?: string): void {
    if (response !== undefined) this.#output.send(response)
    this.#onEnd(this.#size)
  }
}
