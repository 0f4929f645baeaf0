import { h, isSubmitKey } from '../dom.ts'
import { icon, iconButton } from '../icons.ts'
import { t } from '../strings.ts'

const DRAFT_KEY = 'draft'
/** Well within the storage that browsers give a tab. */
const MAX_DRAFT_CHARS = 1_000_000

/** The box that messages are typed in. What is typed survives a reload, and a send that fails. */
export class Composer {
  readonly element: HTMLFormElement
  readonly #input = h('textarea', {
    rows: 1,
    dir: 'auto',
    'aria-label': t.message,
    placeholder: t.placeholder,
    enterkeyhint: 'send',
  })
  readonly #send = h('button', { class: 'icon-button primary', 'aria-label': t.send, title: t.keys }, icon('send'))
  readonly #stop: HTMLButtonElement

  constructor(actions: { send(text: string): void; stop(): void }) {
    const submit = (event: Event): void => {
      event.preventDefault()
      const text = this.#input.value
      if (this.#send.hidden || !text.trim()) return
      this.#set('')
      actions.send(text)
    }
    this.#stop = iconButton('stop', t.stop, actions.stop, 'primary')
    this.element = h('form', { class: 'composer', submit }, this.#input, this.#send, this.#stop)
    this.#input.value = sessionStorage.getItem(DRAFT_KEY) ?? ''
    this.#input.addEventListener('input', () => this.#save())
    this.#input.addEventListener('keydown', (event) => {
      if (isSubmitKey(event)) submit(event)
    })
    this.setRunning(false)
  }

  setRunning(running: boolean): void {
    this.#send.hidden = running
    this.#stop.hidden = !running
  }

  /** Puts back a message that could not be sent. */
  restore(text: string): void {
    this.#set([text, this.#input.value].filter(Boolean).join('\n'))
  }

  /** Not on a touch screen, where the focus would bring up the keyboard. */
  focus(): void {
    if (matchMedia('(hover: hover)').matches) this.#input.focus()
  }

  #set(text: string): void {
    this.#input.value = text
    this.#save()
  }

  #save(): void {
    const text = this.#input.value
    sessionStorage.setItem(DRAFT_KEY, text.length > MAX_DRAFT_CHARS ? '' : text)
  }
}
