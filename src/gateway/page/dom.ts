// The only way that anything gets onto the page. Strings become text nodes, so no text is ever read as HTML.
import { webUrl } from './markdown/inline.ts'

export type Child = Node | string | false | undefined | Child[]
type Attributes = Record<string, string | number | boolean | undefined | ((event: Event) => unknown)>

/** Makes an element. A function listens to the event of its name; `false` and `undefined` are left out. */
export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Attributes = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag)
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') element.addEventListener(name, value)
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? '' : String(value))
  }
  append(element, children)
  return element
}

/** Replaces an element's children. A control that is drawn again under the same `data-key` keeps the focus. */
export function fill(element: Element, ...children: Child[]): void {
  const key = element.contains(document.activeElement) && document.activeElement?.getAttribute('data-key')
  element.replaceChildren()
  append(element, children)
  if (key) element.querySelector<HTMLElement>(`[data-key="${CSS.escape(key)}"]`)?.focus()
}

function append(element: Element, child: Child): void {
  if (Array.isArray(child)) for (const each of child) append(element, each)
  else if (child) element.append(child)
}

/** A link to another site, or just its label when the address is not http or https. */
export function externalLink(address: string, label: Child = address): Child {
  const href = webUrl(address)
  return href ? h('a', { href, title: href, target: '_blank', rel: 'noopener noreferrer' }, label) : label
}

export function button(label: Child, click: () => unknown, attributes: Attributes = {}): HTMLButtonElement {
  return h('button', { type: 'button', class: 'button', click, ...attributes }, label)
}

/** A `<details>` whose body is made when it is first opened. */
export function fold(className: string, summary: Child, body: () => Child): HTMLDetailsElement {
  const details = h('details', { class: className }, h('summary', {}, summary))
  details.addEventListener('toggle', () => append(details, body()), { once: true })
  return details
}

/** Whether a key press means "send": a plain Enter that is not confirming an input method's candidate. */
export function isSubmitKey(event: KeyboardEvent): boolean {
  // Safari ends the composition before it reports the key, and marks it only by this code.
  return event.key === 'Enter' && !event.shiftKey && !event.isComposing && event.keyCode !== 229
}

/** Keeps `scroller` at its end as `content` grows, until the reader moves away. The result goes back there. */
export function followEnd(scroller: HTMLElement, content: HTMLElement): () => void {
  let following = true
  let lastTop = 0
  const toEnd = (): void => {
    following = true
    scroller.scrollTop = scroller.scrollHeight
  }
  scroller.addEventListener('scroll', () => {
    const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 8
    following = atEnd || (following && scroller.scrollTop >= lastTop)
    lastTop = scroller.scrollTop
  })
  // Whoever unfolds something wants to read it from its top.
  content.addEventListener('click', ({ target }) => {
    const overflows = scroller.scrollHeight > scroller.clientHeight
    if (overflows && target instanceof Element && target.closest('details:not([open]) > summary')) following = false
  })
  const observer = new ResizeObserver(() => following && toEnd())
  observer.observe(content)
  observer.observe(scroller)
  return toEnd
}
